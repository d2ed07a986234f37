"""From a node's findings and its fence to the next remedy."""

import json
from datetime import UTC, datetime

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts import kernel_log
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._repair.decision import decide
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._repair.sickness import LEAST_REMEDY
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.checks.host import host_findings
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.finding import Finding
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.registry.sections import ENTRIES
from support.cases import settings, survey, working_facts
from support.records import add_toolkit

NOW = datetime(2027, 1, 10, tzinfo=UTC)
UNHEALTHY = Finding("health.unhealthy", "the plugin marked 1 unhealthy")
SECOND_CARD = "0000:01:00.0"


def facts_with(xid=None, **health):
    facts = working_facts("20b0", "20b0", gpu={"serial": "1320000012345"})
    add_toolkit(facts)
    facts["gpus"][1]["health"] |= health
    if xid:
        facts["kernel_log"]["xids"] = [{"bus_id": SECOND_CARD, "code": xid, "count": 3}]
    return facts


def ecc():
    return facts_with(48, uncorrectable_ecc={"volatile": 2, "aggregate": 5})


def node_with(fence=None, spec=None, labels=None, **annotations):
    if fence:
        annotations["gpufleet.cluster/fence"] = json.dumps({"format": 1, **fence})
    labels = {"gpufleet.cluster/release": "nvdp"} if labels is None else labels
    return {"metadata": {"name": "node1", "labels": labels, "annotations": annotations}, "spec": spec or {}}


def decided(facts, node=None, *of_cluster, consent=True, count=None, **variables):
    findings = [*host_findings(facts, count), *of_cluster]
    surveyed = survey(facts, gpu_allow_disruption=consent)
    return decide(surveyed, node or node_with(), findings, settings(**variables), NOW)


def after(decision):
    return node_with(decision.fence | {"tried": [*decision.fence["tried"], decision.remedy]})


def test_every_finding_with_a_remedy_exists():
    assert LEAST_REMEDY.keys() <= ENTRIES.keys()


@pytest.mark.parametrize(
    ("facts", "of_cluster", "remedies"),
    [
        (facts_with(), [UNHEALTHY], ["restart", "reset", "reboot"]),
        (ecc(), [], ["reset", "reboot"]),
        (facts_with(119), [], ["reset", "reboot"]),
        (facts_with(151), [], ["reboot"]),
        (facts_with(recovery_action="Node Reboot"), [], ["reboot"]),
        (facts_with(memory_failures=["a row remap failed"]), [], []),
    ],
)
def test_the_least_remedy_comes_first_and_a_fault_that_outlasts_all_stays_fenced(facts, of_cluster, remedies):
    tried, decision = [], decided(facts, None, *of_cluster)
    while decision.remedy:
        tried.append(decision.remedy)
        decision = decided(facts, after(decision), *of_cluster)
    assert (tried, decision.remedy, bool(decision.fence["given_up"])) == (remedies, None, True)
    assert decided(facts_with(), node_with(decision.fence)).fence == decision.fence


def test_only_the_sick_card_is_reset_and_its_evidence_is_kept():
    decision = decided(ecc())
    assert decision.cards == [SECOND_CARD]
    assert decision.fence["evidence"] == [
        f"GPU 1 (A card), serial 1320000012345, GPU-1, bus id {SECOND_CARD}, "
        "uncorrectable ECC errors 2 since its reset and 5 in all, Xid 48 x3"
    ]
    assert decided(facts_with(), after(decision)).fence is None


def test_a_card_that_needs_replacing_is_not_hidden_by_a_lesser_fault_before_it():
    facts = facts_with(memory_failures=["a row remap failed"])
    facts["gpus"][0]["health"]["pending_repairs"] = ["a row remap"]
    assert (decided(facts).remedy, "GPU 1" in decided(facts).fence["reason"]) == (None, True)


@pytest.mark.parametrize(
    ("facts", "count"),
    [(facts_with(), None), (facts_with(31), None), (facts_with(slowdowns=["hw_slowdown"]), None), (facts_with(), 1)],
    ids=["healthy", "a job's Xid", "a warning", "a card too many"],
)
def test_what_is_no_sick_card_is_not_fenced(facts, count):
    assert decided(facts, count=count).fence is None


@pytest.mark.parametrize(("day", "remedy"), [("2027-01-08", None), ("2027-01-01", "reset")])
def test_a_fault_that_comes_back_within_the_week_is_not_repaired_again(day, remedy):
    cures = json.dumps({"format": 1, "faults": {decided(ecc()).fence["fault"]: f"{day}T00:00:00+00:00"}})
    node = node_with(**{"gpufleet.cluster/cures": cures})
    assert decided(ecc(), node).remedy == remedy
    assert decided(facts_with(119), node).remedy == "reset"


