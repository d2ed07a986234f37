"""NVIDIA's plugin: its pod's crashes and restarts, the cards that it is given, and the jobs beside it."""

import pytest
from ansible.errors import AnsibleError
from ansible_collections.gpufleet.cluster.plugins.filter.gpu import expected_capacity
from support.api import over_ssh
from support.cases import CASES
from support.gpu_stacks import GPU, PLUGIN_IMAGE, Stack, container, crashing, gfd_labels, never_started
from support.recorded_cluster import SHARED_T4, Cluster

MAIN = "nvidia-device-plugin-ctr"
FOUR_CARDS = CASES["v0.20.0/4xgtx1080ti/off/none/ts4-absent-resource"]
NO_PERMISSION = "error visiting device: error getting device memory info: Insufficient Permissions"


def crashed(state):
    stack = Stack()
    stack.node(offers=0)
    return stack, stack.place(stack.static_plugin(), states={MAIN: state})


@pytest.mark.parametrize("previous", [True, False])
def test_a_known_line_in_either_run_s_log_gives_the_cure(previous):
    stack, pod = crashed(crashing())
    stack.says(pod, MAIN, "Starting FS watcher.", not previous)
    stack.says(pod, MAIN, NO_PERMISSION, previous)
    error = stack.error()
    assert error.message.endswith(NO_PERMISSION)
    assert "NVIDIA_MIG_MONITOR_DEVICES=all" in error.next
    assert "SYS_ADMIN" in error.next


def test_a_container_that_never_started_is_explained_from_its_status():
    stack, _pod = crashed(never_started("nvidia-container-cli: ldcache error: process /sbin/ldconfig terminated"))
    error = stack.error()
    assert "hook failed" in error.message
    assert "has no log" in error.message
    assert "nvidia-ctk cdi generate" in error.next
    assert "log" not in [kind for kind, _query in stack.requests]


def test_reading_the_log_is_the_last_resort():
    stack, pod = crashed(crashing())
    stack.says(pod, MAIN, "panic: something new", previous=True)
    error = stack.error()
    assert error.message.endswith("exits with 1: panic: something new")
    assert error.next.startswith("Read the log")


def test_kubelets_that_cannot_be_reached_are_asked_once_and_then_left_alone():
    stack = Stack()
    plugin = stack.static_plugin()
    for number in range(9):
        stack.node(f"node{number}", 0)
        stack.place(plugin, f"node{number}", {MAIN: crashing()})
    stack.refusals["log"] = 500
    assert stack.error().id == "plugin.crashing"
    assert [kind for kind, _query in stack.requests].count("log") == 2


@pytest.mark.parametrize(
    ("restarts", "offers", "wanted"), [(1, 1, None), (1, 0, "plugin.not-registered"), (7, 1, "plugin.crashing")]
)
def test_a_sidecar_that_starts_again_once_is_waited_for_and_is_no_crash(restarts, offers, wanted):
    stack, sidecar = Stack(), "nvidia-device-plugin-sidecar"
    stack.node(offers=offers)
    plugin = stack.workload("plugin", container(sidecar, PLUGIN_IMAGE), container(MAIN, PLUGIN_IMAGE))
    stack.place(plugin, states={sidecar: crashing(restarts)})
    assert getattr(stack.error(), "id", None) == wanted
    assert stack.verdicts()["node1"].verdict.may_heal


@pytest.mark.parametrize(
    ("status", "current_hash", "is_stale"),
    [
        ({"observedGeneration": 3, "currentNumberScheduled": 4, "updatedNumberScheduled": 4}, None, False),
        ({"observedGeneration": 2, "currentNumberScheduled": 4, "updatedNumberScheduled": 4}, "first", True),
        ({"observedGeneration": 3, "currentNumberScheduled": 4, "updatedNumberScheduled": 3}, "first", False),
        ({"observedGeneration": 3, "currentNumberScheduled": 4, "updatedNumberScheduled": 3}, "third", True),
        ({"observedGeneration": 3, "currentNumberScheduled": 4, "updatedNumberScheduled": 3}, None, True),
    ],
)
def test_a_pod_is_not_out_of_date_once_the_template_has_come_back_to_it(status, current_hash, is_stale):
    stack = Stack()
    stack.node(offers=1)
    plugin = stack.static_plugin()
    plugin["metadata"] |= {"generation": 3, "annotations": {"deprecated.daemonset.template.generation": "3"}}
    plugin["status"] = status
    pod = stack.place(plugin)
    pod["metadata"]["labels"] |= {"pod-template-generation": "1", "controller-revision-hash": "first"}
    for revision, digest in ((3, current_hash), (2, "second")):
        metadata = {**pod["metadata"], "labels": {"controller-revision-hash": digest}}
        stack.add("controllerrevisions", {"metadata": metadata, "revision": revision})
    if current_hash is None:
        stack.refusals["controllerrevisions"] = 403
    assert ("plugin.out-of-date" in stack.findings()) == is_stale


