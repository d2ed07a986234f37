"""From a burn-in's readings to passed, failed or not measured."""

import copy
import json

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._nvidia.dcgm import dcgm_packages
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.burn_in.judging import judge_trials
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.burn_in.trial import memory_share, route_of
from support.burn_in import readings_for
from support.workloads import node, pod, spec

from benchmarks.hosts import KINDS, survey_of


def idle_survey():
    survey = survey_of(next(number for number, kind in enumerate(KINDS) if "L40S" in kind.name))
    for gpu in survey["facts"]["gpus"]:
        gpu["processes"] = []
    return survey


FACTS = idle_survey()["facts"]


def trial(after=FACTS, facts=FACTS, **readings):
    return {"skip": None, "before": facts, "readings": readings_for(facts, **readings), "after": after}


def judged(one, level=None, **others):
    """The outcomes of the host and of its two cards, and its findings."""
    burn_in, findings = judge_trials({"host": one, **others}, level)["host"]
    outcomes = [burn_in["outcome"], *(card["outcome"] for card in burn_in["cards"])]
    return outcomes, {finding.id.removeprefix("burn-in."): finding.message for finding in findings}


PASSED, FIRST_FAILED = ["passed"] * 3, ["failed", "failed", "passed"]


def test_healthy_cards_pass_with_some_spread():
    assert judged(trial(on_card=200.0, to_card=8.0)) == (PASSED, {})


@pytest.mark.parametrize(
    ("readings", "finding", "words"),
    [
        ({"wrong_words": 1, "first_wrong": "at byte 0x40"}, "memory", "GPU 0 gave back a wrong word"),
        ({"on_card": 170.0}, "slow", "at 170 GB/s, and the median of its kind is 240"),
        ({"to_card": 6.0}, "slow", "GPU 0 is slow: it copies from the host at 6 GB/s"),
        ({"garbled_peers": [1]}, "peer-copy", "GPU 0 copied to GPU 1"),
        ({"stop": {"kind": "hung", "message": "no progress"}}, "hung", "the test of GPU 0 hung"),
        ({"stop": {"kind": "error", "message": "returns 214"}}, "cuda-error", "returns 214"),
    ],
)
def test_a_fault_fails_its_own_card_only(readings, finding, words):
    outcomes, findings = judged(trial(**readings))
    assert (outcomes, list(findings)) == (FIRST_FAILED, [finding])
    assert words in findings[finding]


def test_a_card_with_no_peer_is_held_to_its_rating():
    alone = {**FACTS, "gpus": FACTS["gpus"][:1]}
    assert judged(trial(alone, alone, on_card=170.0))[0] == ["passed"] * 2
    assert "rated for 320" in judged(trial(alone, alone, on_card=120.0))[1]["slow"]


def test_peers_are_found_across_hosts_but_not_across_kinds_of_server():
    slow = trial()
    for reading in slow["readings"]["devices"]:
        reading["figures"]["to_card"] = 6.0
    assert judged(slow, second=trial())[0] == ["failed"] * 3
    assert judged(slow, second=trial(facts={**FACTS, "machine": "a newer server"}))[0] == PASSED


def test_only_what_is_new_in_a_card_s_health_fails_it():
    def with_faults(xids=1, ecc=0, slowdowns=()):
        facts = copy.deepcopy(FACTS)
        gpu = facts["gpus"][0]
        facts["kernel_log"]["xids"] = [{"bus_id": gpu["bus_id"], "code": 63, "count": xids}]
        gpu["health"]["uncorrectable_ecc"]["volatile"], gpu["health"]["slowdowns"] = ecc, list(slowdowns)
        return facts

    assert judged(trial(with_faults(), with_faults())) == (PASSED, {})
    lost = {**FACTS, "gpus": [{**FACTS["gpus"][1], "index": 0}]}
    for after in (with_faults(xids=2), with_faults(ecc=1), with_faults(slowdowns=["hw_thermal_slowdown"]), lost):
        assert judged(trial(after, with_faults()))[0] == FIRST_FAILED


@pytest.mark.parametrize(
    ("one", "level"),
    [
        (trial(after=None), None),
        (trial(stop={"kind": "unavailable", "message": "returns 100"}), None),
        (trial(stop={"kind": "in-use", "message": "returns 46"}), None),
        (trial(tested_mib=0), None),
        (trial() | {"readings": {"devices": [], "dcgm": None}}, None),
        (trial(), 3),
    ],
    ids=["health unread", "no CUDA", "held", "no memory", "no card listed", "no dcgmi"],
)
def test_what_was_not_measured_has_not_passed(one, level):
    assert judged(one, level)[0][0] == "not-measured"


def dcgm(version, first, second="Pass", status=0, warning=None, software="Pass"):
    """As dcgmi/Diag.cpp writes it, in DCGM 3.3 and 4."""
    results = [
        {"status": result, **({"gpu_id": str(index)} if version == 3 else {"entity_group": "GPU", "entity_id": index})}
        for index, result in enumerate((first, second))
    ]
    deployment = {"status": software}
    if software == "Fail":
        key = "warnings" if version == 3 else "warning"
        deployment["warnings"] = [{key: "Persistence mode is off.", "error_id": 29, "error_severity": 5}]
    if warning:
        results[0]["warnings"] = [{"warning": warning, "error_id": 44, "error_severity": 2}]
    categories = [
        {"category": "Deployment", "tests": [{"name": "software", "results": [deployment]}]},
        {"category": "Hardware", "tests": [{"name": "memory", "results": results}]},
    ]
    root = "DCGM GPU Diagnostic" if version == 3 else "DCGM Diagnostic"
    return {"level": 2, "status": status, "output": "A banner\n" + json.dumps({root: {"test_categories": categories}})}


