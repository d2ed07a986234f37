"""What keeps a node's driver through its boots, resets and unattended upgrades."""

import re
import subprocess

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.stored import DKMS_SIGNING, RECORDS
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.enrolment import SITE_KEY
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.reboot_plan import why_not_reboot
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.removal_plan import plan_removal
from support.cases import bare_facts, package, survey, working_facts
from support.driver_cases import DEBIAN, SIGNED, T4, UBUNTU, job, on, plan, provisioned

KERNEL_PACKAGES = (
    *("linux-image-generic", "linux-image-6.8.0-60-generic", "linux-image-amd64", "linux-headers-amd64"),
    *("linux-modules-6.8.0-60-generic", "linux-modules-nvidia-580-server-open-generic"),
)


def file_in(folder, work):
    return "".join(text for path, text in work["files"].items() if path.startswith(folder))


def kept_back(work, tmp_path):
    """Those of some packages that unattended-upgrades would pass over, by the real apt's reading of the file."""
    (tmp_path / "conf").write_text(file_in("/etc/apt/apt.conf.d/", work))
    command = ["apt-config", "-c", tmp_path / "conf", "dump", "--format=%v%n", "Unattended-Upgrade::Package-Blacklist"]
    patterns = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    names = (*KERNEL_PACKAGES, "openssl", "linux-libc-dev", "util-linux")
    return tuple(name for name in names if any(re.match(pattern, name) for pattern in patterns))


@pytest.mark.parametrize(
    ("system", "secure_boot"), [("ubuntu 24.04", "on"), ("ubuntu 24.04", "off"), ("debian 12", "off")]
)
def test_unattended_upgrades_bring_no_kernel_and_restart_no_gpu_service(system, secure_boot, tmp_path):
    facts = on(system, bare_facts(T4), secure_boot=secure_boot)
    assert kept_back(plan(facts), tmp_path) == KERNEL_PACKAGES
    assert kept_back(plan(facts, unattended_kernels=True), tmp_path) == ()
    (pattern,) = re.findall(r"qr\((.*)\)\} = 0;", file_in("/etc/needrestart/conf.d/", plan(facts)))
    units = (
        "nvidia-fabricmanager.service",
        "containerd.service",
        "kubelet.service",
        "k3s-agent.service",
        "ssh.service",
    )
    assert [bool(re.search(pattern, unit)) for unit in units] == [True] * 4 + [False]


def test_an_adopted_driver_is_guarded_too_and_uninstall_ends_that(tmp_path):
    packages = {"nvidia-driver-580": package("580.95.05-1")}
    facts = on("ubuntu 24.04", working_facts(T4, packages=packages))
    assert plan(facts)["files"] == {}
    work = plan(facts, adopt=True)
    assert kept_back(work, tmp_path) == KERNEL_PACKAGES
    facts["files"] = dict.fromkeys(work["files"], "")
    assert set(work["files"]) <= set(plan_removal(facts, False)["files"])


@pytest.mark.parametrize(("system", "module"), [("rocky 9.6", "nvidia-drm"), ("debian 12", "nvidia-current-drm")])
def test_modesetting_is_off_in_a_file_that_is_read_after_nvidia_s(system, module):
    files = plan(on(system, bare_facts(T4)))["files"]
    (path,) = (path for path, text in files.items() if f"options {module} modeset=0" in text)
    assert path > "/etc/modprobe.d/nvidia-modeset.conf"


def test_a_desktop_keeps_its_modesetting():
    assert "drm modeset=0" not in str(plan(on("rocky 9.6", bare_facts(T4), starts_desktop=True))["files"])


def test_a_node_of_an_earlier_release_gets_the_new_files_with_no_disruption():
    facts = provisioned(*UBUNTU)
    facts["files"] = {path: text for path, text in facts["files"].items() if path.endswith("nouveau.conf")}
    work = plan(facts)
    assert (list(work["steps"]), work["disrupts"], work["needs_idle_gpus"]) == (["files"], [], False)


