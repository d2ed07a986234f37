"""The plan's packages, through real apt and dnf. Their repositories have the dependencies of the real ones."""

import fcntl
import subprocess
import sys

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.holds import hold, release
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.ownership import packages_record_of
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.transactions import remove

from lab.build.driver_packages import ROCKY_KERNELS, ROCKY_VAULT_KERNEL

SIGNED = "linux-modules-nvidia-580-server-open"
UTILS = "nvidia-utils-580-server"


def files_of(node):
    return {path: path.read_bytes() for path in node.path.rglob("*") if path.is_file() and "/cache/" not in str(path)}


def test_a_current_kernel_gets_signed_modules_and_so_will_later_ones(ubuntu):
    node = ubuntu(50)
    assert node.rehearse().warnings == []
    node.install()
    assert node.versions(SIGNED).keys() == {f"{SIGNED}-6.8.0-50-generic", f"{SIGNED}-generic"}
    assert UTILS in node.held()
    assert not (node.path / "restarted").exists()


def test_a_kernel_that_is_behind_stays_the_only_one(ubuntu):
    node = ubuntu(45)
    before = files_of(node)
    assert f"{SIGNED}-generic is left out" in node.rehearse().warnings[0]
    assert files_of(node) == before
    node.install()
    assert (node.kernels(), list(node.versions(SIGNED))) == (["6.8.0-45-generic"], [f"{SIGNED}-6.8.0-45-generic"])


def test_a_kernel_from_before_the_archive_s_driver_is_refused_with_advice_that_works(ubuntu):
    node = ubuntu(31)
    with pytest.raises(
        GpuError, match=r"no signed modules for the kernel 6.8.0-31.*`apt-get install linux-image-generic`"
    ):
        node.rehearse()
    node.apt_get("install", "linux-image-generic")
    with pytest.raises(GpuError, match=r"Reboot the node, which then runs the installed kernel 6.8.0-50"):
        node.rehearse()
    node.reboot()
    node.install()
    assert f"{SIGNED}-6.8.0-50-generic" in node.versions(SIGNED)


@pytest.mark.parametrize("has_rebooted", [False, True])
def test_a_later_kernel_and_driver(ubuntu, has_rebooted):
    node = ubuntu(50)
    node.install()
    node.load("580.95.05")
    node.use_archive("ubuntu-later")
    node.apt_get("install", "linux-image-generic")
    if has_rebooted:
        node.reboot()
        node.install()
    else:
        with pytest.raises(GpuError, match=r'Set nvidia_driver_version: "580.126.20"'):
            node.rehearse()
        node.install(version="580.126.20")
    assert node.versions(UTILS)[UTILS].startswith("580.126.20")
    assert f"{SIGNED}-6.8.0-60-generic" in node.versions(SIGNED)
    assert UTILS in node.held()


def test_nvidia_s_builds_are_installed_although_ubuntu_s_namesakes_are_newer(ubuntu):
    node = ubuntu(secure_boot="off")
    sources = node.path / "etc/apt/sources.list"
    sources.write_text(sources.read_text().replace("main", "main restricted"))
    node.facts["fabric"]["kind"] = "nvlink5"
    node.install(source="nvidia", fabric_manager=False)
    assert set(node.versions("-580").values()) == {"580.105.08-1ubuntu1", "580.105.08-1"}
    node.install(source="nvidia", version="580.95.05")
    assert set(node.versions("-580").values()) == {"580.95.05-1ubuntu1", "580.95.05-1"}
    assert (node.kernels(), list(node.versions("extra"))) == (
        ["6.8.0-45-generic"],
        ["linux-modules-extra-6.8.0-45-generic"],
    )


def test_the_holds_come_back_when_an_installation_fails(ubuntu):
    node = ubuntu(secure_boot="off")
    node.install()
    held = node.held()
    (node.path / "etc/apt/apt.conf.d/fail").write_text('DPkg::Pre-Invoke {"false";};')
    with pytest.raises(GpuError, match="apt-get failed"):
        node.install(branch=595)
    assert node.held() == held != []


