"""What the driver's plan reads from a node, and how files are written there."""

import errno
import os

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base import files
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.holders import find_resident_holders
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.fabric import read_fabric
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.node import read_cards
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.platform import starts_desktop

from lab.process import write


def test_a_full_disk_names_the_file_and_leaves_no_draft(tmp_path, monkeypatch):
    def no_space(_descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    target = tmp_path / "mig.json"
    target.write_text("before")
    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(GpuError, match=f"{target} cannot be written: No space left on device"):
        files.replace_file(str(target), "after")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"mig.json": "before"}


def test_a_replaced_file_keeps_its_label(tmp_path, monkeypatch):
    """An attribute that any user may set stands in for SELinux's."""
    target = tmp_path / "config.toml"
    target.write_text("before")
    monkeypatch.setattr(files, "SELINUX_LABEL", "user.label")
    try:
        os.setxattr(target, "user.label", b"container_config_t")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    files.replace_file(str(target), "after")
    assert os.getxattr(target, "user.label") == b"container_config_t"


def test_a_fabric_manager_that_hangs_only_loses_its_version(tmp_path, monkeypatch):
    for name, value in {"vendor": "0x10de", "device": "0x22a3", "class": "0x068000"}.items():
        write(tmp_path / "pci/switch" / name, value)
    write(tmp_path / "bin/nv-fabricmanager", "#!/bin/sh\nexec sleep 60\n", 0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    fabric = read_fabric(tmp_path / "pci", seconds=0.1)
    assert (fabric["kind"], fabric["version"]) == ("nvswitch", None)


@pytest.mark.parametrize(("vendor", "subsystem"), [("0x10de", "1733"), ("0x1043", None)])
def test_only_nvidia_s_own_subsystem_ids_count(tmp_path, vendor, subsystem):
    values = {"vendor": "0x10de", "device": "0x27b8", "class": "0x030000", "boot_vga": "1"}
    for name, value in (values | {"subsystem_vendor": vendor, "subsystem_device": "0x1733"}).items():
        write(tmp_path / "card" / name, value)
    (card,) = read_cards(tmp_path)
    assert (card["subsystem"], card["boot_vga"]) == (subsystem, True)


def test_a_desktop_needs_a_display_manager_and_the_graphical_target(tmp_path):
    assert not starts_desktop(tmp_path)
    (tmp_path / "display-manager.service").touch()
    assert starts_desktop(tmp_path)
    (tmp_path / "default.target").symlink_to("/lib/systemd/system/multi-user.target")
    assert not starts_desktop(tmp_path)


def test_residents_are_the_host_s_own_programs_with_a_gpu_open(tmp_path):
    pod = "0::/kubepods/pod0a1b2c3d-0000-1111-2222-333344445555/x"
    processes = [
        ("Xorg", "0::/user.slice", "/dev/nvidia0"),
        ("gnome-shell", "0::/user.slice", "/dev/dri/card0"),
        ("nv-hostengine", pod, "/dev/nvidia0"),
        ("python", "0::/user.slice", "/dev/nvidia0"),
    ]
    for number, (name, cgroup, device) in enumerate(processes):
        write(tmp_path / f"{number}/comm", name)
        write(tmp_path / f"{number}/cgroup", cgroup)
        (tmp_path / f"{number}/fd").mkdir()
        (tmp_path / f"{number}/fd/3").symlink_to(device)
    assert find_resident_holders(tmp_path) == ["Xorg"]
