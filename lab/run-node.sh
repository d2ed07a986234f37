#!/bin/sh
# Run one node until it powers off. Started in a private mount namespace, so the overlay goes with it.
# Usage: run-node.sh NAME DIRECTORY NETWORK_NAMESPACE NSPAWN_ROOT LOWER_LAYERS UNIFIED_CGROUPS
set -eu
name=$1 directory=$2 namespace=$3 base=$4 layers=$5 unified=$6
libraries=$base/usr/lib/x86_64-linux-gnu

mount -t overlay overlay -o "lowerdir=$layers,upperdir=$directory/upper,workdir=$directory/work,volatile" "$directory/root"
export SYSTEMD_NSPAWN_API_VFS_WRITABLE=network SYSTEMD_NSPAWN_LOCK=0 SYSTEMD_NSPAWN_UNIFIED_HIERARCHY="$unified"

# Under cgroup v2, a cgroup that holds a process cannot hand controllers down, and kubelet needs them.
# So this shell moves aside, and each boot gets a cgroup in which nspawn is alone.
if [ "$unified" = 1 ]; then
    group=/sys/fs/cgroup$(cut -d : -f 3 /proc/self/cgroup)
    mkdir "$group/shell"
    echo 0 > "$group/shell/cgroup.procs"
    sed 's/[^ ]\+/+&/g' "$group/cgroup.controllers" > "$group/cgroup.subtree_control"
fi

boot() (
    [ "$unified" = 0 ] || echo 0 > "$(mktemp -d "$group/boot-XXXXXX")/cgroup.procs"
    # The node image's own nspawn, so that the host needs none and the version is known.
    exec "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries:$libraries/systemd" \
        "$base/usr/bin/systemd-nspawn" --directory="$directory/root" --machine="$name" \
        --register=no --keep-unit --network-namespace-path="/run/netns/$namespace" \
        --capability=all --drop-capability=CAP_SYS_TIME,CAP_SYS_MODULE --system-call-filter='@keyring bpf' \
        --resolv-conf=off --timezone=off --link-journal=no --console=read-only \
        --bind="$directory/containerd:/var/lib/containerd" --bind="$directory/kubelet:/var/lib/kubelet" \
        --bind="$directory/gpu-sim:/var/lib/gpu-sim" --bind="${directory%/nodes/*}/registry:/var/lib/lab-registry" \
        /usr/local/lib/lab/init
)

reboot=133 status=133
while [ $status = $reboot ]; do
    status=0
    boot || status=$?
done
