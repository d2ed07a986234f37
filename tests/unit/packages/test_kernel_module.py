"""The proof that a kernel has the held driver's module."""

from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages import enrolment, kernel_module
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.apt import Apt
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.manager import Outcome
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.secure_boot import Firmware, KeyFiles
from support.keys import new_pair, turn_secure_boot_on

from lab.process import run, write

DKMS, SIGNED = "updates/dkms/nvidia-current", "kernel/nvidia-580srv-open/nvidia"
ENROLLED, HIGH, NAMESAKE = new_pair(), new_pair(serial=0xF1), new_pair()


@pytest.mark.parametrize(
    ("module", "version", "key", "has_secure_boot", "fault"),
    [
        (DKMS, "580.95.05", None, False, None),
        (None, "", None, False, "has no NVIDIA module"),
        (DKMS, "580.65.06", None, False, "is of the driver 580.65.06"),
        (DKMS, "580.95.05", None, True, "is not signed"),
        (DKMS, "580.95.05", ENROLLED, True, None),
        (DKMS, "580.95.05", HIGH, True, None),
        (DKMS, "580.95.05", NAMESAKE, True, "which is not enrolled"),
        (SIGNED, "580.95.05", NAMESAKE, True, None),
    ],
)
def test_a_module_must_be_there_at_the_version_and_trusted(
    tmp_path, monkeypatch, module, version, key, has_secure_boot, fault
):
    lines = ["kernel/drivers/video/nvidiafb.ko.xz:", f"{module}-uvm.ko.xz: {module}.ko.xz" if module else ""]
    write(tmp_path / "lib/modules/new/modules.dep", "\n".join(lines))
    fields = {"version": version, "signer": "DKMS module signing key" if key else "", "sig_key": key and key.serial}
    monkeypatch.setattr(kernel_module, "module_field", lambda _path, name: fields[name])
    if has_secure_boot:
        turn_secure_boot_on(tmp_path, ENROLLED, HIGH)
    found = kernel_module.KernelModules(Apt(tmp_path), "580.95.05").fault("new")
    assert found is None if fault is None else fault in found


def test_only_the_key_that_dkms_will_use_counts_as_enrolled(tmp_path):
    def put(key, certificate, pair):
        write(tmp_path / key, pair.key)
        (tmp_path / certificate).write_bytes(pair.der)

    firmware = Firmware(tmp_path)
    put("var/lib/dkms/mok.key", "var/lib/dkms/mok.pub", ENROLLED)
    assert firmware.state() == "off"
    turn_secure_boot_on(tmp_path, ENROLLED)
    assert firmware.state() == "enrolled"
    put("root/own.key", "root/own.der", NAMESAKE)
    config = tmp_path / "etc/dkms/framework.conf.d/own.conf"
    write(config, '# mok_certificate=/no\nmok_signing_key="/root/own.key"\nmok_certificate=/root/own.der\n')
    assert firmware.state() == "on"
    config.unlink()
    (tmp_path / "var/lib/dkms/mok.key").unlink()
    assert firmware.state() == "on"


def test_a_key_that_is_made_for_a_node_is_root_s_alone_and_is_known_once_enrolled(tmp_path):
    files = KeyFiles(str(tmp_path / "var/lib/dkms/mok.key"), str(tmp_path / "var/lib/dkms/mok.pub"))
    turn_secure_boot_on(tmp_path, SimpleNamespace(der=enrolment._make_key(Apt(), files)))
    serial = run("openssl", "x509", "-in", files.certificate, "-inform", "DER", "-noout", "-serial").partition("=")[2]
    assert (Firmware(tmp_path).state(), Firmware(tmp_path).trusts(bytes.fromhex(serial).hex(":"))) == ("enrolled", True)
    assert (tmp_path / files.key).stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("release", "own"),
    [
        ("6.1.0-41-cloud-amd64", "linux-headers-6.1.0-41-common"),
        ("6.12.43+deb13-amd64", "linux-kbuild-6.12.43+deb13"),
        ("6.8.0-60-generic-64k", "linux-headers-6.8.0-60"),
    ],
)
def test_a_kernel_s_own_packages_are_told_from_the_others(release, own):
    names = [f"linux-image-{release}", own, "linux-image-amd64", "linux-kbuild-6.1", "linux-headers-6.1.0-410-common"]
    kernel = Apt().newest_kernel_in(Outcome(dict.fromkeys(names, "1"), []))
    assert (kernel.release, list(kernel.packages)) == (release, names[:2])
