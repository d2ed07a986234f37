"""The proof that a kernel has the held driver's module."""

from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.apt import Apt
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.kernel_module import KernelModules
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.manager import Outcome

DKMS, SIGNED = "updates/dkms/nvidia-current", "kernel/nvidia-580srv-open/nvidia"


@pytest.mark.parametrize(
    ("module", "version", "signer", "has_secure_boot", "fault"),
    [
        (DKMS, "580.95.05", "", False, None),
        (None, "", "", False, "has no NVIDIA module"),
        (DKMS, "580.65.06", "", False, "is of the driver 580.65.06"),
        (DKMS, "580.95.05", "", True, "is not signed"),
        (DKMS, "580.95.05", "enrolled", True, None),
        (DKMS, "580.95.05", "a new key", True, "signed by a new key"),
        (SIGNED, "580.95.05", "this year's key", True, None),
    ],
)
def test_a_module_must_be_there_at_the_version_and_trusted(tmp_path, module, version, signer, has_secure_boot, fault):
    fields = {}
    for release, path, answers in (("old", DKMS, ("580.95.05", "enrolled")), ("new", module, (version, signer))):
        folder = tmp_path / "lib/modules" / release
        folder.mkdir(parents=True)
        lines = ["kernel/drivers/video/nvidiafb.ko.xz:", f"{path}-uvm.ko.xz: {path}.ko.xz" if path else ""]
        (folder / "modules.dep").write_text("\n".join(lines))
        fields[folder / f"{path}.ko.xz"] = dict(zip(("version", "signer"), answers, strict=True))
    manager = SimpleNamespace(root=tmp_path, ask=lambda *words: SimpleNamespace(stdout=fields[words[3]][words[2]]))
    job = {"driver_version": "580.95.05", "has_secure_boot": has_secure_boot, "running_kernel": "old"}
    found = KernelModules(manager, job).fault("new")
    assert found is None if fault is None else fault in found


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
