"""Jobs that span nodes, the order in which nodes come free, the window, and hosts that are declared out."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.jobs import eviction
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._intent.window import Window
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run import fleet_steps
from support.rehearsal import CHANGE, CONSENT, GPU, REBOOT, Rehearsal, fail, leave_in_a_roll, states, steps_taken

CLOSED, UNTIL = "gpufleet.cluster/unchanged", {"gpu_roll_until": "2999-01-01 05:00 UTC"}
WAIT = {"gpu_drain": "wait", "gpu_drain_timeout": 60}


@pytest.fixture
def fleet(monkeypatch):
    return Rehearsal(monkeypatch, *"abcd")


@pytest.fixture
def window(monkeypatch):
    """Something appended to it ends it."""
    ended = []
    monkeypatch.setattr(Window, "is_over", property(lambda _window: bool(ended)))
    return ended


def owned_by(api_version, kind, name="train"):
    return {
        "ownerReferences": [{"apiVersion": api_version, "kind": kind, "name": name, "uid": name, "controller": True}]
    }


GANG = owned_by("example.com/v1", "Gang")


def add_job(fleet, name, metadata=None, failed=0, **spec):
    job = {"metadata": {"name": name, **(metadata or {})}, "spec": {"backoffLimit": 6, **spec}}
    fleet.cluster.add("jobs", {**job, "status": {"failed": failed}})
    return owned_by("batch/v1", "Job", name)


def gang(fleet, nodes, name="train"):
    for node in nodes:
        fleet.pod(f"{name}-{node}", node, **owned_by("example.com/v1", "Gang", name))


def end(fleet, *prefixes):
    pods = fleet.cluster.objects["pods"]
    pods[:] = [pod for pod in pods if not pod["metadata"]["name"].startswith(prefixes)]


def closed(fleet):
    return "".join(name for name in fleet.facts if CLOSED in str(fleet.cluster.node(name)["spec"]))


def cordoned(fleet):
    return "".join(name for name in fleet.facts if "cordoned" in fleet.state(name))


def while_waiting(monkeypatch, *actions):
    remaining = list(actions)
    monkeypatch.setattr("time.sleep", lambda _seconds: remaining.pop(0)())


LABELS = (
    *("jobset.sigs.k8s.io/jobset-name", "training.kubeflow.org/job-name", "volcano.sh/job-name", "ray.io/cluster"),
    *("leaderworkerset.sigs.k8s.io/group-key", "kueue.x-k8s.io/pod-group-name"),
)
KINDS = {
    **{label: lambda _fleet, _node, label=label: {"labels": {label: "train"}} for label in LABELS},
    "Kueue's annotation": lambda _fleet, _node: {"annotations": {"kueue.x-k8s.io/pod-group-name": "train"}},
    "an unknown controller": lambda _fleet, _node: GANG,
    "Volcano's Job": lambda _fleet, _node: owned_by("batch.volcano.sh/v1alpha1", "Job"),
    "an Indexed Job": lambda fleet, _node: add_job(fleet, "train", completionMode="Indexed", parallelism=3),
    "Jobs of one controller": lambda fleet, node: add_job(fleet, node, GANG, parallelism=2),
}
NO_JOBS = {
    "a Deployment": lambda _fleet, _node: owned_by("apps/v1", "ReplicaSet") | {"labels": {LABELS[-1]: "x"}},
    "a StatefulSet": lambda _fleet, _node: owned_by("apps/v1", "StatefulSet"),
    "a Job with no indexes": lambda fleet, _node: add_job(fleet, "sweep", parallelism=3),
    "Jobs of one CronJob": lambda fleet, node: add_job(fleet, node, owned_by("batch/v1", "CronJob")),
    "two groups": lambda _fleet, node: {"labels": {LABELS[4]: node}},
}


@pytest.mark.parametrize("kind", [*KINDS, *NO_JOBS])
def test_which_pods_are_one_job(fleet, kind):
    for node, container in (("a", GPU), ("b", GPU), ("d", {})):
        fleet.pod(f"on-{node}", node, container, **(KINDS | NO_JOBS)[kind](fleet, node))
    together = fleet.plan("maintain", **REBOOT).schedule["together"]
    assert together.get("a") == (list("abd") if kind in KINDS else None)


def test_a_controller_s_pods_are_no_job_if_none_has_a_gpu(fleet):
    for node in "ab":
        fleet.pod(node, node, {}, **GANG)
    assert fleet.plan("maintain", **REBOOT).schedule["together"] == {}


def test_a_job_s_nodes_are_cordoned_together_in_one_place_and_it_is_evicted_once(fleet):
    gang(fleet, "abc")
    fleet.pod("web", "b", {})
    fleet.before["a", "free"] = lambda: fleet.trace.append(f"cordoned: {cordoned(fleet)}")
    assert fleet.play("maintain", **REBOOT) == {}
    assert (fleet.rounds, "cordoned: abc" in fleet.trace) == (["d", "abc"], True)
    assert (fleet.cluster.evicted, states(fleet)) == (["web", "train-a", "train-b", "train-c"], ["serving"] * 4)
    assert (
        "Gang team/train runs on a, b, c: a, b, c take one turn together, and it is evicted once" in fleet.context.said
    )


def test_a_launcher_s_node_is_no_part_of_a_change_that_leaves_it_running(fleet):
    gang(fleet, "ab")
    fleet.pod("launcher", "c", {}, **GANG)
    assert fleet.plan("site", **CHANGE, **CONSENT).schedule["together"]["a"] == ["a", "b"]


def test_the_first_change_reaches_one_of_a_job_s_nodes_and_its_failure_gives_the_others_back(fleet):
    gang(fleet, "abcd")
    fleet.faults["a"] = "no GPU"
    assert list(fleet.play("maintain", **REBOOT)) == list("bcda")
    assert (states(fleet), steps_taken(fleet, "b"), closed(fleet)) == (
        ["cordoned noted", *["serving"] * 3],
        ["cordon"],
        "",
    )


def test_nodes_that_are_still_to_be_changed_are_closed_until_the_job_runs_again(fleet):
    gang(fleet, "ab")
    gang(fleet, "c", "other")
    fleet.pod("notebook", "d")
    seen = []
    fleet.before["c", "reboot"] = lambda: seen.append(closed(fleet))
    fleet.before["c", "uncordon"] = lambda: gang(fleet, "c", "other")
    fleet.before["a", "cordon"] = lambda: seen.append(closed(fleet))
    fleet.before["b", "reboot"] = lambda: seen.append(closed(fleet))
    fleet.before["d", "cordon"] = lambda: seen.append(closed(fleet))
    assert fleet.play("maintain", **REBOOT) == {}
    assert (fleet.rounds, seen, closed(fleet)) == (["c", "ab", "d"], ["abd", "", "d", "d"], "")


@pytest.mark.parametrize("is_pending", [False, True])
def test_a_job_that_makes_no_new_pod_keeps_no_node_closed(fleet, monkeypatch, is_pending):
    monkeypatch.setattr(eviction, "RESTART_SECONDS", 0)
    gang(fleet, "a")
    fleet.pod("notebook", "b")
    fleet.before["a", "reboot"] = lambda: is_pending and fleet.pod("again", None, **GANG)
    fleet.before["b", "cordon"] = lambda: fleet.trace.append(f"closed: {closed(fleet)}")
    fleet.play("maintain", hosts=["a", "b"], **REBOOT)
    assert ("closed: b" in fleet.trace) == is_pending


def test_a_job_that_restarts_on_a_closed_node_all_the_same_is_not_interrupted_again(fleet):
    gang(fleet, "a")
    fleet.pod("notebook", "b")
    fleet.before["a", "reboot"] = lambda: gang(fleet, "b")
    assert "interrupted Gang team/train once" in fleet.play("maintain", hosts=["a", "b"], **REBOOT)["b"]
    assert (fleet.cluster.evicted, closed(fleet), states(fleet)) == (["train-a"], "", ["serving"] * 4)


def test_the_next_run_finishes_the_nodes_of_a_killed_turn_together_and_opens_the_others(fleet):
    gang(fleet, "ab")
    gang(fleet, "cd", "other")
    fleet.plan("maintain", **REBOOT)
    fleet.take_round()
    fleet.take_round(until="reboot")
    assert (cordoned(fleet), closed(fleet)) == ("ab", "bcd")
    assert fleet.play("site", hosts=["a", "b"]) == {}
    assert (fleet.rounds, states(fleet), closed(fleet)) == (["ab"], ["serving"] * 4, "")


def test_a_job_that_began_after_the_plan_ties_its_nodes_too(fleet):
    fleet.before["a", "reboot"] = lambda: gang(fleet, "bd")
    assert (fleet.play("maintain", **REBOOT), fleet.rounds) == ({}, ["a", "c", "bd"])


@pytest.mark.parametrize("is_late", [False, True])
def test_a_turn_of_too_many_nodes_is_refused_with_the_jobs_that_tie_them(fleet, is_late):
    def start():
        gang(fleet, "bc")
        gang(fleet, "cd", "other")

    fleet.before["a", "reboot"] = start
    if not is_late:
        start()
    why = fleet.play("maintain", gpu_roll_max_together=2, **REBOOT)["b"]
    assert "3 nodes would take one turn together, as they share Gang team/train, Gang team/other" in why
    assert (fleet.rounds, fleet.cluster.evicted) == (["a"] * is_late, [])


@pytest.mark.parametrize(("limit", "failed", "is_warned"), [(2, 0, False), (1, 0, True), (2, 1, True)])
def test_the_plan_counts_a_retry_for_each_pod(fleet, limit, failed, is_warned):
    owner = add_job(fleet, "train", failed=failed, completionMode="Indexed", parallelism=2, backoffLimit=limit)
    for node in "ab":
        fleet.pod(node, node, **owner)
    fleet.plan("maintain", **REBOOT)
    assert ("no retry left" in " ".join(fleet.context.said)) == is_warned


def test_a_failed_drain_of_a_job_is_not_tried_again_for_each_of_its_nodes(fleet):
    gang(fleet, "ab")
    fleet.before["a", "free"] = lambda: fleet.patch("b", metadata={"uid": "new"})
    failures = fleet.play("maintain", **REBOOT)
    assert ("shares a job with a" in failures["b"], fleet.cluster.evicted, states(fleet)) == (True, [], ["serving"] * 4)


@pytest.mark.parametrize("drain", ["wait", "idle-only"])
@pytest.mark.parametrize("is_late", [False, True])
@pytest.mark.parametrize("tie", ["its job", "no retry"])
def test_a_launcher_is_not_evicted_where_jobs_may_not_be(fleet, drain, is_late, tie):
    def launch():
        fleet.pod("launcher", "c", {}, **(GANG if tie == "its job" else add_job(fleet, "launcher", backoffLimit=0)))

    gang(fleet, "ab")
    fleet.before["c", "free"] = launch if is_late else fail
    if not is_late:
        launch()
    assert "team/launcher" in fleet.play("maintain", hosts=["c"], gpu_drain=drain, gpu_drain_timeout=0, **REBOOT)["c"]
    assert (fleet.cluster.evicted, fleet.state("c")) == ([], "serving")


def test_a_wait_takes_the_nodes_that_come_free_first_and_never_exceeds_the_batch(fleet, monkeypatch, tmp_path):
    (tmp_path / "hook.yml").write_text("[]")
    hooks = dict.fromkeys(("gpu_roll_before", "gpu_roll_after"), str(tmp_path / "hook.yml"))
    gang(fleet, "a", "long")
    gang(fleet, "bc", "short")
    seen = []
    fleet.before["b", "reboot"] = lambda: seen.append(cordoned(fleet))
    while_waiting(
        monkeypatch, lambda: seen.append(cordoned(fleet)), lambda: end(fleet, "short"), lambda: end(fleet, "long")
    )
    assert (fleet.play("maintain", **REBOOT, **WAIT, **hooks), fleet.cluster.evicted) == ({}, [])
    assert (fleet.rounds, seen) == (["d", "bc", "a"], ["a", "bc"])
    assert steps_taken(fleet, "a")[:7] == ["before", "cordon", "after", "end", "before", "cordon", "free"]
    waits = [line for line in fleet.context.said if "a: cordoned, and waiting for team/long-a to end, since" in line]
    assert (len(waits), len(set(waits))) == (2, 1)


def test_a_node_goes_on_once_the_job_that_it_shared_has_ended(fleet, monkeypatch):
    gang(fleet, "ab")
    fleet.pod("notebook", "b")
    while_waiting(monkeypatch, lambda: end(fleet, "train"), lambda: end(fleet, "notebook"))
    assert (fleet.play("maintain", hosts=["a", "b"], **REBOOT, **WAIT), fleet.rounds) == ({}, ["a", "b"])


def test_nodes_that_only_wait_are_given_back_when_the_roll_stops(fleet):
    fleet.pod("job", "a")
    fleet.faults["c"] = "no GPU"
    fleet.play("maintain", hosts=list("abc"), gpu_roll_batch=2, **REBOOT, **WAIT)
    assert (fleet.rounds, cordoned(fleet)) == (["b", "c"], "c")


def test_a_host_that_vanishes_stops_the_roll_and_fails_those_that_are_left(fleet):
    fleet.plan("maintain", **REBOOT)
    fleet.take_round()
    fleet.take_round(until="reboot")
    assert fleet.next_round() == []
    fleet_steps.conclude(fleet.context)
    assert (list(fleet.run.verdict["failures"]), fleet.run.verdict["ends_playbook"]) == (list("abcd"), True)


def test_no_turn_starts_after_the_window_and_one_that_has_begun_is_finished(fleet, window):
    gang(fleet, "bc")
    fleet.pod("notebook", "d")
    fleet.before["b", "cordon"] = lambda: window.append(True)
    assert list(fleet.play("maintain", **REBOOT, **UNTIL)) == ["d"]
    assert (fleet.rounds, states(fleet), closed(fleet)) == (["a", "bc"], ["serving"] * 4, "")
    assert fleet.context.said[-2:] == [
        "gpu_roll_until has passed (Tue 2999-01-01 05:00 UTC). Repeat the command to go on with these:",
        "  d",
    ]


@pytest.mark.parametrize("user", ["pod", "pod that ends just then", "process"])
def test_a_wait_ends_at_the_window(fleet, window, monkeypatch, user):
    if user == "process":
        fleet.facts["a"]["gpus"][0]["processes"] = [{"pid": 7, "name": "python", "pod_uid": None}]
    else:
        fleet.pod("job", "a")
    while_waiting(monkeypatch, lambda: window.append("ends" in user and end(fleet, "job")))
    assert "gpu_roll_until has passed" in fleet.play("maintain", hosts=["a"], **REBOOT, **WAIT, **UNTIL)["a"]
    assert ("reboot" in steps_taken(fleet, "a"), fleet.state("a")) == (False, "serving")


def test_a_window_that_has_passed_fails_only_a_run_that_has_work(fleet):
    assert fleet.play("site", gpu_roll_until="2020-01-01 05:00") == {}
    assert (
        "a, b, c, d: gpu_roll_until has passed" in fleet.play("site", gpu_roll_until="2020-01-01 05:00", **CHANGE)["a"]
    )
    assert fleet.trace == []


@pytest.mark.parametrize(
    ("variables", "rebooted"), [(UNTIL, "cd"), ({}, "abcd"), (UNTIL | {"gpu_maintenance_reason": "another"}, "abcd")]
)
def test_a_plain_reboot_goes_on_where_its_window_ended_and_the_next_begins_anew(fleet, window, variables, rebooted):
    fleet.before["b", "reboot"] = lambda: window.append(True)
    assert list(fleet.play("maintain", **REBOOT, **UNTIL)) == ["c", "d"]
    window.clear()
    assert (fleet.play("maintain", **REBOOT, **variables), "".join(fleet.rounds)) == ({}, rebooted)
    assert "gpufleet.cluster/reboot" not in str(fleet.cluster.objects["nodes"])
    assert (fleet.play("maintain", **REBOOT, **UNTIL), "".join(fleet.rounds)) == ({}, "abcd")


def test_a_node_that_booted_and_then_stopped_the_roll_is_finished_and_not_rebooted_again(fleet):
    fleet.faults["d"] = "no GPU"
    fleet.play("maintain", **REBOOT, **UNTIL)
    fleet.facts["d"]["system"]["boot_id"] = "new"
    fleet.patch("d", status={"nodeInfo": {"bootID": "new"}})
    del fleet.faults["d"]
    assert (fleet.play("maintain", **REBOOT, **UNTIL), fleet.rounds) == ({}, ["d"])
    assert "reboot" not in steps_taken(fleet, "d")


def rebooted(fleet):
    return "".join(host for host in fleet.facts if "reboot" in steps_taken(fleet, host))


def declare_out(fleet, host):
    fleet.in_survey[host] = {"kind": "out-of-service", "reason": "RMA", "node_name": None, "address": None, "of": 4}


@pytest.fixture
def all_but_d_rebooted(fleet, window):
    fleet.before["c", "reboot"] = lambda: window.append(True)
    assert list(fleet.play("maintain", **REBOOT, **UNTIL)) == ["d"]
    window.clear()


def test_a_reboot_whose_last_node_is_declared_out_ends_without_another(fleet, all_but_d_rebooted):
    declare_out(fleet, "d")
    assert (fleet.play("maintain", **REBOOT, **UNTIL), rebooted(fleet)) == ({}, "")
    assert (fleet.play("maintain", **REBOOT, **UNTIL), rebooted(fleet)) == ({}, "abc")


def test_another_stopped_roll_does_not_revive_a_reboot_that_was_ended_by_hand(fleet, all_but_d_rebooted):
    fleet.facts["d"]["system"]["boot_id"] = "new"
    fleet.patch("d", status={"nodeInfo": {"bootID": "new"}})
    leave_in_a_roll(fleet, "b")
    assert (fleet.play("maintain", **REBOOT, **UNTIL), rebooted(fleet)) == ({}, "abcd")


def test_a_run_in_which_every_host_is_declared_out_is_refused(fleet):
    for host in fleet.facts:
        declare_out(fleet, host)
    assert "set for all of gpu_nodes" in fleet.play("maintain", **REBOOT)["a"]
    assert fleet.play("maintain", hosts=["a", "b"], **REBOOT) == {}


def test_an_uncordon_ends_the_wait_of_all_the_job_s_nodes(fleet, monkeypatch):
    gang(fleet, "ab")
    while_waiting(monkeypatch, lambda: fleet.patch("b", spec={"unschedulable": None}))
    failures = fleet.play("maintain", hosts=["a", "b"], **REBOOT, **WAIT)
    assert (["uncordoned" in why for why in failures.values()], states(fleet)) == ([True] * 2, ["serving"] * 4)


def test_an_uncordon_of_the_node_that_goes_first_spares_its_job(fleet):
    gang(fleet, "abc")
    fleet.before["a", "free"] = lambda: fleet.patch("a", spec={"unschedulable": None})
    assert (len(fleet.play("maintain", hosts=list("abc"), **REBOOT)), fleet.cluster.evicted) == (3, [])


def test_a_whole_batch_waits_and_still_one_node_is_changed_first(fleet, monkeypatch):
    for node in "abcd":
        fleet.pod(f"job-{node}", node)
    seen = []
    while_waiting(monkeypatch, lambda: seen.append(cordoned(fleet)), lambda: end(fleet, "job"))
    assert (fleet.play("maintain", gpu_roll_batch=3, **REBOOT, **WAIT), seen) == ({}, ["abc"])
    assert fleet.rounds == ["a", "bcd"]


def test_two_jobs_under_one_budget_need_not_go_at_once(fleet):
    for name in ("one", "two"):
        fleet.pod(name, "a", labels={"app": "x"}, **add_job(fleet, name))
    budget = {"metadata": {"name": "x", "namespace": "team"}, "spec": {"selector": {"matchLabels": {"app": "x"}}}}
    fleet.cluster.add("poddisruptionbudgets", budget | {"status": {"disruptionsAllowed": 1}})
    assert (fleet.play("maintain", **REBOOT), fleet.cluster.evicted) == ({}, ["one", "two"])


def test_a_job_that_starts_just_before_the_cordon_ties_its_nodes(fleet):
    fleet.before["a", "cordon"] = lambda: gang(fleet, "ab")
    assert (fleet.play("maintain", **REBOOT), fleet.cluster.evicted) == ({}, ["train-a", "train-b"])


def test_a_launcher_that_an_unplanned_reboot_evicts_is_its_job_s_one_interruption(fleet):
    gang(fleet, "ab")
    fleet.pod("launcher", "c", {}, **GANG)
    fleet.before["c", "read"] = lambda: fleet.step("c", "rebooting")
    assert (list(fleet.play("site", **CHANGE, **CONSENT)), fleet.cluster.evicted) == (["a", "b"], ["launcher"])


@pytest.mark.parametrize("drain", ["wait", "idle-only"])
def test_one_host_s_drain_protects_its_job_from_the_others(fleet, drain):
    gang(fleet, "ab")
    fleet.variables["b"] = {"gpu_drain": drain, "gpu_drain_timeout": 0}
    assert (sorted(fleet.play("maintain", **REBOOT)), fleet.cluster.evicted) == (["a", "b"], [])
    assert "evicted once" not in " ".join(fleet.context.said)


def test_the_retries_of_a_job_with_no_indexes_are_counted_over_all_its_pods(fleet):
    owner = add_job(fleet, "sweep", parallelism=4, backoffLimit=1)
    for name, node in (("one", "a"), ("two", "a"), ("three", "b")):
        fleet.pod(name, node, {}, **owner)
    fleet.plan("maintain", **REBOOT)
    assert "the Job team/sweep has no retry left" in " ".join(fleet.context.said)
    assert (list(fleet.play("maintain", hosts=["a"], gpu_drain="idle-only", **REBOOT)), fleet.cluster.evicted) == (
        ["a"],
        [],
    )


def test_nodes_whose_job_has_made_way_for_other_pods_go_one_by_one(fleet):
    def others_come():
        end(fleet, "train")
        for node in "bcd":
            fleet.pod(f"web-{node}", node, **owned_by("apps/v1", "ReplicaSet"))

    gang(fleet, "bcd")
    fleet.before["a", "reboot"] = others_come
    assert (fleet.play("maintain", **REBOOT), fleet.rounds) == ({}, list("abcd"))
