"""What a plan and a turn must know of the GPU Operator, of DRA and of Helm."""

import json

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.gpu_operator.mig_manager import partition
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.helm.client import _objects
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s.resource_slices import pools_of
from support.rehearsal import CHANGE, CONSENT, GPU, REBOOT, Rehearsal

from benchmarks.hosts import KINDS, survey_of

DEPLOY, LAYOUT = "nvidia.com/gpu.deploy.", "nvidia.com/mig.config"
POLICY = {
    "driver": {"enabled": False},
    "toolkit": {"enabled": False},
    "cdi": {"enabled": False},
    "mig": {"strategy": "mixed"},
    "migManager": {"config": {"name": "layouts", "default": "all-disabled"}},
}
OF_OPERATOR = [{"apiVersion": "nvidia.com/v1", "kind": "ClusterPolicy", "name": "p", "uid": "p", "controller": True}]
CORDON = {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}


def operated(monkeypatch, *names, **policy):
    fleet = Rehearsal(monkeypatch, *names)
    fleet.cluster.policy = {"metadata": {}, "spec": POLICY | policy, "status": {"namespace": "gpu-operator"}}
    for name in names:
        fleet.variables[name] = {"gpu_stack": "operator"}
        fleet.patch(name, metadata={"labels": {"gpufleet.cluster/stack": "operator"}})
    return fleet


def give_instances(fleet, name):
    facts = survey_of(next(number for number, kind in enumerate(KINDS) if "A100" in kind.name))["facts"]
    fleet.facts[name] = facts | {"system": fleet.facts[name]["system"]}
    fleet.patch(name, metadata={"labels": {LAYOUT: "all-disabled", "nvidia.com/mig.capable": "true"}})


def refusal(run):
    return " ".join(run.verdict["failures"].values()) if run.verdict else ""


@pytest.mark.parametrize("variables", [{}, {"gpu_mig": "all-3g.20gb", **CONSENT}, None])
def test_all_disabled_is_not_written_while_it_would_erase_any_node_s_instances(monkeypatch, variables):
    fleet = operated(monkeypatch, "a", "b")
    give_instances(fleet, "b")
    fleet.variables["b"] |= variables or {}
    hosts = ["a"] if variables is None else None
    assert "erase" in refusal(fleet.plan("site", hosts=hosts, tags=["plugin"]))
    fleet.cluster.policy["spec"]["migManager"] = {"enabled": False}
    assert refusal(fleet.plan("site", hosts=hosts, tags=["plugin"])) == ""


def test_all_disabled_is_written_for_nodes_that_have_no_instances(monkeypatch):
    fleet = operated(monkeypatch, "a")
    fleet.patch("a", metadata={"labels": {LAYOUT: "all-disabled"}})
    assert refusal(fleet.plan("site", tags=["plugin"])) == ""
    assert "write all-disabled" in " ".join(fleet.context.said)


def test_no_file_of_layouts_is_made_that_lacks_one_which_a_node_names(monkeypatch):
    fleet = operated(monkeypatch, "a", "b")
    fleet.patch("b", metadata={"labels": {LAYOUT: "all-balanced"}})
    assert "all-balanced" in refusal(fleet.plan("site", hosts=["a"], tags=["plugin"]))


@pytest.mark.parametrize("container", [{}, GPU])
def test_the_operator_s_own_test_is_no_job_and_ends_with_the_validator(monkeypatch, container):
    fleet = operated(monkeypatch, "a")
    fleet.pod("nvidia-cuda-validator", "a", container, ownerReferences=OF_OPERATOR)
    fleet.cluster.objects["pods"][0]["spec"]["runtimeClassName"] = "nvidia"
    fleet.before["a", "reboot"] = lambda: fleet.trace.append(fleet.cluster.objects["pods"] or "no pod is left")
    assert fleet.play("maintain", gpu_drain="idle-only", **REBOOT) == {}
    assert "no pod is left" in fleet.trace