def test_an_administrator_s_hold_is_a_refusal_and_not_overridden(ubuntu):
    node = ubuntu(secure_boot="off")
    node.install()
    release(node.manager, "driver")
    node.manager.set_held([UTILS], True)
    hold(node.manager, "driver")
    with pytest.raises(GpuError, match=r"apt cannot install the driver 595.*held"):
        node.rehearse(branch=595)


@pytest.mark.parametrize("has_record", [True, False], ids=["this release", "the first release"])
def test_only_the_collection_s_packages_are_removed(ubuntu, has_record):
    node = ubuntu()
    node.apt_get("install", "libhwloc-plugins")
    before = node.versions("")
    node.install()
    if not has_record:
        node.manager.path(packages_record_of("driver")).unlink()
    release(node.manager, "driver")
    node.apt_get("install", "libnvidia-gl-580-server")
    with pytest.raises(GpuError, match="would also remove or replace libnvidia-gl-580-server, which"):
        remove(node.manager, ["driver"], dry_run=False)
    node.apt_get("remove", "libnvidia-gl-580-server")
    remove(node.manager, ["driver"], dry_run=False)
    assert node.versions("") == before
    assert not list(node.path.glob("var/lib/misc/*")) + list(node.path.glob("restarted"))


def test_an_adopted_driver_is_held_and_never_removed(ubuntu):
    node = ubuntu(secure_boot="off")
    node.manager.refresh(["restricted"])
    node.apt_get("install", "nvidia-headless-580-server-open", UTILS)
    node.load("580.95.05")
    node.install(adopt=True)
    assert UTILS in node.held()
    assert remove(node.manager, ["driver"], dry_run=False) == []


def test_a_package_lock_is_waited_for_and_its_holder_named(ubuntu):
    node = ubuntu()
    node.install()
    program = f"import fcntl, sys; f = open(sys.argv[1], 'w'); fcntl.lockf(f, {fcntl.LOCK_EX}); print(); input()"
    command = [sys.executable, "-uc", program, node.path / "var/lib/dpkg/lock-frontend"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        holder.stdout.readline()
        with pytest.raises(GpuError, match=rf"pid {holder.pid}\) has held apt's lock"):
            node.manager.wait_for_locks(0)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("time.sleep", lambda _seconds: holder.communicate("\n"))
            assert UTILS in release(node.manager, "driver")
    assert node.held() == []


def test_rocky_with_a_kernel_that_is_behind_gets_no_other(rocky):
    node = rocky(ROCKY_KERNELS[0])
    added = node.rehearse().outcome.added
    assert (added["kernel-devel-matched"], added["kmod-nvidia-open-dkms"]) == (ROCKY_KERNELS[0], "580.105.08-1")
    assert "kernel-core" not in added


def test_a_transaction_that_would_bring_part_of_a_kernel_is_refused(rocky, monkeypatch):
    node = rocky(ROCKY_KERNELS[0])
    work = node.work()
    work["details"]["packages"]["kernel"]["kernels"][0]["required"][1] = "kernel-devel-matched"
    monkeypatch.setattr(node, "work", lambda: work)
    with pytest.raises(GpuError, match=f"it would bring in part of the kernel {ROCKY_KERNELS[1]}"):
        node.rehearse()


@pytest.mark.parametrize("cure", ["upgrade", "vault"])
def test_rocky_whose_headers_have_moved_is_refused_with_advice_that_works(rocky, cure):
    node = rocky(ROCKY_VAULT_KERNEL)
    with pytest.raises(GpuError, match=rf"no headers for the kernel {ROCKY_VAULT_KERNEL}.*`dnf upgrade kernel`.*vault"):
        node.rehearse()
    if cure == "upgrade":
        node.dnf("upgrade", "kernel")
        node.reboot()
    else:
        node.add_repository("vault")
    assert node.rehearse().outcome.added["kernel-devel"] == node.kernels()[-1].removesuffix(".x86_64")