@pytest.mark.parametrize(
    ("node", "consent", "note"),
    [
        (node_with(), False, "needs gpu_allow_disruption"),
        (node_with(spec={"unschedulable": True}), True, "someone else has cordoned it"),
        (node_with(labels={}), True, "does not run its plugin"),
    ],
)
def test_a_node_that_may_not_be_repaired_is_still_fenced(node, consent, note):
    decision = decided(ecc(), node, consent=consent)
    assert (bool(decision.fence), decision.remedy, note in decision.note) == (True, None, True)


def test_no_reset_loses_mig_instances_that_nothing_brings_back():
    facts = ecc()
    facts["gpus"][1]["mig_devices"] = [{"profile": "1g.5gb"}]
    assert "would lose the MIG instances of GPU 1" in decided(facts).note


ROLL = {"format": 1, "cordoned": True, "reason": "a driver change"}


@pytest.mark.parametrize(
    ("node", "holder"),
    [
        (node_with(quarantineHealthEvent="[{}]"), "NVSentinel"),
        (node_with(**{"weave.works/kured-reboot-in-progress": "2027-01-10"}), "kured"),
        (node_with(spec={"taints": [{"key": "remediation.medik8s.io/self-node-remediation"}]}), "Medik8s"),
        (node_with(labels={"nvidia.com/gpu-driver-upgrade-state": "drain-required"}), "the GPU Operator"),
        (node_with(**{"gpufleet.cluster/roll": json.dumps(ROLL)}), "the roll"),
        (node_with(**{"gpufleet.cluster/roll": json.dumps(ROLL | {"maintenance": "a swap"})}), "maintain.yml"),
    ],
)
def test_a_node_that_another_holds_is_not_touched(node, holder):
    decision = decided(ecc(), node)
    assert (decision.fence, decision.remedy, holder in decision.note) == (None, None, True)


def test_a_fence_stays_while_validation_fails_or_a_burn_in_is_due():
    node = after(decided(ecc()))
    assert decided(facts_with(), node, Finding("gfd.labels-missing", "no labels")).fence
    due = decided(facts_with(), node, gpu_repair_burn_in=True)
    assert due.remedy == "burn-in"
    assert decided(facts_with(), after(due), gpu_repair_burn_in=True).fence is None


def test_a_fence_of_a_later_format_is_refused():
    with pytest.raises(GpuError, match=r"cannot read the annotation gpufleet\.cluster/fence"):
        decided(ecc(), node_with({"format": 2}))


def test_a_reset_clears_only_the_xids_that_its_card_had_by_then(tmp_path, monkeypatch):
    loaded, lines = "NVRM: loading NVIDIA UNIX", []
    monkeypatch.setattr(kernel_log, "RESETS", str(tmp_path / "resets.json"))
    monkeypatch.setattr(kernel_log, "_read_text", lambda _seconds: "\n".join(lines))

    def counts(*logged):
        lines.extend(line if line == loaded else f"NVRM: Xid (PCI:0000:{line}:00): 119, pid=1" for line in logged)
        return {
            xid["bus_id"][5:7]: xid["count"] for xid in kernel_log.kernel_log_of(kernel_log.read_kernel_text(1))["xids"]
        }

    assert counts(loaded, "01", "01", "02") == {"01": 2, "02": 1}
    kernel_log.note_reset(SECOND_CARD, 1)
    assert counts() == {"02": 1}
    assert counts("01") == {"01": 1, "02": 1}
    assert counts(loaded, "01", "01") == {"01": 2}


def test_the_vendor_s_line_has_the_xids_from_before_a_reset_and_a_reboot():
    facts = facts_with(memory_failures=["a row remap failed"])
    line = f"NVRM: Xid (PCI:{SECOND_CARD[:-2]}): {{}}, pid=1\n"
    cleared = [{"bus_id": SECOND_CARD, "code": 48, "count": 1}]
    text = kernel_log.KernelText(line.format(48), line.format(79) + line.format(48), cleared)
    facts["kernel_log"] = kernel_log.kernel_log_of(text)
    faults = {
        f"health.xid {SECOND_CARD} xid-119": "2027-01-02T00:00:00Z",
        "health.xid 0000:00:00.0 xid-62": "2027-01-02T00:00:00Z",
    }
    node = node_with(**{"gpufleet.cluster/cures": json.dumps({"format": 1, "faults": faults})})
    (evidence,) = decided(facts, node).fence["evidence"]
    assert evidence.endswith(
        "in all, Xid 48 x1 before its last reset or boot, Xid 79 x1 before its last reset or boot, "
        "health.xid with Xid 119 repaired on 2027-01-02"
    )
    assert decided(facts_with(memory_failures=["a row remap failed"])).fence["evidence"][0].endswith("no Xid")
