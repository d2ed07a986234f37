"""A change of driver through real apt and dnf. Whether a module builds is told to it here; the lab runs DKMS."""

import io

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.stored import DRIVER_TRIAL
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.driver_change import change_driver
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.kernel_module import KernelModules
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.manager import Address
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.ownership import own_packages
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.repositories import (
    renewed_keys,
    write_repositories,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.upgrade import Upgrader
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.patch_plan import upgrade_job

from lab.build.driver_packages import ROCKY_KERNELS
from lab.process import run, write


class Killed(BaseException):
    pass


@pytest.fixture
def failing(monkeypatch):
    """By branch, the fault of its module, or an exception."""
    outcomes = {}

    def fault(modules, _release):
        if isinstance(outcome := outcomes.get((modules._version or "")[:3]), BaseException):
            raise outcome
        return outcome

    monkeypatch.setattr(KernelModules, "build", lambda _modules, _release: False)
    monkeypatch.setattr(KernelModules, "fault", fault)
    return outcomes


@pytest.fixture(params=["dkms", "signed", "dnf"])
def node(request):
    if request.param == "dnf":
        root = request.getfixturevalue("rocky")(ROCKY_KERNELS[1])
        root.facts["platform"]["has_cuda_repository"] = True
    else:
        root = request.getfixturevalue("ubuntu")(50, "on" if request.param == "signed" else "off")
    root.install()
    root.load("580.105.08" if request.param == "dnf" else "580.95.05")
    return root


def state(node):
    return node.versions("nvidia"), node.held(), own_packages(node.manager, "driver", node.manager.installed())


def change(node, **variables):
    if node.manager.path(DRIVER_TRIAL).exists():
        node.facts["files"][DRIVER_TRIAL] = ""
    return change_driver(node.manager, *node.job_and_keys(variables))


@pytest.mark.parametrize("is_killed_first", [False, True])
def test_a_driver_that_gets_no_module_gives_way_to_the_old_one(node, failing, is_killed_first):
    before = state(node)
    if is_killed_first:
        failing["595"] = Killed()
        with pytest.raises(Killed):
            change(node, branch=595)
    failing["595"] = "it has no NVIDIA module."
    with pytest.raises(GpuError, match=r"cannot load the driver 595.* The driver 580\S+ was put back"):
        change(node, branch=595)
    assert (state(node), node.manager.path(DRIVER_TRIAL).exists()) == (before, False)


def test_an_old_driver_that_gets_no_module_either_is_not_called_put_back_and_stays_on_trial(node, failing):
    failing["595"] = failing["580"] = "it has no NVIDIA module."
    with pytest.raises(GpuError, match=r"Do not reboot the node.*cannot load the driver 580"):
        change(node, branch=595)
    with pytest.raises(GpuError, match="Do not reboot the node"):
        change(node, branch=580)
    assert node.manager.path(DRIVER_TRIAL).exists()


def test_a_driver_that_gets_its_module_stays(node, failing):
    assert node.rehearse(branch=595).warnings == []
    assert change(node, branch=595)
    assert "580" not in str(node.versions("nvidia"))
    assert not node.manager.path(DRIVER_TRIAL).exists()


def test_the_plan_warns_when_the_archive_has_dropped_the_old_driver_and_the_failure_says_so(ubuntu, failing):
    node = ubuntu(50, "off")
    node.install()
    node.load("580.95.05")
    node.use_archive("ubuntu-later")
    assert "the old one cannot be put back" in node.rehearse(version="580.126.20").warnings[-1]
    failing["580"] = "it has no NVIDIA module."
    with pytest.raises(GpuError, match="Do not reboot the node: the old driver could not be put back"):
        change(node, version="580.126.20")
    assert node.held()


def test_a_patch_first_renews_the_key_of_kubernetes_s_repository(ubuntu, failing):
    node = ubuntu(50, "off")
    url, asked = f"file:{node.web}/cuda/ubuntu2404/x86_64", []
    write_repositories(node.manager, {Address("kubernetes", url, "", ""): "a key that has expired"})
    job = upgrade_job(node.facts)
    with pytest.raises(GpuError, match="apt-get failed"):
        Upgrader(node.manager, job, {}).preview()

    keys = renewed_keys(node.manager, lambda url, timeout: asked.append(url) or io.BytesIO(node.key.read_bytes()))
    assert (asked, Upgrader(node.manager, job, keys).preview()["obstacle"]) == ([f"{url}/Release.key"], None)
    assert Upgrader(node.manager, job, keys).prepare_kernel()
    assert not Upgrader(node.manager, job, keys).prepare_kernel()


@pytest.mark.parametrize("is_allowed", [False, True])
def test_dnf_automatic_brings_a_kernel_only_where_that_is_allowed(rocky, is_allowed):
    node = rocky(ROCKY_KERNELS[0])
    node.facts["platform"]["has_cuda_repository"] = True
    files = node.work(unattended_kernels=is_allowed)["files"]
    (plugin,) = (text for path, text in files.items() if "/python3.9/site-packages/dnf-plugins/" in path)
    write(node.path / "plugins/gpufleet.py", plugin)
    base = {"installroot": node.path, "pluginpath": node.path / "plugins", "reposdir": node.path / "etc/yum.repos.d"}
    base |= {"cachedir": node.path / "cache", "logdir": node.path, "persistdir": node.path}
    settings = "".join(f"{name}={value}\n" for name, value in base.items())
    offline = "[commands]\nnetwork_online_timeout=0\n[emitters]\nemit_via=stdio\n"
    write(node.path / "automatic.conf", f"{offline}[base]\n{settings}")
    program = "import sys, dnf.automatic.main as automatic; sys.exit(automatic.main(sys.argv[1:]))"
    said = run("env", "DNF_VAR_releasever=9", "/usr/bin/python3", "-c", program, node.path / "automatic.conf")
    assert ("kernel-core" in said) == is_allowed
    node.manager.options = [f"--setopt=pluginpath={base['pluginpath']}"]
    assert "kernel-core" in node.manager.simulate_upgrade([]).added