def test_a_pod_with_no_owner_and_no_conditions_still_counts():
    stack = Stack()
    stack.node(offers=1)
    pod = stack.place(stack.static_plugin())
    del pod["metadata"]["ownerReferences"], pod["status"]["conditions"]
    assert stack.error() is None


@pytest.mark.parametrize(
    ("value", "privileged", "offers", "wanted"),
    [
        ("0,1,2,3", False, 4, ["plugin.cards-hidden"]),
        ("GPU-a, GPU-b", False, 2, ["plugin.cards-hidden"]),
        ("0,1,2,3", False, 3, ["plugin.cards-hidden", "plugin.count-differs"]),
        ("0,1,2,3", True, 4, ["plugin.cards-hidden"]),
        ("0,1,2,3", True, 8, []),
        ("0:0,0:1", False, 2, ["plugin.cards-hidden"]),
        ("all", False, 4, ["plugin.count-differs"]),
        ("void", False, 8, []),
    ],
)
def test_a_plugin_that_is_told_to_hide_cards_is_held_to_the_rest(value, privileged, offers, wanted):
    stack = Stack()
    stack.node(offers=offers, labels=gfd_labels(8))
    env, context = {"NVIDIA_VISIBLE_DEVICES": value}, {"privileged": privileged}
    stack.place(stack.workload("plugin", container(MAIN, PLUGIN_IMAGE, env, securityContext=context)))
    stack.place(stack.workload("gfd", container("gpu-feature-discovery")))
    assert list(stack.findings()) == wanted


def test_over_ssh_hidden_cards_are_picked_by_their_index():
    cluster = Cluster({**FOUR_CARDS, "env": {"NVIDIA_VISIBLE_DEVICES": "1,3"}})
    cluster.offers(2)
    assert cluster.ids() == ["plugin.cards-hidden"]


def test_labels_that_gfd_cannot_read_without_privilege_may_be_missing_but_not_wrong():
    cluster = Cluster()
    del cluster.labels["nvidia.com/vgpu.present"]
    cluster.labels[f"{GPU}.mode"] = "unknown"
    assert cluster.ids() == []
    cluster.labels[f"{GPU}.mode"] = "graphics"
    assert cluster.ids() == ["gfd.labels-differ"]


def test_a_card_with_no_memory_size_needs_a_plugin_that_allows_for_it():
    record = {"gpus": [{"name": "NVIDIA GB10", "memory_mib": None}]}
    assert expected_capacity(record, None, "0.17.4") == expected_capacity(record, None, "0.14.3") == {GPU: 1}
    with pytest.raises(AnsibleError, match=r"Use 0\.17\.4 or later"):
        expected_capacity(record, None, "0.17.3")


def test_a_running_gpu_pod_without_the_runtime_class_is_warned_of():
    stack, job = Stack(), {"containers": [container("job", resources={"limits": {GPU: "1"}})]}
    stack.node(offers=1)
    stack.place(stack.static_plugin(runtimeClassName="nvidia"))
    stack.bare_pod("right", {**job, "runtimeClassName": "nvidia"})
    stack.bare_pod("no-gpu", {"containers": [container("web")]})
    assert "idle.no-runtime-class" not in stack.findings()
    stack.bare_pod("blind", job)
    warning = stack.findings()["idle.no-runtime-class"]
    assert (warning.severity, warning.found) == ("warning", ["gpu-system/blind-node1"])
    survey = over_ssh(SHARED_T4)
    assert "idle.no-runtime-class" not in stack.findings(survey)
    survey["facts"]["runtime"]["live"]["default"] = "runc"
    assert "default runtime is runc" in stack.findings(survey)["idle.no-runtime-class"].message
