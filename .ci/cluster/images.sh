# Builds the images that the cluster starts with, from Debian's packages, as $work/images/NAME.tar.
printf '[containers]\ndefault_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]\n[engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\n' > "$work/containers.conf"
podman() {
  CONTAINERS_CONF=$work/containers.conf unshare --mount \
    podman --root "$tools/images/data" --runroot "$tools/images/run" --tmpdir "$tools/images/tmp" "$@"
}
build() {
  podman build --quiet --layers --format docker --network host --pull-never --tag "localhost/$1" "${@:2}" >/dev/null
  podman save --quiet --output "$work/images/$1.tar" "localhost/$1"
}
mkdir -p "$work"/{images,pause,context/bin}

if ! podman image exists localhost/base; then
  debootstrap --variant=minbase trixie "$work/base" >/dev/null
  tar -C "$work/base" --exclude './var/cache/apt/*' --exclude './var/lib/apt/lists/*' -c . | podman import --quiet - localhost/base >/dev/null
fi

cp "$(command -v busybox)" "$work/pause"
printf 'FROM scratch\nCOPY busybox /\nENTRYPOINT ["/busybox", "sleep", "100000"]\n' > "$work/pause/Dockerfile"
build pause "$work/pause"
for name in postgres haproxy; do build $name --file .ci/cluster/$name.Dockerfile "$work/pause"; done

CGO_ENABLED=0 go build -o "$work/context/bin/" ./cmd/...
build toolrail --build-arg BASE=localhost/base --file deploy/Dockerfile "$work/context"
podman image prune --force --filter until=24h >/dev/null