@pytest.mark.parametrize("version", [3, 4])
def test_dcgmi_is_read_card_by_card(version):
    assert judged(trial(dcgm=dcgm(version, "Pass"))) == (PASSED, {})
    outcomes, findings = judged(trial(dcgm=dcgm(version, "Fail", status=205, warning="A memory mismatch.")))
    assert (outcomes, findings) == (FIRST_FAILED, {"dcgm": "GPU 0 failed dcgmi's test memory: A memory mismatch"})
    outcomes, findings = judged(trial(dcgm=dcgm(version, "Skip", "Skip")))
    assert (outcomes, "skipped every test" in findings["not-measured"]) == (["not-measured"] * 3, True)
    outcomes, findings = judged(trial(dcgm=dcgm(version, "Pass", status=226, software="Fail")))
    assert (outcomes, "Persistence mode is off" in findings["dcgm-setup"]) == (PASSED, True)


@pytest.mark.parametrize(
    ("status", "output", "outcome"),
    [
        (235, "Error: unable to establish a connection to the specified host", "not-measured"),
        (217, '{"DCGM Diagnostic": {"runtime_error": "A diagnostic is already running"}}', "not-measured"),
        (0, '{"DCGM Diagnostic": {"test_categories": [1]}}', "not-measured"),
        (203, dcgm(4, "Pass")["output"], "not-measured"),
        (None, "", "failed"),
    ],
)
def test_a_dcgmi_that_gives_no_whole_report_passes_nothing(status, output, outcome):
    assert judged(trial(dcgm={"level": 2, "status": status, "output": output}))[0][0] == outcome


OURS = node(labels={"gpufleet.cluster/release": "plugin"})
JOB = pod(spec(), namespace="ml")


@pytest.mark.parametrize(
    ("its_node", "pods", "consent", "process", "way"),
    [
        (OURS, [], True, None, "now"),
        (OURS, [JOB], False, None, "skip"),
        (OURS, [JOB], True, None, "roll"),
        (node(), [JOB], True, None, "skip"),  # another's plugin, which the roll cannot stop
        (OURS, [], True, {"pid": 7, "name": "train", "pod_uid": None}, "skip"),
        (None, [], True, None, "skip"),  # it runs the kubelet of another cluster
    ],
)
def test_a_busy_node_is_tested_only_through_the_roll(its_node, pods, consent, process, way):
    survey = idle_survey() | {"allow_disruption": consent}
    survey["facts"]["gpus"][1]["processes"] = [process] if process else []
    assert route_of(survey, its_node, pods)["way"] == way


def test_a_card_that_shares_the_machine_s_memory_leaves_most_of_it_alone():
    assert memory_share({"gpus": [{"memory_mib": None}]}) < 0.5 < memory_share(FACTS)


def test_a_slow_copy_from_the_host_only_warns_where_the_card_s_socket_is_unknown():
    slow = trial(to_card=4.0, is_near=False)
    burn_in, (finding,) = judge_trials({"host": slow}, None)["host"]
    assert (burn_in["outcome"], finding.id, finding.severity) == ("passed", "burn-in.slow", "warning")
    assert judged(trial(on_card=90.0, is_near=False))[0] == FIRST_FAILED


@pytest.mark.parametrize(("rate", "outcome"), [(52.0, "passed"), (26.0, "failed")])
def test_a_lone_card_is_held_to_its_pcie_link(rate, outcome):
    alone = {**FACTS, "gpus": FACTS["gpus"][:1]}
    assert judged(trial(alone, alone, to_card=rate, from_card=rate, link=63.0))[0] == [outcome] * 2


@pytest.mark.parametrize(
    ("pci_device", "fabric", "rate", "outcome"),
    [
        ("2324", "nvswitch", 370.0, "passed"),
        ("2324", "nvswitch", 200.0, "failed"),
        ("2941", "imex", 200.0, "failed"),
        ("2330", None, 125.0, "passed"),  # four on a board with no switch: each peer has a third of the links
        ("2330", None, 45.0, "failed"),
        ("2331", None, 45.0, "passed"),  # a PCIe card, whose bridge may lead to a card that is not tested
    ],
)
def test_a_board_whose_links_are_all_slow_is_held_to_their_rate(pci_device, fabric, rate, outcome):
    links = {"up": [{"link": link, "gb_per_second": 26.562} for link in range(18)], "down": []}
    gpus = [{**FACTS["gpus"][0], "index": index, "pci_device": pci_device, "nvlinks": links} for index in range(4)]
    board = {**FACTS, "gpus": gpus, "fabric": {"kind": fabric}}
    tried = trial(board, board)
    for reading in tried["readings"]["devices"]:
        reading["figures"]["to_peer"] = rate
    assert judged(tried)[0][0] == outcome


@pytest.mark.parametrize(
    ("capabilities", "builds"), [(["8.9"], ["13"]), (["7.0"], ["12"]), (["6.0", "7.5"], ["12", "13"])]
)
def test_dcgm_tests_cards_before_turing_with_cuda_12(capabilities, builds):
    facts = {"cuda_version": "13.0", "gpus": [{"compute_capability": capability} for capability in capabilities]}
    assert dcgm_packages(facts) == [f"datacenter-gpu-manager-4-cuda{build}" for build in builds]