@pytest.mark.parametrize(
    ("version", "mode", "is_harmed"),
    [("1.17.8-1", '"auto"', True), ("1.20.1-1", '"legacy"', True), ("1.20.1-1", '"auto"', False)],
)
def test_a_reload_of_systemd_waits_for_the_jobs_that_the_old_hook_serves(version, mode, is_harmed):
    facts = provisioned(*UBUNTU)
    facts["toolkit"].update(version=version, runtime="/usr/bin/nvidia-container-runtime")
    facts["toolkit"]["settings"]["mode"] = mode
    assert not plan(facts)["needs_idle_gpus"]
    toolkit = survey(facts, nvidia_container_toolkit_version="1.19.1", gpu_isolation=False)["work"]["toolkit"]
    facts["gpus"][0]["persistence_mode"] = False
    assert (plan(facts)["needs_idle_gpus"], toolkit["needs_idle_gpus"]) == (is_harmed, is_harmed)


def test_a_reboot_gives_the_running_kernel_its_headers_too_where_there_are_any():
    facts = provisioned(*DEBIAN, resident_holders=["Xorg"])
    facts["system"]["next_kernel"] = "6.1.0-41-amd64"
    (needs,) = job(facts, branch=470)["kernel"]["kernels"]
    assert (needs["required"], needs["optional"]) == (
        ["linux-headers-6.1.0-41-amd64"],
        ["linux-headers-6.1.0-40-amd64"],
    )


@pytest.mark.parametrize("node", [UBUNTU, SIGNED])
def test_a_change_that_was_killed_before_its_proof_is_proved_by_the_next_run(node):
    facts = provisioned(*node)
    assert "install" not in plan(facts)["steps"]
    facts["files"][f"{RECORDS}/driver-trial.json"] = ""
    assert job(facts)["kernel"]["kernels"]


@pytest.mark.parametrize("builds_module", [False, True])
def test_a_node_does_not_boot_into_a_driver_that_was_never_proved(builds_module):
    facts = provisioned(*UBUNTU)
    assert why_not_reboot(survey(facts), builds_module) is None
    facts["files"][f"{RECORDS}/driver-trial.json"] = ""
    assert "Run site.yml" in why_not_reboot(survey(facts), builds_module)


@pytest.mark.parametrize(("node", "reloads"), [(DEBIAN, False), (UBUNTU, True)])
def test_systemd_is_reloaded_under_jobs_only_for_the_daemon_s_own_settings(node, reloads):
    facts = provisioned(*node)
    facts["files"] = {path: text for path, text in facts["files"].items() if path.endswith("nouveau.conf")}
    facts["gpus"][0]["persistence_mode"] = False
    work = plan(facts)
    assert (list(work["steps"]), work["details"]["reloads_systemd"]) == (["files", "persistence"], reloads)


def test_the_site_s_signing_key_stays_as_long_as_the_driver_that_needs_it():
    facts = provisioned(*DEBIAN)
    facts["files"][DKMS_SIGNING] = ""
    key_files = {DKMS_SIGNING, *SITE_KEY}
    kept = plan_removal(facts, False)
    assert not [path for path in key_files for removed in kept["files"] if path.startswith(removed)]
    assert SITE_KEY.key in str(kept["remains"])
    assert key_files <= set(plan_removal(facts, True)["files"])


@pytest.mark.parametrize("is_packaged", [True, False])
def test_the_running_kernel_of_a_packaged_driver_needs_its_module_on_disk_too(is_packaged):
    facts = provisioned(*UBUNTU) if is_packaged else on("ubuntu 24.04", working_facts(T4, packages={}))
    facts["platform"]["next_kernel_has_module"] = False
    assert (bool(why_not_reboot(survey(facts))), "install" in plan(facts)["steps"]) == (is_packaged, is_packaged)


def test_packages_that_were_upgraded_by_hand_are_proved_before_the_unload():
    facts = provisioned(*UBUNTU)
    facts["driver"].update(state="mismatch")
    assert list(plan(facts)["steps"])[:3] == ["install", "hold", "reload"]
    assert [needs["release"] for needs in job(facts)["kernel"]["kernels"]] == [facts["system"]["kernel"]]
