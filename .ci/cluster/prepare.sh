# Installs the programs and builds the images that .ci/kubernetes and .ci/compose need, and cleans up when its shell exits.
export CI=true
tools=${XDG_CACHE_HOME:-$HOME/.cache}/toolrail-ci
mkdir -p "$tools/bin"
work=$(mktemp -d /tmp/kube.XXXXXX)

# Control groups are the one thing that they make outside their namespaces.
clean() {
  find /sys/fs/cgroup -depth -type d -path "*/$(basename "$work")*" -delete 2>/dev/null || true
  rm -rf "$work"
}
trap clean EXIT

debian() {
  dpkg -s "$@" >/dev/null 2>&1 && return
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}
. .ci/setup/containers.sh
debian curl containernetworking-plugins debootstrap iproute2 iptables openssl

[ -x "$tools/kube/bin/kubelet" ] ||
  micromamba create -q -y -p "$tools/kube" -c conda-forge kubernetes-{server,node,client}=1.34 etcd docker-compose
export PATH=$tools/kube/bin:$TOOLRAIL_TEST_UNPACKED/usr/bin:$TOOLRAIL_TEST_UNPACKED/usr/sbin:$PATH:/usr/sbin:/sbin

. .ci/cluster/images.sh
