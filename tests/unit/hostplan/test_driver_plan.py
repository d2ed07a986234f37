"""The repositories and packages for each system, source, card generation and architecture, and the refusals."""

import pytest
from ansible.errors import AnsibleFilterError
from ansible_collections.gpufleet.cluster.plugins.filter.gpu import driver_choice
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.system_facts import digest
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.installed import TOOLKIT
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.repositories import Repository
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.driver_files import (
    DAEMON_DROP_IN,
    NEEDRESTART,
    OPTIONS,
    UNATTENDED,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.gpu_settings import UNIT
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.removal_plan import plan_removal
from support.cases import bare_facts, package, settings, survey, working_facts
from support.driver_cases import SIGNED, UBUNTU, job, on, plan, provisioned

M2090, K80, M60, P4, P4000, V100, MINER = "1091", "102d", "13f2", "1bb3", "1bb1", "1db4", "1e09"
T4, A100, L4, H100, GH200, B200, GB200 = "1eb8", "20b0", "27b8", "2330", "2342", "2901", "2941"
CUDA = "https://developer.download.nvidia.com/compute/cuda/repos"


def addresses(planned):
    resolved = (Repository(**fields).resolved(settings()) for fields in planned["repositories"])
    return [(address.url, address.key_url) for address in resolved]


def for_kernels(planned):
    kernel = planned["kernel"]
    return [*(name for needs in kernel["kernels"] for name in needs["required"]), *kernel["following"]]


@pytest.mark.parametrize(
    ("cards", "branch", "modules"),
    [
        *(([card], "470", "proprietary") for card in (K80, "0x1180")),
        *(([card], "580", "proprietary") for card in (M60, P4, V100, MINER, "10de:1DB4", "0x1DB410DE")),
        *(([card], "580", "open") for card in (T4, A100, L4, H100, GH200, B200, "3fff")),
        ([V100, P4000], "580", "proprietary"),
        ([V100, H100], "580", "proprietary"),
        ([K80, A100], "470", "proprietary"),
    ],
)
def test_driver_choice(cards, branch, modules):
    assert driver_choice(cards) == {"branch": branch, "modules": modules}


@pytest.mark.parametrize(
    ("cards", "cause"),
    [
        (
            [V100, B200],
            "1db4 needs branch 580 at most, with proprietary modules; 2901 needs branch 570 or later, with open",
        ),
        ([P4, GH200], "2342 needs branch 535 or later, with open modules"),
        ([K80, H100], "102d needs branch 470 at most"),
        ([K80, L4], "27b8 needs branch 525 or later"),
        ([M2090], "older than Kepler"),
        ([], "no card"),
        ([2330], "in quotes"),
        (["tesla"], "not the PCI device id"),
    ],
)
def test_driver_choice_refuses(cards, cause):
    with pytest.raises(AnsibleFilterError, match=cause):
        driver_choice(cards)


@pytest.mark.parametrize(
    ("system", "card", "variables", "version", "packages"),
    [
        ("debian 12", V100, {}, "535", "nvidia-kernel-dkms nvidia-smi libcuda1"),
        ("debian 12", K80, {}, "470", "nvidia-tesla-470-kernel-dkms nvidia-tesla-470-smi libnvidia-tesla-470-cuda1 libnvidia-tesla-470-cfg1"),
        ("debian 13 aarch64", GH200, {}, "550", "nvidia-open-kernel-dkms nvidia-smi libcuda1"),
        ("ubuntu 22.04", K80, {}, "470", "nvidia-headless-470-server nvidia-utils-470-server"),
        ("ubuntu 24.04", P4, {}, "580", "nvidia-headless-580-server nvidia-utils-580-server"),
        ("ubuntu 24.04 aarch64", GH200, {}, "580", "nvidia-headless-580-server-open nvidia-utils-580-server"),
        ("ubuntu 26.04", B200, {"branch": "R595"}, "595", "nvidia-headless-595-server-open nvidia-utils-595-server"),
        ("ubuntu 24.04", T4, {"source": "Signed"}, "580", "nvidia-headless-no-dkms-580-server-open nvidia-utils-580-server"),
    ],
)  # fmt: skip
def test_the_distributions_own_packages(system, card, variables, version, packages):
    planned = job(on(system, bare_facts(card)), **variables)
    assert (planned["version"], planned["versioned"], planned["repositories"]) == (version, packages.split(), [])
    assert ("non-free" if "debian" in system else "restricted") in planned["components"]


@pytest.mark.parametrize(
    ("system", "card", "variables", "key", "version", "packages"),
    [
        ("debian 12", B200, {}, "debian12/x86_64/3bf863cc.pub", "580", "nvidia-kernel-open-dkms nvidia-driver-cuda"),
        ("debian 12", V100, {"branch": 580}, "debian12/x86_64/3bf863cc.pub", "580", "nvidia-kernel-dkms nvidia-driver-cuda"),
        ("debian 13 aarch64", B200, {}, "debian13/sbsa/8793F200.pub", "595", "nvidia-kernel-open-dkms nvidia-driver-cuda"),
        ("ubuntu 22.04", V100, {"source": "nvidia"}, "ubuntu2204/x86_64/3bf863cc.pub", "580", "nvidia-dkms-580 libnvidia-compute-580 nvidia-utils-580 nvidia-compute-utils-580"),
        ("ubuntu 24.04 aarch64", H100, {"version": "620.70.06"}, "ubuntu2404/sbsa/3bf863cc.pub", "620.70.06", "nvidia-dkms-open libnvidia-compute nvidia-persistenced"),
        ("ubuntu 26.04", T4, {"source": "nvidia", "modules": "proprietary"}, "ubuntu2604/x86_64/60DF8A40.pub", "595", "nvidia-dkms libnvidia-compute nvidia-persistenced"),
        ("rhel 9.6", V100, {}, "rhel9/x86_64/D42D0685.pub", "580", "kmod-nvidia-latest-dkms nvidia-driver-cuda"),
        ("rocky 9.4 aarch64", GH200, {}, "rhel9/sbsa/D42D0685.pub", "580", "kmod-nvidia-open-dkms nvidia-driver-cuda"),
        ("almalinux 10.0", B200, {"branch": 595}, "rhel10/x86_64/CDF6BA43.pub", "595", "kmod-nvidia-open-dkms nvidia-driver-cuda"),
    ],
)  # fmt: skip
def test_nvidia_s_repository(system, card, variables, key, version, packages):
    planned = job(on(system, bare_facts(card)), **variables)
    assert (planned["version"], planned["versioned"]) == (version, packages.split())
    assert addresses(planned)[0] == (f"{CUDA}/{key.rpartition('/')[0]}", f"{CUDA}/{key}")
    assert planned["is_nvidia_driver"]


def test_dkms_comes_from_epel_and_nothing_else_does():
    planned = job(on("rocky 10.1 aarch64", bare_facts(T4)))
    epel = "https://dl.fedoraproject.org/pub/epel"
    assert addresses(planned)[1] == (f"{epel}/10/Everything/aarch64", f"{epel}/RPM-GPG-KEY-EPEL-10")
    assert planned["repositories"][1]["only"] == "dkms"


@pytest.mark.parametrize(
    ("system", "kernel", "following", "series", "packages"),
    [
        ("debian 12", "6.1.0-40-cloud-amd64", None, [], "linux-headers-6.1.0-40-cloud-amd64 linux-headers-cloud-amd64"),
        ("debian 13", "6.12.43+deb13-amd64", "6.12.48+deb13-amd64", [], "linux-headers-6.12.43+deb13-amd64 linux-headers-6.12.48+deb13-amd64 linux-headers-amd64"),
        ("ubuntu 24.04", "6.14.0-9-generic", None, ["6.14.0-9-generic", "generic-hwe-24.04"], "linux-headers-6.14.0-9-generic linux-headers-generic-hwe-24.04"),
        ("ubuntu 24.04", "6.8.0-1012-nvidia-64k", None, ["nvidia-64k"], "linux-headers-6.8.0-1012-nvidia-64k linux-headers-nvidia-64k"),
        ("ubuntu 24.04", "6.11.0-1016-oem", None, ["6.11.0-1016-oem", "oem-24.04b"], "linux-headers-6.11.0-1016-oem linux-headers-oem-24.04b"),
        ("ubuntu 24.04", "6.14.0-9-generic", None, ["virtual", "virtual-hwe-24.04"], "linux-headers-6.14.0-9-generic linux-headers-generic-hwe-24.04"),
        ("ubuntu 22.04", "6.8.0-1030-aws", None, ["aws-edge", "generic"], "linux-headers-6.8.0-1030-aws linux-headers-aws-edge"),
        ("rocky 9.6", "5.14.0-503.el9.x86_64", "5.14.0-570.el9.x86_64", [], "kernel-devel-5.14.0-503.el9.x86_64 kernel-devel-5.14.0-570.el9.x86_64 kernel-devel-matched-5.14.0-570.el9.x86_64"),
        ("rocky 9.6", "5.14.0-570.el9.x86_64", None, [], "kernel-devel-5.14.0-570.el9.x86_64 kernel-devel-matched-5.14.0-570.el9.x86_64"),
        ("rhel 9.6 aarch64", "5.14.0-570.el9.aarch64+64k", None, [], "kernel-64k-devel-5.14.0-570.el9.aarch64 kernel-64k-devel-matched-5.14.0-570.el9.aarch64"),
    ],
)  # fmt: skip
def test_headers_for_the_running_kernel_the_next_and_those_that_follow(system, kernel, following, series, packages):
    facts = on(system, bare_facts(T4))
    facts["system"].update(kernel=kernel, next_kernel=following or kernel, kernel_series=series)
    facts["platform"]["next_kernel_has_module"] = following is None
    assert for_kernels(job(facts)) == packages.split()


@pytest.mark.parametrize(
    ("system", "card", "fabric", "versioned", "others"),
    [
        ("ubuntu 24.04", H100, "nvswitch", ["nvidia-fabricmanager-580", "libnvidia-nscq-580"], []),
        ("debian 12", A100, "nvswitch", ["nvidia-fabricmanager", "libnvidia-nscq"], []),
        ("ubuntu 24.04", B200, "nvlink5", ["nvidia-fabricmanager", "libnvsdm"], ["nvlsm", "infiniband-diags"]),
        ("rocky 9.6 aarch64", B200, "nvlink5", ["nvidia-fabricmanager"], ["nvlsm", "infiniband-diags", "libibumad"]),
        ("rhel 10.0 aarch64", GB200, "imex", ["nvidia-imex"], []),
    ],
)
def test_a_switched_board_gets_its_packages_at_the_driver_s_version(system, card, fabric, versioned, others):
    work = plan(on(system, bare_facts(card), fabric))
    assert work["details"]["packages"]["versioned"][-len(versioned) :] == versioned
    assert set(others) <= set(work["details"]["packages"]["others"])
    assert ("fabric" in work["steps"], "ib_umad" in work["details"]["load"]) == (fabric != "imex", fabric == "nvlink5")
    assert "fabric" not in plan(on(system, bare_facts(card), fabric), fabric_manager="no")["steps"]


def test_secure_boot_takes_signed_modules_or_an_enrolled_key():
    signed = for_kernels(job(on("ubuntu 24.04", bare_facts(T4), secure_boot="on")))
    assert signed == [f"linux-modules-nvidia-580-server-open-{name}" for name in ("6.8.0-45-generic", "generic")]
    assert job(on("debian 12", bare_facts(T4), secure_boot="enrolled"))["version"] == "535"


def test_a_node_that_has_nvidia_s_repository_takes_its_driver_from_there():
    assert job(on("debian 12", bare_facts(T4), has_cuda_repository=True))["version"] == "580"


@pytest.mark.parametrize(
    ("system", "cards", "platform", "variables", "cause"),
    [
        ("opensuse-leap 15.6", [T4], {}, {}, "not opensuse-leap 15.6 on x86_64. Install it yourself"),
        ("ubuntu 20.04", [T4], {}, {}, "not ubuntu 20.04"),
        ("rocky 8.10", [T4], {}, {}, "not rocky 8.10"),
        ("debian 12 ppc64le", [V100], {}, {}, "not debian 12 on ppc64le"),
        ("debian 13", [K80], {}, {}, "No driver for debian 13 on x86_64 serves these cards: 102d needs branch 470"),
        ("rocky 9.6", [K80], {}, {}, "102d needs branch 470 at most"),
        ("ubuntu 24.04", [V100, B200], {}, {}, "2901 needs branch 570 or later"),
        ("ubuntu 24.04", [B200], {}, {"modules": "proprietary"}, "2901 needs branch 570 or later, with open modules"),
        ("ubuntu 24.04", [P4], {}, {"modules": "open"}, "1bb3 needs branch 580 at most, with proprietary modules"),
        ("ubuntu 24.04", [V100], {}, {"version": "595.91.07"}, "Choose from distribution: 580 proprietary, 470"),
        ("ubuntu 24.04", [T4], {}, {"branch": 535}, "lacks"),
        ("ubuntu 24.04", [T4], {}, {"branch": 620, "modules": "proprietary"}, "lacks"),
        ("debian 12", [T4], {}, {"source": "signed"}, "lacks"),
        ("debian 12", [B200], {}, {"source": "distribution"}, "Choose from nvidia: 580 open"),
        ("debian 12", [A100], {"fabric": "nvswitch"}, {"branch": 535}, "needs Fabric Manager"),
        ("debian 12", [T4], {"apt_faults": ["x.list names a key"]}, {}, "apt would fail on this node: x.list"),
        ("ubuntu 24.04", [T4], {"driver_owner": "NVIDIA's runfile"}, {}, "from NVIDIA's runfile, and does not work"),
        ("debian 12", [T4], {}, {"power_limit": {1: 200}}, "names GPU 1, and the node has GPUs 0 to 0"),
    ],
)  # fmt: skip
def test_refusals(system, cards, platform, variables, cause):
    assert cause in plan(on(system, bare_facts(*cards), **platform), **variables)


@pytest.mark.parametrize("owner", ["NVIDIA's runfile", "DGX OS", None])
def test_a_runfile_dgx_or_cloud_driver_is_left_alone(owner):
    dgx = {"nvidia-headless-580-server": package("580.95.05-0ubuntu1")} if owner else {}
    facts = on("ubuntu 24.04", working_facts(A100, packages=dgx), "nvswitch", driver_owner=owner)
    assert plan(facts)["steps"] == {}
    assert f"is from {owner or 'a source that'}" in plan(facts, branch=595)


def test_a_change_of_branch_is_one_transaction_that_keeps_what_was_left_open():
    facts = provisioned(*UBUNTU, "nvidia-headless-no-dkms-580-server-open", source="nvidia-graphics-drivers-580-server")
    assert plan(facts)["steps"] == {}
    work = plan(facts, branch=595)
    assert work["disrupts"] == ["change the driver in use to 595 (open)"]
    assert work["details"]["packages"]["remove"] == sorted(facts["packages"])
    assert "cannot be mixed" in plan(facts, source="nvidia")


def test_another_kernel_or_a_missing_fabric_manager_does_not_move_the_driver():
    facts = provisioned(*UBUNTU)
    facts["system"]["next_kernel"], facts["platform"]["next_kernel_has_module"] = "6.8.0-50-generic", False
    facts["fabric"]["kind"] = "nvswitch"
    work = plan(facts)
    assert (work["details"]["packages"]["version"], work["disrupts"]) == ("580.95.05", [])
    assert "linux-headers-6.8.0-50-generic" in for_kernels(work["details"]["packages"])


def test_a_signed_driver_changes_by_a_reboot_when_a_new_kernel_waits():
    facts = provisioned(*SIGNED, secure_boot="on")
    facts["system"]["next_kernel"], facts["platform"]["next_kernel_has_module"] = "6.8.0-60-generic", False
    work = plan(facts, version="580.126.20")
    assert work["disrupts"] == [
        "change the driver in use to 580.126.20 (open), by a reboot into the kernel 6.8.0-60-generic"
    ]
    assert [needs["release"] for needs in work["details"]["packages"]["kernel"]["kernels"]] == ["6.8.0-60-generic"]
    assert list(work["steps"]) == ["install", "hold", "reboot", "persistence"]


@pytest.mark.parametrize("holder", ["Xorg", "nv-hostengine"])
def test_a_mismatch_under_a_program_that_never_lets_go_is_fixed_by_a_reboot(holder):
    facts = on("ubuntu 24.04", working_facts(T4), resident_holders=[holder])
    facts["driver"]["state"] = "mismatch"
    work = plan(facts)
    assert ("reload" in work["steps"], work["needs_idle_gpus"]) == (False, True)
    assert work["disrupts"] == [work["steps"]["reboot"]]
    assert holder in work["steps"]["reboot"]
    facts["system"]["next_kernel"], facts["platform"]["next_kernel_has_module"] = "6.8.0-60-generic", False
    assert "6.8.0-60-generic, which would boot, has no NVIDIA module" in plan(facts)


@pytest.mark.parametrize(
    ("starts_desktop", "boot_vga", "is_refused"), [(True, True, True), (True, False, False), (False, True, False)]
)
def test_a_desktop_does_not_lose_its_screen(starts_desktop, boot_vga, is_refused):
    facts = on("ubuntu 22.04", bare_facts("2684"), starts_desktop=starts_desktop)
    facts["pci"][0].update(pci_class="0x030000", boot_vga=boot_vga, driver="nouveau")
    assert ("systemctl set-default multi-user.target" in plan(facts)) == is_refused


@pytest.mark.parametrize(
    ("card", "subsystem", "is_refused"),
    [(L4, "1733", True), (L4, "1737", True), ("2236", "14bf", True), (L4, "16ca", False), ("2236", "1482", False)],
)
def test_a_vgpu_guest_is_refused_unless_it_has_its_driver(card, subsystem, is_refused):
    bare, working = on("ubuntu 24.04", bare_facts(card)), on("ubuntu 24.04", working_facts(card))
    bare["pci"][0]["subsystem"] = working["pci"][0]["subsystem"] = subsystem
    assert ("is a vGPU" in plan(bare)) == is_refused
    assert plan(working)["steps"] == {}


def desktop_driver():
    packages = {
        name: package("580.142-0ubuntu0.24.04.1") for name in ("nvidia-driver-580-open", "nvidia-dkms-580-open")
    }
    facts = working_facts(T4, version="580.142", packages=packages, gpu={"persistence_mode": False})
    facts["driver"]["has_persistence_daemon"] = True
    return on("ubuntu 24.04", facts, has_cuda_repository=True)


def test_ubuntu_s_desktop_driver_is_not_taken_for_nvidia_s():
    facts = desktop_driver()
    facts["driver"].update(state="not-loaded", loaded_version=None)
    assert "a source that the collection does not manage" in plan(facts)


def test_adopting_another_set_of_packages_holds_them_and_installs_nothing():
    assert plan(desktop_driver())["steps"] == {}
    work = plan(desktop_driver(), adopt="yes")
    assert (list(work["steps"]), work["disrupts"]) == (["files", "hold", "persistence"], [])
    assert list(work["files"]) == [DAEMON_DROP_IN, UNATTENDED, NEEDRESTART]
    assert "from NVIDIA's runfile" in plan(
        on("debian 12", working_facts(T4), driver_owner="NVIDIA's runfile"), adopt=True
    )


@pytest.mark.parametrize(("own", "adopt"), [(True, False), (False, True)])
def test_a_driver_that_uninstall_left_or_that_is_adopted_becomes_like_its_neighbours(own, adopt):
    neighbour, facts = provisioned(*UBUNTU), provisioned(*UBUNTU)
    facts["files"] = {}
    for installed in facts["packages"].values():
        installed["held"] = False
    assert plan(facts)["steps"] == {}
    facts["own_packages"]["driver"] = list(facts["packages"]) if own else []
    work = plan(facts, adopt=adopt)
    assert (list(work["steps"]), work["disrupts"]) == (["files", "install", "hold"], [])
    assert work["files"].keys() == neighbour["files"].keys()
    assert work["details"]["packages"]["version"] == "580.95.05"
    assert ("packages" in plan_removal(facts, remove_packages=True)["steps"]) == own


def test_a_toolkit_that_uninstall_left_gets_its_repository_and_holds_back():
    facts = working_facts(T4, packages={name: package("1.19.1-1") for name in TOOLKIT})
    assert "hold" not in survey(facts)["work"]["toolkit"]["steps"]
    facts["own_packages"]["toolkit"] = list(TOOLKIT)
    work = survey(facts)["work"]["toolkit"]
    assert ("hold" in work["steps"], work["details"]["packages"]["version"]) == (True, "1.19.1")


def test_ubuntu_s_persistence_daemon_keeps_its_account():
    assert "--user nvidia-persistenced" in plan(on("ubuntu 24.04", bare_facts(T4)))["files"][DAEMON_DROP_IN]


def test_nvidia_s_dkms_gets_the_compiler_of_22_04_s_newer_kernels():
    assert job(on("ubuntu 22.04", bare_facts(T4)), source="nvidia")["others"] == ["gcc-12"]


def test_module_options_need_a_reload_until_the_module_has_them():
    facts, options = provisioned(*UBUNTU), {"NVreg_EnableGpuFirmware": False, "NVreg_Mask": "0x10"}
    text = plan(facts, module_options=options)["files"][OPTIONS]
    assert text.endswith('options nvidia NVreg_EnableGpuFirmware="0" NVreg_Mask="0x10"\n')
    facts["files"][OPTIONS] = digest(text)
    facts["platform"]["module_options"] = {"NVreg_EnableGpuFirmware": "18", "NVreg_Mask": "16"}
    assert plan(facts, module_options=options)["disrupts"] == ["reload the driver, for its module options"]
    facts["platform"]["module_options"]["NVreg_EnableGpuFirmware"] = "0"
    assert plan(facts, module_options=options)["steps"] == {}
    assert plan(facts)["disrupts"]


def test_only_settings_that_differ_are_set_and_all_are_kept_for_boot():
    facts = working_facts(T4, T4, gpu={"compute_mode": "Default", "power": {"limit": 70, "min": 60, "max": 70}})
    planned = plan(facts, compute_mode={"1": "Exclusive_Process"}, power_limit="70 W")["details"]["settings"]
    assert planned["commands"] == [["nvidia-smi", "-i", "GPU-1", "--compute-mode=EXCLUSIVE_PROCESS"]]
    assert planned["files"][UNIT].count("--power-limit=70") == 2
    assert "takes 60 to 70 W" in plan(facts, power_limit=300)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"nvidia_driver_version": 580.10}, "nvidia_driver_version must be text, and YAML read it as float. Put it in quotes"),
        ({"gpu_proxy": "http://user:hunter2@proxy"}, "gpu_proxy holds a password"),
        ({"nvidia_driver_version": 580}, "or set nvidia_driver_branch"),
        ({"nvidia_driver_version": "580.105.08", "nvidia_driver_branch": 595}, "Keep one"),
        ({"nvidia_driver_module_options": {"NVreg_A": "1\ninstall nvidia x"}}, "no spaces or quotes"),
        ({"nvidia_driver_compute_mode": "exclusive-process", "gpu_replicas": 4}, "at most one of a GPU's gpu_replicas"),
        ({"nvidia_driver_compute_mode": "default", "gpu_replicas": 4, "gpu_sharing": "mps"}, "MPS sets the compute mode"),
    ],
)  # fmt: skip
def test_bad_input(variables, cause):
    with pytest.raises(GpuError, match=cause):
        survey(bare_facts(T4), **variables)
