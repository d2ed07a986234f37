"""Which kernel boots, from a config of the shape that update-grub writes. The machine tier has the real one."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.boot_loader import boot_kernel

from lab.process import write

OLD, NEW = "6.1.0-9-amd64", "6.1.0-40-amd64"
CONFIG = """if [ "${next_entry}" ] ; then
   set default="${next_entry}"
else
   set default="DEFAULT"
fi
function load_video {
  insmod all_video
}
menuentry 'Debian GNU/Linux' --class os $menuentry_id_option 'gnulinux-simple-1f' {
\tlinux\t/boot/vmlinuz-6.1.0-40-amd64 root=UUID=1f ro
}
submenu 'Advanced options' $menuentry_id_option 'gnulinux-advanced-1f' {
\tmenuentry 'Debian, with Linux 6.1.0-40-amd64' $menuentry_id_option 'new-1f' {
\t\tlinux\t/boot/vmlinuz-6.1.0-40-amd64 root=UUID=1f ro
\t}
\tmenuentry 'Debian, with Linux 6.1.0-9-amd64' $menuentry_id_option 'old-1f' {
\t\tlinux\t/vmlinuz-6.1.0-9-amd64 root=UUID=1f ro
\t}
}
menuentry 'UEFI Firmware Settings' $menuentry_id_option 'uefi-firmware' {
\tfwsetup
}
"""


@pytest.fixture
def root(tmp_path):
    for release in (OLD, NEW):
        write(tmp_path / f"boot/vmlinuz-{release}", "")
        (tmp_path / "lib/modules" / release).mkdir(parents=True)
    return tmp_path


@pytest.mark.parametrize(
    ("default", "saved", "expected"),
    [
        ("0", "", (NEW, False)),
        ("0", "saved_entry=1>1", (NEW, False)),
        ("1>1", "", (OLD, True)),
        ("1>0", "", (NEW, True)),
        ("gnulinux-advanced-1f>old-1f", "", (OLD, True)),
        ("Advanced options>Debian, with Linux 6.1.0-9-amd64", "", (OLD, True)),
        ("Debian, with Linux 6.1.0-9-amd64", "", (NEW, False)),  # GRUB does not look inside a submenu
        ("${saved_entry}", "saved_entry=gnulinux-advanced-1f>old-1f", (OLD, True)),
        ("${saved_entry}", "", (NEW, False)),
        ("0", "next_entry=1>1", (OLD, True)),
        ("0", "next_entry=", (NEW, False)),
        ("uefi-firmware", "", (NEW, False)),
    ],
)
def test_grub_s_default_is_followed(root, default, saved, expected):
    write(root / "boot/grub/grub.cfg", CONFIG.replace("DEFAULT", default))
    write(root / "boot/grub/grubenv", f"# GRUB Environment Block\n{saved}\n####")
    assert boot_kernel(OLD, root) == expected


@pytest.mark.parametrize("config", ["", "menuentry 'cut {"])
def test_without_a_config_that_can_be_read_it_is_the_newest(root, config):
    write(root / "boot/grub/grub.cfg", config)
    assert boot_kernel(OLD, root) == (NEW, False)


@pytest.mark.parametrize(("script", "release"), [(f"echo /boot/vmlinuz-{OLD}", OLD), ("exit 1", NEW)])
def test_grubby_is_asked_where_there_is_one(root, monkeypatch, script, release):
    write(root / "bin/grubby", f"#!/bin/sh\n{script}\n", 0o755)
    monkeypatch.setenv("PATH", str(root / "bin"))
    assert boot_kernel(OLD, root).release == release
