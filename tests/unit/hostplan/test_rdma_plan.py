"""What gpu_rdma plans on a host."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.node_plan import survey_node
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.removal_plan import plan_removal
from support.cases import bare_facts, intent, survey, working_facts
from support.rdma import add_card, set_up, with_cards

H100 = "2330"


def host(**setup):
    facts = with_cards(working_facts(H100))
    facts["rdma_setup"] |= setup
    return facts


def work(facts, **variables):
    return survey(facts, gpu_rdma="yes", **variables)["work"]["rdma"]


def test_nothing_is_planned_unasked():
    planned = survey(host())
    assert (planned["work"]["rdma"]["steps"], planned["rdma"]) == ({}, None)


def test_a_bare_host_gets_packages_modules_and_locked_memory_and_disturbs_no_pod():
    planned = work(host())
    assert list(planned["steps"]) == ["install", "files", "load", "memlock"]
    assert planned["details"]["load"] == ["ib_uverbs", "ib_umad", "rdma_ucm", "mlx5_ib", "ib_ipoib"]
    assert "opensm" not in planned["details"]["packages"]["others"]
    assert "LimitMEMLOCK=infinity" in planned["files"]["/etc/systemd/system/containerd.service.d/gpufleet-memlock.conf"]
    assert (planned["disrupts"], planned["needs_idle_gpus"]) == ([], False)


def test_under_a_toolkit_whose_pods_lose_their_cards_at_a_reload_the_node_must_be_idle():
    facts = host()
    facts["toolkit"]["version"] = "1.17.8"
    assert work(facts)["needs_idle_gpus"]


def test_a_host_that_is_set_up_has_no_work_and_uninstall_takes_its_files():
    facts = set_up(host())
    assert work(facts)["steps"] == {}
    assert set(work(host())["files"]) <= set(plan_removal(facts, False)["files"])


def test_ofed_is_kept_and_gets_peermem_also_after_the_driver_alone_is_reloaded():
    facts = host(has_ofed=True)
    assert ("install" in work(facts)["steps"], work(facts)["details"]["load"][-1]) == (False, "nvidia-peermem")
    set_up(facts)["driver"]["loaded_modules"].append("nvidia_peermem")
    facts["rdma_setup"]["modules"].remove("nvidia-peermem")
    facts["rdma"]["has_peer_memory"] = True
    assert work(facts)["steps"] == {}
    facts["driver"]["state"] = "mismatch"
    planned = survey_node("a", facts, intent(gpu_rdma=True), ["driver"], {}, adds_needed_parts=True)
    assert planned["work"]["rdma"]["details"]["load"] == ["nvidia-peermem"]


def test_a_subnet_manager_runs_only_where_asked_and_its_removal_needs_consent():
    planned = work(host(), gpu_rdma_subnet_manager=True)
    assert ("subnet-manager" in planned["steps"], planned["details"]["packages"]["others"][-1]) == (True, "opensm")
    facts = host()
    facts["own_packages"]["rdma"] = ["opensm"]
    assert "subnet manager" in plan_removal(facts, True)["disrupts"][0]


def test_ubuntu_gets_the_extra_modules_of_its_kernel():
    facts = host()
    facts["system"]["distribution"] = "ubuntu"
    (kernel,) = work(facts)["details"]["packages"]["kernel"]["kernels"]
    assert kernel["optional"] == [f"linux-modules-extra-{facts['system']['kernel']}"]


def test_the_plan_says_why_gpudirect_cannot_work():
    def warnings(facts, **variables):
        return " ".join(survey(facts, gpu_rdma=True, **variables)["rdma"]["warnings"])

    closed, old, geforce = host(), host(), with_cards(working_facts("2684", gpu={"name": "NVIDIA GeForce RTX 4090"}))
    closed["driver"]["modules"], old["system"]["kernel"] = "proprietary", "5.4.0-200-generic"
    assert warnings(host()) == ""
    assert "open kernel modules" in warnings(closed)
    assert "needs Linux 5.12" in warnings(old)
    assert "GeForce" in warnings(geforce)
    assert warnings(add_card(bare_facts(H100)), nvidia_driver_modules="open") == ""
    assert "open kernel modules" in warnings(add_card(bare_facts(H100)), nvidia_driver_modules="proprietary")


@pytest.mark.parametrize(
    ("other", "names"),
    [
        ({"device": "101d", "link_layer": "Ethernet"}, {}),
        ({"link_layer": "Ethernet"}, {"ifNames": ["ib0", "ib1"]}),
        ({"manages_nvswitch": True}, {"ifNames": ["ib0", "ib1"]}),
    ],
)
def test_pods_get_only_the_cards_that_serve_the_gpus(other, names):
    selectors = survey(add_card(host(), **other), gpu_rdma=True)["rdma"]["selectors"]
    assert selectors == {"vendors": ["15b3"], "deviceIDs": ["1021"], **names}


def test_soft_roce_is_added_now_and_at_every_boot():
    planned = work(working_facts(H100), gpu_rdma_soft_roce="eth0")
    assert " ".join(planned["details"]["soft_roce_command"]) == "rdma link add rxe0 type rxe netdev eth0"
    assert set(planned["details"]["links"].values()) < set(planned["files"])


@pytest.mark.parametrize(
    ("facts", "variables", "cause"),
    [
        (working_facts(H100), {}, "no InfiniBand or RoCE card"),
        (add_card(working_facts(H100), manages_nvswitch=True), {}, "no InfiniBand or RoCE card"),
        (host(is_exclusive=True), {}, "netns_mode=0"),
        (host(), {"gpu_rdma_soft_roce": "eth9"}, "no such interface"),
        (add_card(working_facts(H100), link_layer="Ethernet"), {"gpu_rdma_subnet_manager": True}, "needs no manager"),
    ],
)
def test_what_cannot_work_is_refused(facts, variables, cause):
    assert cause in survey(facts, gpu_rdma=True, **variables)["refusals"]["rdma"]


@pytest.mark.parametrize(
    "variables", [{"gpu_rdma_subnet_manager": True}, {"gpu_rdma": True, "gpu_rdma_soft_roce": "a b"}]
)
def test_bad_input_names_its_variable(variables):
    with pytest.raises(GpuError, match=list(variables)[-1]):
        intent(**variables)
