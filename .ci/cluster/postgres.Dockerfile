# A stand-in for the official image, from Debian's package: the same variables, and the same folder for data.
FROM localhost/base
RUN apt-get update -qq && apt-get install -y -qq --no-install-recommends postgresql-17 >/dev/null 2>&1 && install -d -o postgres -m 700 /var/lib/postgresql/data
USER postgres
ENV PATH=/usr/lib/postgresql/17/bin:/usr/bin PGDATA=/var/lib/postgresql/data
CMD ["bash", "-ec", "if [ ! -e $PGDATA/PG_VERSION ]; then initdb -U $POSTGRES_USER -E UTF8 --no-sync --pwfile <(echo $POSTGRES_PASSWORD); echo 'host all all all scram-sha-256' >> $PGDATA/pg_hba.conf; echo CREATE DATABASE $POSTGRES_USER | postgres --single postgres; fi; exec postgres -h '*'"]
