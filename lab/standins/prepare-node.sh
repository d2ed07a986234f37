#!/bin/sh
# Compile the stand-ins and configure the system, inside the nodes' root file system.
# Usage: prepare-node.sh KERNEL_RELEASE
set -eu
export PATH=/usr/sbin:/usr/bin TMPDIR=/tmp
cd /usr/src/lab

# Whatever the real library exports and the simulation does not model answers "not supported".
nm -D --defined-only real-nvml/usr/lib/*/nvidia/current/libnvidia-ml.so.1 |
    awk '$3 ~ /^nvml/ { print "__attribute__((weak)) int " $3 "() { return 3; }" }' > unsupported.c
gcc -O1 -Wall -Werror -shared -fPIC -Wl,-soname,libnvidia-ml.so.1 -o /usr/local/lib/libnvidia-ml.so.1 nvml/*.c unsupported.c
gcc -O2 -Wall -Werror -shared -fPIC -Wl,-soname,libcuda.so.1 -o /usr/local/lib/libcuda.so.1 cuda/*.c nvml/state.c
gcc -O1 -shared -fPIC -DRELEASE="\"$1\"" -o /usr/local/lib/lab/uname.so c/uname.c
gcc -O1 -static -o /usr/local/lib/lab/pause c/pause.c
gcc -O1 -o /usr/local/lib/lab/launcher c/launcher.c
ldconfig
echo /usr/local/lib/lab/uname.so > /etc/ld.so.preload

# The real daemon wants a real driver's devices. The packaged unit still runs, and starts the stand-in.
dpkg-divert --quiet --local --no-rename --divert /usr/bin/nvidia-persistenced.real /usr/bin/nvidia-persistenced
ln -s /usr/local/lib/lab/nvidia-persistenced /usr/bin/nvidia-persistenced

update-alternatives --quiet --set iptables /usr/sbin/iptables-legacy
systemctl --quiet enable lab-coldplug lab-registry.socket
# The first two would write the host's settings; the timers would take apt's lock at random.
systemctl --quiet mask systemd-sysctl systemd-binfmt systemd-modules-load apt-daily.timer apt-daily-upgrade.timer
# rdma-core brings udev, which would act on the host's devices.
systemctl --quiet mask systemd-udevd systemd-udev-trigger systemd-udevd-control.socket systemd-udevd-kernel.socket
