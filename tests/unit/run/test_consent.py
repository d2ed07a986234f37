"""Consent, by kind of work, by gpu_drain and by what runs on the node. The table is written by hand from the manual."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.node_marks import wanted_marks
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.node_plan import survey_node
from support.api import Api
from support.cases import intent, package, settings, working_facts
from support.records import add_toolkit
from support.runs import plan_of

OPEN = {"gpu_isolation": False, "nvidia_container_toolkit_default_runtime": False}
GPU = {"resources": {"limits": {"nvidia.com/gpu": "1"}}}
DAEMON = {"ownerReferences": [{"kind": "DaemonSet", "controller": True}]}
# Each is a pod's metadata, its spec and its container, and a process on the card.
USERS = {
    "nothing": None,
    "web pod": ({}, {}, {}, None),
    "GPU pod": ({}, {}, GPU, None),
    "claim": ({}, {"resourceClaims": [{"name": "gpu"}]}, {}, None),
    "RuntimeClass": ({}, {"runtimeClassName": "nvidia"}, {}, None),
    "other resource": ({}, {}, {"resources": {"limits": {"aliyun.com/gpu-mem": "4"}}}, None),
    "unasked card": ({}, {}, {}, {"pid": 7, "name": "python", "pod_uid": "uid"}),
    "host process": (None, {}, {}, {"pid": 7, "name": "python", "pod_uid": None}),
    "GPU daemon": (DAEMON, {}, GPU, None),
    "MPS daemon": (DAEMON, {"runtimeClassName": "nvidia"}, {}, {"pid": 7, "name": "nvidia-cuda-mps", "pod_uid": "uid"}),
}
JOBS = ("GPU pod", "claim", "RuntimeClass", "other resource", "unasked card")
# The goal, its variables, and the host's.
WORK = {
    "sharing": ("site", {}, {"gpu_replicas": 2}),
    "isolation": ("site", {}, {"gpu_isolation": True}),
    "old toolkit": ("site", {}, {"nvidia_container_toolkit_version": "1.20.1"}),
    "driver reload": ("site", {}, {}),
    "reboot": ("maintain", {"gpu_maintenance": "reboot"}, {}),
    "out": ("maintain", {"gpu_maintenance": "out"}, {}),
    "uninstall": ("uninstall", {}, {}),
}


def expected(work, drain, user):
    """The plan goes on freely, needs consent, or leaves the node for a later run."""
    if work == "sharing":
        return "free"
    if drain == "idle-only" and user in (*JOBS, "host process"):
        return "left"
    if work in ("driver reload", "reboot") or user == "GPU daemon":
        return "consent"
    if user == "web pod":
        return "consent" if work == "out" else "free"
    return "consent" if user in JOBS and drain == "evict" else "free"


class Cluster(Api):
    def _send(self, method, target, body):
        if "/namespaces/nvidia-device-plugin?" in target:
            return 404, "{}"
        if "/poddisruptionbudgets" in target:
            return 200, '{"metadata": {}, "items": []}'
        return super()._send(method, target, body)


def plan_for(work, drain, user, has_consent=False, is_preview=False):
    goal, variables, of_host = WORK[work]
    facts, cluster = working_facts("1eb8"), Cluster()
    add_toolkit(facts)
    settled = survey_node("node1", facts, intent(**OPEN), ["plugin"], {})
    metadata = {"name": "node1", "uid": "node", **wanted_marks(settled, "nvdp")}
    metadata["labels"] = {key: value for key, value in metadata["labels"].items() if value}
    cluster.add("nodes", {"metadata": metadata, "spec": {}, "status": {"allocatable": {"nvidia.com/gpu": "1"}}})
    if USERS[user]:
        pod, spec, container, process = USERS[user]
        facts["gpus"][0]["processes"] = [process] if process else []
        if pod is not None:
            spec = {"nodeName": "node1", "containers": [{"name": "main", **container}], **spec}
            cluster.add("pods", {"metadata": {"name": "pod", "namespace": "team", "uid": "uid", **pod}, "spec": spec})
    if work == "old toolkit":
        facts["packages"]["nvidia-container-toolkit"] = package("1.17.8-1", "nvidia-container-toolkit")
    host = intent(**OPEN | of_host, gpu_drain=drain, gpu_allow_disruption=has_consent)
    survey = survey_node("node1", facts, host, ["toolkit", "plugin"] if goal == "site" else [], {})
    if work == "driver reload":
        survey |= {"steps": ["reload the driver"], "disrupts": ["reload the driver"]}
    return plan_of(goal, [survey], settings(**variables), cluster, tags=["toolkit"])


@pytest.mark.parametrize("drain", ["evict", "wait", "idle-only"])
@pytest.mark.parametrize("work", WORK)
def test_what_needs_consent(work, drain):
    def outcome(plan):
        return "left" if plan.held else "consent" if plan.unconsented else "free" if plan.turns else "nothing"

    assert {user: outcome(plan_for(work, drain, user)) for user in USERS} == {
        user: expected(work, drain, user) for user in USERS
    }


@pytest.mark.parametrize("has_consent", [True, False])
@pytest.mark.parametrize("work", WORK)
def test_a_turn_has_its_own_host_s_consent_and_evicts_no_more_than_its_work_needs(work, has_consent):
    plan = plan_for(work, "evict", "GPU pod", has_consent)
    evicts = {"sharing": "no pod", "reboot": "all pods", "out": "all pods"}.get(work, "GPU pods")
    turn = plan.turns["node1"]
    assert (turn.has_consent, turn.evicts, turn.rolls) == (has_consent, evicts, work != "sharing")
    assert not (has_consent and plan.unconsented)


@pytest.mark.parametrize(
    ("work", "steps"),
    [
        ("sharing", []),
        ("isolation", ["cordon", "free", "parts", "read", "resume", "validate", "uncordon"]),
        ("old toolkit", ["locks", "cordon", "free", "parts", "read", "resume", "validate", "uncordon"]),
        ("reboot", ["cordon", "free", "reboot", "read", "resume", "validate", "uncordon"]),
        ("out", ["cordon", "free", "keep"]),
        ("uninstall", ["cordon", "free", "leave"]),
    ],
)
def test_the_order_of_a_turn(work, steps):
    assert [step.id for step in plan_for(work, "evict", "nothing").turns["node1"].steps if step.id] == steps
