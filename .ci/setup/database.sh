# Without a server of Debian's own making, which would be started and left running.
if ! ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1; then
  debian postgresql-common
  sed -i 's/^#* *create_main_cluster.*/create_main_cluster = false/' /etc/postgresql-common/createcluster.conf
  debian postgresql
fi
