"""A patch through real apt and dnf. Whether a kernel gets its module is told to it here; the lab runs DKMS."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.holds import release
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.kernel_module import KernelModules
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.upgrade import TRIAL, Upgrader
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.patch_plan import upgrade_job

from lab.build.driver_packages import ROCKY_KERNELS

OLD, NEW = "6.8.0-50-generic", "6.8.0-60-generic"


class Killed(BaseException):
    pass


@pytest.fixture
def build(monkeypatch):
    """Its `outcome` is None for a module that builds, the fault for one that does not, or an exception."""

    def fault(_modules, _release):
        if isinstance(fault.outcome, BaseException):
            raise fault.outcome
        return fault.outcome

    fault.outcome = None
    monkeypatch.setattr(KernelModules, "build", lambda _modules, _release: None)
    monkeypatch.setattr(KernelModules, "fault", fault)
    return fault


def provisioned(node, version):
    node.install()
    node.load(version)
    node.facts["driver"].update(root="/", library_version=version)
    node.facts["platform"]["has_cuda_repository"] = node.manager.name == "dnf"
    node.work()
    return node


def behind_the_archive(node):
    node.apt_get("install", "linux-image-generic")
    provisioned(node, "580.95.05").use_archive("ubuntu-later")
    node.manager.refresh(["restricted"])
    return node


def upgrader(node):
    return Upgrader(node.manager, upgrade_job(node.facts), {})


@pytest.mark.parametrize("is_held", [True, False])
def test_the_kernel_moves_and_the_driver_does_not(ubuntu, build, is_held):
    node = behind_the_archive(ubuntu(50, "off"))
    if not is_held:
        release(node.manager, "driver")
    driver, before = node.versions("nvidia"), node.manager.installed()
    preview = upgrader(node).preview()
    assert (preview["kernel"], preview["obstacle"], node.manager.installed()) == (NEW, None, before)
    assert upgrader(node).prepare_kernel()
    assert (node.kernels(), node.versions("linux-image-generic")) == (
        [OLD, NEW],
        {"linux-image-generic": "6.8.0-50.50"},
    )
    assert f"linux-image-{NEW}" in node.manager.read("apt-mark", "showauto")
    assert upgrader(node).upgrade()
    assert (node.versions("nvidia"), node.versions("linux-image-generic")) == (
        driver,
        {"linux-image-generic": "6.8.0-60.60"},
    )
    assert (upgrader(node).preview()["packages"], upgrader(node).upgrade()) == ({}, False)
    assert ((node.path / "run/reboot-required").exists(), (node.path / "restarted").exists()) == (True, False)


@pytest.mark.parametrize("is_killed_first", [False, True])
def test_a_kernel_that_gets_no_module_is_taken_away_again(ubuntu, build, is_killed_first):
    node = behind_the_archive(ubuntu(50, "off"))
    before = node.manager.installed()
    if is_killed_first:
        build.outcome = Killed()
        with pytest.raises(Killed):
            upgrader(node).prepare_kernel()
    build.outcome = "it has no NVIDIA module."
    with pytest.raises(GpuError, match=rf'{NEW} cannot be given .* nvidia_driver_version: "580.126.20".* boots {OLD}'):
        upgrader(node).prepare_kernel()
    assert (node.kernels(), node.manager.installed(), node.manager.path(TRIAL).exists()) == ([OLD], before, False)


def test_a_kernel_whose_signed_modules_need_another_driver_is_refused_in_the_preview(ubuntu, build):
    node = behind_the_archive(ubuntu(50))
    assert "Its signed modules are for the driver 580.126.20" in upgrader(node).preview()["obstacle"]
    with pytest.raises(GpuError, match=r"580\.126\.20"):
        upgrader(node).upgrade()
    assert node.kernels() == [OLD]


def test_dnf_takes_away_only_the_new_kernel_and_then_upgrades(rocky, build):
    node = provisioned(rocky(ROCKY_KERNELS[0]), "580.105.08")
    before, (old, new) = node.manager.installed(), (f"{version}.x86_64" for version in ROCKY_KERNELS)
    assert upgrader(node).preview()["kernel"] == new
    build.outcome = "it has no NVIDIA module."
    with pytest.raises(GpuError, match="no newer driver of the branch 580"):
        upgrader(node).prepare_kernel()
    assert (node.kernels(), node.manager.installed()) == ([old], before)
    build.outcome = None
    release(node.manager, "driver")
    upgrader(node).upgrade()
    assert (node.kernels(), node.versions("matched")) == ([old, new], {"kernel-devel-matched": ROCKY_KERNELS[1]})
    assert set(node.versions("nvidia").values()) == {"580.105.08-1"}
