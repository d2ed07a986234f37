#!/bin/sh
# Turn a lab node's root file system into that of a machine that boots. It runs inside that root.
# /mnt has the packages to install, every kernel's headers, and the stand-ins. Usage: prepare-guest.sh DRIVER_VERSION
set -eu
export PATH=/usr/sbin:/usr/bin TMPDIR=/tmp DEBIAN_FRONTEND=noninteractive

# The kernel now does what these did for a container.
rm /etc/ld.so.preload /usr/local/sbin/*
systemctl --quiet unmask systemd-sysctl systemd-modules-load \
    systemd-udevd systemd-udev-trigger systemd-udevd-control.socket systemd-udevd-kernel.socket
cp -r /mnt/guest/root/. /
systemctl --quiet reenable lab-coldplug systemd-networkd
apt-get -qqy --no-install-recommends -oDPkg::Post-Invoke::= install /mnt/packages/*.deb > /dev/null

# Compiling even these takes minutes in the guest, so its DKMS only copies, signs and installs them.
for archive in /mnt/headers/*.deb; do dpkg-deb --fsys-tarfile "$archive" | tar -x -C / ./usr/src ./usr/lib 2> /dev/null || true; done
for headers in /usr/src/linux-headers-*-amd64; do
    folder=/usr/local/lib/lab/modules/${headers#*linux-headers-}
    mkdir -p "$folder"
    cp /mnt/guest/module/nvidia.c "$folder"
    for part in modeset drm uvm peermem; do cp /mnt/guest/module/part.c "$folder/nvidia-$part.c"; done
    printf 'obj-m := nvidia.o nvidia-modeset.o nvidia-drm.o nvidia-uvm.o nvidia-peermem.o\n' > "$folder/Kbuild"
    printf 'ccflags-y := -DDRIVER_VERSION=\\"%s\\"\n' "$1" >> "$folder/Kbuild"
    make --silent --jobs=2 -C "$headers" M="$folder" modules
done
rm -r /usr/src/linux-* /usr/lib/linux-kbuild-*

head -c 8M /dev/urandom > /swapfile # zeros would become holes, which swap cannot have
chmod 600 /swapfile
mkswap --quiet /swapfile

# Enough for the first boot, in which update-grub writes the real one.
mkdir -p /boot/grub /boot/efi/EFI/BOOT /boot/efi/EFI/debian
printf 'linux /vmlinuz root=/dev/vda console=ttyS0 quiet mitigations=off\ninitrd /initrd.img\nboot\n' > /boot/grub/grub.cfg
cd /boot/efi/EFI
cp /usr/lib/shim/shimx64.efi.signed BOOT/BOOTX64.EFI
cp /usr/lib/shim/mmx64.efi.signed BOOT/mmx64.efi
cp /usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed BOOT/grubx64.efi
# shellcheck disable=SC2016
printf 'search --file --set=root /swapfile\nset prefix=($root)/boot/grub\nconfigfile $prefix/grub.cfg\n' | tee BOOT/grub.cfg > debian/grub.cfg