@pytest.mark.parametrize("step", [None, "reload"])
def test_the_operator_s_toolkit_starts_anew_with_a_new_driver(monkeypatch, step):
    fleet, toolkit = operated(monkeypatch, "a", toolkit={"enabled": True}), f"{DEPLOY}container-toolkit"
    fleet.patch("a", metadata={"labels": {toolkit: "true"}})
    work, labels = fleet.survey("a")["work"], fleet.cluster.node("a")["metadata"]["labels"]
    work["driver"]["steps"] = {step: "change it"} if step else {}
    fleet.in_survey["a"] = {"work": work}
    fleet.plan("maintain", **REBOOT)
    fleet.take_turn("a", until="reboot")
    assert labels[toolkit] == ("false" if step else "true")
    fleet.take_turn("a")
    assert labels[toolkit] == "true"


@pytest.mark.parametrize(
    ("names", "tolerations", "is_refused"), [("a", [], True), ("a", [CORDON], False), ("ab", [], False)]
)
def test_nfd_s_master_must_have_somewhere_to_run_while_a_node_is_drained(monkeypatch, names, tolerations, is_refused):
    fleet = operated(monkeypatch, *names)
    spec = {"containers": [{"name": "master", "command": ["nfd-master"]}], "tolerations": tolerations}
    metadata = {"name": "nfd-master", "namespace": "gpu-operator"}
    fleet.cluster.add("deployments", {"metadata": metadata, "spec": {"template": {"spec": spec}}})
    assert ("master.tolerations" in refusal(fleet.plan("maintain", **REBOOT))) == is_refused


def test_a_driver_that_the_operator_runs_is_seen_whatever_its_policy_says(monkeypatch):
    fleet = operated(monkeypatch, "a")
    fleet.cluster.daemonset("nvidia-driver-ctr", nodeSelector={f"{DEPLOY}driver": "true"})
    assert refusal(fleet.plan("site", tags=["driver"])) == ""
    fleet.patch("a", metadata={"labels": {f"{DEPLOY}driver": "true"}})
    assert "NVIDIADriver" in refusal(fleet.plan("site", tags=["driver"]))


def test_the_mig_manager_gets_a_second_try(monkeypatch):
    fleet, answers = operated(monkeypatch, "a"), ["success", "failed"]

    def answer(_name, patch):
        if LAYOUT in (labels := patch.get("metadata", {}).get("labels", {})):
            labels[f"{LAYOUT}.state"] = answers.pop()

    fleet.plan("maintain", **REBOOT)
    fleet.cluster.on_patch = answer
    partition(fleet.context.control, "a", {"mig_config": {"name": "x"}, "reboot_timeout": 0}, lambda: None)
    assert answers == []


@pytest.mark.parametrize("way", ["limit", "status"])
def test_a_pod_that_asks_for_a_device_class_by_a_limit_is_a_job(monkeypatch, way):
    fleet, limit = Rehearsal(monkeypatch, "a"), "deviceclass.resource.kubernetes.io/small"
    fleet.pod("job", "a", {"resources": {"limits": {limit if way == "limit" else "example.com/small": "1"}}})
    if way == "status":
        fleet.cluster.objects["pods"][0]["status"]["extendedResourceClaimStatus"] = {"resourceClaimName": "job"}
    assert "evict 1 running pod" in refusal(fleet.plan("site", **CHANGE))


def test_a_card_that_may_also_be_passed_through_counts_once():
    devices = [{"name": kind, "attributes": {"type": {"string": kind}}} for kind in ("gpu", "vfio")]
    pool = {"name": "a", "generation": 1, "resourceSliceCount": 1}
    (found,) = pools_of([{"spec": {"driver": "gpu.nvidia.com", "pool": pool, "nodeName": "a", "devices": devices}}])
    assert found.offers() == {"gpu.nvidia.com": 1}


def test_what_helm_says_of_a_pull_is_no_object():
    chart = {"kind": "DaemonSet"}
    assert _objects(f"Pulled: example.com/chart:1\nDigest: sha256:00\n---\n{json.dumps(chart)}") == [chart]
