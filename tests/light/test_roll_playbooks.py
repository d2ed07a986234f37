"""What only Ansible can show of a roll: hosts that vanish, the run's lock, whose an error is, tags and serial.

The tests share one fleet, and each goes on from the one before.
"""

import copy
import json
import re

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._runtime.toolkit_facts import (
    ACCEPTS_MOUNTS,
    ACCEPTS_VARIABLE,
)
from support.light_fleet import light_fleet

from lab.light import PODS
from lab.process import wait_until

ROLL, GATE = "gpufleet.cluster/roll", "gpufleet.cluster/unvalidated"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"


@pytest.fixture(scope="module")
def fleet():
    with light_fleet("a", "b", "c") as started:
        yield started


def cordoned(fleet):
    return [name for name in fleet.hosts if fleet.node(name)["spec"].get("unschedulable")]


def is_locked(fleet):
    leases = fleet.cluster.items("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases")
    return "gpufleet-cluster" in [lease["metadata"]["name"] for lease in leases]


def failed_hosts(run):
    return re.findall(r"(?m)^(\S+) +: ok=.* failed=[1-9]", run.output)


def times_told(run, phrase):
    """Ansible itself prints a failure as an [ERROR] line and again as the task's result."""
    return " ".join(re.sub(r"(?ms)^\[ERROR\].*?^(?=fatal:)", "", run.output).split()).count(phrase)


def isolates_after_its_change(host):
    record = copy.deepcopy(host.facts)
    record["toolkit"]["settings"] |= {ACCEPTS_VARIABLE: "false", ACCEPTS_MOUNTS: "true"}
    host.after_a_change(record)


def test_the_plugin_s_role_works_under_serial_and_lifts_its_own_gate(fleet):
    """The gate is set for a host that is not the first of its batch."""
    run = fleet.role("nvidia_device_plugin", play={"serial": 2}, hosts={"b": {"nvidia_device_plugin_gate": True}})
    assert run.passed().output.count("keep jobs off the node") == 1
    assert "left out" not in run.output
    assert GATE not in json.dumps(fleet.node("b")["spec"])
    wait_until(lambda: all(fleet.offers().values()), "the GPUs")


def test_a_refusal_is_told_once_under_its_host_whatever_the_tags(fleet):
    fleet.run_job("job", "c")
    run = fleet.site("--tags", "toolkit", gpu_isolation=True, hosts={"a": {"gpu_allow_disruption": True}})
    run.failed("c: the run would evict 1 running pod", "gpu_skip_unconsented").changed_nothing()
    assert (failed_hosts(run), times_told(run, "the run would evict")) == (["c"], 1)


def test_a_roll_stops_at_a_host_that_vanishes_and_gives_up_its_lock(fleet):
    fleet.hosts["a"].answer(lineinfile={"vanishes": True})
    fleet.site(gpu_isolation=True, gpu_allow_disruption=True).failed("a stays cordoned, as its host stopped answering")
    assert (cordoned(fleet), fleet.hosts["b"].modules, is_locked(fleet)) == (["a"], [], False)
    assert "stopped answering" in fleet.node("a")["metadata"]["annotations"][ROLL]
    wait_until(lambda: fleet.offers()["a"], "its plugin to run again")

    run = fleet.site("--limit", "b,c", gpu_isolation=True, gpu_allow_disruption=True)
    run.failed("gpu_roll_batch is 1 and these are out already: a (in a roll)").changed_nothing()


def test_a_failure_of_the_first_node_starts_no_other_whatever_the_batch(fleet):
    fleet.hosts["a"].set_reachable(True)
    fleet.hosts["a"].answer(lineinfile={"failed": True, "msg": "the disk is full"})
    isolates_after_its_change(fleet.hosts["b"])
    run = fleet.site("--skip-tags", "plugin,validate", gpu_isolation=True, gpu_allow_disruption=True, gpu_roll_batch=2)
    run.failed("the disk is full", "The node stays cordoned", "these were not changed: b, c")
    assert (cordoned(fleet), fleet.hosts["b"].modules, is_locked(fleet)) == (["a"], [], False)


def test_the_safe_part_finishes_the_stopped_node_and_leaves_the_busy_one(fleet):
    fleet.hosts["a"].answer()
    isolates_after_its_change(fleet.hosts["a"])
    labels = fleet.node("c")["metadata"]["labels"]
    run = fleet.site(gpu_isolation=True, gpu_replicas=2, gpu_skip_unconsented=True)
    run.failed("c: left as it is", "label: nvidia.com/gpu.product: Tesla-T4 -> Tesla-T4-SHARED")
    assert failed_hosts(run) == ["c"]
    assert fleet.offers() == {"a": {"gpu": 2}, "b": {"gpu": 2}, "c": {"gpu": 1}}
    assert (cordoned(fleet), fleet.node("c")["metadata"]["labels"]) == ([], labels)


def test_a_tag_changes_only_its_part_and_the_nodes_are_validated(fleet):
    run = fleet.site("--tags", "driver,mig", gpu_isolation=True, gpu_replicas=4).passed().changed_nothing()
    assert "left out by the tags: toolkit, rdma, plugin" in run.output
    assert re.search(r"(?m)^c .*gpu=1 +gpu=1 +ok", run.output)
    run = fleet.site("--tags", "validate", "--limit", "c", gpu_isolation=True).failed().changed_nothing()
    assert run.errors == {"c": "toolkit"}


def test_the_tags_are_listed(fleet):
    listed = fleet.site("--list-tags").passed().output
    assert "TASK TAGS: [always, driver, mig, plugin, rdma, toolkit, validate]" in listed


def test_a_blocked_uninstall_keeps_to_the_batch_and_gives_up_its_lock(fleet):
    """The budget waits for a second pod, so the plan cannot know that the drain will fail."""
    fleet.cluster.call("POST", PODS, _pending_twin(fleet))
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"job": "job"}}}
    fleet.cluster.call("POST", BUDGETS, {"metadata": {"name": "guard"}, "spec": spec})
    wait_until(lambda: fleet.cluster.call("GET", f"{BUDGETS}/guard")["status"]["expectedPods"] == 2, "the budget")
    run = fleet.play("uninstall.yml", gpu_allow_disruption=True, gpu_drain_timeout=1)
    run.failed("c was not drained in 1 s", "default/job (its PodDisruptionBudget allows no eviction now)")
    assert failed_hosts(run) == ["c"]
    assert (cordoned(fleet), is_locked(fleet), fleet.offers()) == ([], False, {"a": {}, "b": {}, "c": {"gpu": 1}})


def _pending_twin(fleet):
    job = fleet.cluster.call("GET", f"{PODS}/job")
    spec = {"containers": job["spec"]["containers"], "nodeSelector": {"no": "where"}}
    return {"metadata": {"name": "twin", "labels": {"job": "job"}}, "spec": spec}
