"""Who is cordoned, evicted, rebooted, given back and passed, step by step."""

import json
from pathlib import Path

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.disruption import CardUse
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.drain import NodeBusy
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run import fleet_steps
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.run import DROPPED
from support.rehearsal import (
    CHANGE,
    CONSENT,
    FENCE,
    IN,
    OUT,
    REBOOT,
    RELEASE,
    Rehearsal,
    fail,
    fence,
    leave_in_a_roll,
    states,
    steps_taken,
    without_plugin,
)

ACCESS, CARDS = "gpufleet.cluster/access", "gpufleet.cluster/cards"


@pytest.fixture
def fleet(monkeypatch):
    return Rehearsal(monkeypatch, "a", "b", "c")


@pytest.fixture
def hooks(tmp_path):
    (tmp_path / "hook.yml").write_text("[]")
    return dict.fromkeys(("gpu_roll_before", "gpu_roll_after"), str(tmp_path / "hook.yml"))


def test_a_reboot_from_end_to_end(fleet, hooks):
    fleet.pod("job", "a")
    fleet.pod("web", "a", {})
    fleet.pod("elsewhere", "b")
    fleet.pod("daemon", "a", {}, ownerReferences=[{"kind": "DaemonSet", "controller": True}])
    fleet.before["a", "reboot"] = lambda: fleet.pod("tolerant", "a", {})
    assert fleet.play("maintain", hosts=["a"], **REBOOT, **hooks) == {}
    assert fleet.trace == [
        "a before: serving",
        "a cordon: cordoned noted",
        "a free: cordoned paused noted",
        "a reboot: cordoned paused noted",
        "a read: cordoned paused noted",
        "a resume: cordoned noted",
        "a validate: cordoned noted",
        "a after: cordoned noted",
        "a uncordon: serving",
    ]
    assert (sorted(fleet.cluster.evicted), fleet.cluster.lease) == (["job", "tolerant", "web"], None)
    assert json.loads(fleet.cluster.node("a")["metadata"]["annotations"][CARDS])["count"] == 1


def test_a_change_of_the_gpus_evicts_only_their_users_and_those_that_slip_in(fleet):
    fleet.pod("job", "a")
    fleet.pod("web", "a", {})
    fleet.pod("unasked", "a", {})
    fleet.facts["a"]["gpus"][0]["processes"] = [{"pid": 7, "name": "python", "pod_uid": "unasked"}]
    fleet.cluster.on_patch = lambda _name, patch: "paused" in str(patch) and fleet.pod("slipped", "a")
    assert fleet.play("site", hosts=["a"], **CHANGE, **CONSENT) == {}
    assert (sorted(fleet.cluster.evicted), states(fleet)) == (["job", "slipped", "unasked"], ["serving"] * 3)


def test_a_preview_changes_nothing_and_says_that_it_would(fleet, hooks):
    fleet.pod("job", "a")
    fleet.cluster.on_patch = lambda *_: fail()
    run = fleet.plan("site", is_preview=True, **CHANGE, **CONSENT, **hooks)
    assert (fleet.next_round(), fleet.cluster.lease) == (list("bca"), None)
    assert run.next_steps("a") == ["before", "after", "end"]
    assert fleet.step("a", "end", is_planned=True) == {"changed": True}


@pytest.mark.parametrize("is_preview", [False, True])
def test_one_refusal_ends_the_run_for_all_hosts(fleet, is_preview):
    fleet.pod("job", "b")
    run = fleet.plan("site", is_preview=is_preview, **CHANGE)
    assert (list(run.verdict["failures"]), run.verdict["ends_playbook"], run.schedule) == (["b"], True, None)


def test_a_host_that_is_left_for_lack_of_consent_fails_and_the_others_are_changed(fleet):
    fleet.pod("job", "b")
    assert list(fleet.play("site", gpu_skip_unconsented=True, **CHANGE)) == ["b"]
    assert (steps_taken(fleet, "b"), "parts" in steps_taken(fleet, "c")) == ([], True)
    assert (fleet.cluster.evicted, fleet.run.verdict["ends_playbook"]) == ([], False)


@pytest.mark.parametrize("step", ["reboot", "read", "resume", "validate", "after"])
def test_a_failure_in_the_change_keeps_the_node_out_and_stops_the_roll(fleet, hooks, step):
    fleet.before["a", step] = fail
    (message,) = fleet.play("maintain", **REBOOT, **hooks).values()
    assert all(words in message for words in ("it broke", "stays cordoned", "not changed: b, c"))
    assert (states(fleet), fleet.run.verdict["ends_playbook"]) == (["cordoned noted", "serving", "serving"], True)
    assert fleet.stopped == {"changed": True, "undoes_hook": False}
    assert fleet.note("a")["reason"] == f"stopped: {step}: it broke"


def test_a_node_that_fails_validation_stays_out_until_a_run_sees_it_pass(fleet):
    fleet.faults["b"] = "no GPU"
    assert list(fleet.play("maintain", **REBOOT)) == ["b"]
    assert list(fleet.play("site")) == ["b"]
    assert states(fleet) == ["serving", "cordoned noted", "serving"]
    fleet.pod("tolerant", "b")
    del fleet.faults["b"]
    assert (fleet.play("site"), states(fleet), fleet.cluster.evicted) == ({}, ["serving"] * 3, [])
    assert steps_taken(fleet, "b") == ["cordon", "free", "resume", "validate", "uncordon"]


def test_a_stopped_node_that_fails_again_before_its_change_still_stays_out(fleet):
    leave_in_a_roll(fleet, "a")
    fleet.before["a", "free"] = fail
    assert (list(fleet.play("maintain", hosts=["a"], **REBOOT)), fleet.state("a")) == (["a"], "cordoned noted")


@pytest.mark.parametrize("step", ["cordon", "free"])
def test_a_job_that_comes_after_the_plan_keeps_its_node(fleet, hooks, step):
    fleet.before["a", step] = lambda: fleet.pod("late", "a")
    assert "team/late began to use" in fleet.play("site", **CHANGE, **hooks)["a"]
    assert (states(fleet), fleet.cluster.evicted) == (["serving"] * 3, [])
    assert fleet.stopped == {"changed": False, "undoes_hook": True}


@pytest.mark.parametrize("drain", ["wait", "idle-only"])
@pytest.mark.parametrize("moment", ["cordon", "pause"])
@pytest.mark.parametrize("user", ["pod", "process"])
def test_a_busy_node_is_put_off_whatever_the_consent_and_the_roll_goes_on(fleet, hooks, drain, moment, user):
    def arrive(name, patch):
        if name == "a" and ("paused" if moment == "pause" else "'unschedulable': True") in str(patch):
            process = {"pid": 7, "name": "python", "pod_uid": None}
            fleet.pod("late", "a") if user == "pod" else fleet.facts["a"]["gpus"][0]["processes"].append(process)

    fleet.cluster.on_patch = arrive
    failures = fleet.play("maintain", gpu_drain=drain, gpu_drain_timeout=0, **REBOOT, **hooks)
    assert (list(failures), states(fleet), fleet.cluster.evicted) == (["a"], ["serving"] * 3, [])
    assert (steps_taken(fleet, "a")[-2:], "reboot" in steps_taken(fleet, "a")) == (["after", "end"], False)
    assert "reboot" in steps_taken(fleet, "c")


def test_a_wait_ends_with_the_job_and_then_evicts_the_other_pods(fleet, monkeypatch):
    fleet.pod("job", "a")
    fleet.pod("web", "a", {})
    pods = fleet.cluster.objects["pods"]
    monkeypatch.setattr("time.sleep", lambda _seconds: pods[0]["metadata"]["name"] == "job" and pods.pop(0))
    assert (fleet.play("maintain", hosts=["a"], gpu_drain="wait", **REBOOT), fleet.cluster.evicted) == ({}, ["web"])


def test_a_job_that_appears_in_the_change_stops_the_reboot(fleet):
    fleet.before["a", "reboot"] = lambda: fleet.pod("late", "a")
    assert list(fleet.play("maintain", gpu_drain="idle-only", **REBOOT)) == ["a"]
    assert (fleet.state("a"), fleet.cluster.evicted, "reboot" in steps_taken(fleet, "a")) == (
        "cordoned noted",
        [],
        False,
    )


@pytest.mark.parametrize("step", ["cordon", "uncordon"])
def test_a_cordon_of_someone_else_s_from_before_the_turn_outlasts_it(fleet, step):
    fleet.before["a", step] = lambda: fleet.patch("a", spec={"unschedulable": True})
    assert fleet.play("maintain", **REBOOT) == {}
    assert fleet.state("a") == ("cordoned" if step == "cordon" else "serving")


def test_a_node_that_is_uncordoned_is_left_alone_before_its_change_and_cordoned_again_in_it(fleet):
    fleet.pod("job", "a")
    fleet.patch("b", spec={"unschedulable": True})
    for host, step in (("a", "free"), ("b", "reboot")):
        fleet.before[host, step] = lambda host=host: fleet.patch(host, spec={"unschedulable": None})
    assert (list(fleet.play("maintain", **REBOOT)), fleet.cluster.evicted) == (["a"], [])
    assert ("b reboot: cordoned paused noted" in fleet.trace, states(fleet)) == (True, ["serving"] * 3)


@pytest.mark.parametrize("step", ["cordon", "free", "reboot", "uncordon"])
def test_a_run_that_has_lost_its_lease_changes_nothing_more(fleet, step):
    fleet.plan("maintain", **REBOOT)
    fleet.take_turn("a", until=step)
    fleet.cluster.lease, before = None, fleet.state("a")
    fleet.take_turn("a")
    assert (fleet.state("a"), "no longer holds" in fleet.run.recall("failure", "a")) == (before, True)


@pytest.mark.parametrize("step", ["cordon", "free", "reboot"])
def test_a_node_that_was_made_anew_is_not_drained(fleet, step):
    fleet.before["a", step] = lambda: (fleet.patch("a", metadata={"uid": "new"}), fleet.pod("job", "a"))
    assert ("no longer the Node" in fleet.play("maintain", **REBOOT)["a"], fleet.cluster.evicted) == (True, [])


def test_no_reboot_without_consent_outside_the_roll_or_of_the_controller(fleet):
    run = fleet.plan("maintain", **REBOOT)
    fleet.take_turn("a", until="reboot")
    turn, survey = run.turn("a"), run.survey("a")
    for change in ({"has_consent": False}, {"rolls": False}, {"has_consent": False, "rolls": False, "node": ""}):
        run.give_turn("a", turn._replace(**change))
        with pytest.raises(GpuError, match="Run again with gpu_allow_disruption"):
            fleet.step("a", "rebooting")
    with pytest.raises(GpuError, match="needs gpu_allow_disruption"):
        fleet.context.roll().empty(turn._replace(has_consent=False))
    run.give_turn("a", turn._replace(rolls=False, node=""))
    assert fleet.step("a", "rebooting") == {"changed": False, "evicted": []}
    run.note("survey", survey | {"is_controller": True}, "a")
    with pytest.raises(GpuError, match="runs Ansible"):
        fleet.step("a", "rebooting")


def test_a_step_out_of_its_place_is_refused(fleet):
    fleet.plan("maintain", **REBOOT)
    fleet.take_turn("a", until="reboot")
    with pytest.raises(GpuError, match="not the next"):
        fleet.step("a", "uncordon", is_planned=True)


def test_never_more_nodes_go_out_than_the_batch(fleet):
    fleet.plan("maintain", gpu_roll_batch=2, **REBOOT)
    leave_in_a_roll(fleet, "a")
    fleet.cluster.node("b")["status"]["conditions"][0]["status"] = "False"
    fleet.take_turn("c")
    assert (fleet.state("c"), "no more nodes may go out" in fleet.run.recall("failure", "c")) == ("serving", True)


def test_once_one_has_come_through_a_whole_batch_goes_out(fleet):
    assert (fleet.play("maintain", gpu_roll_batch=2, **REBOOT), fleet.rounds) == ({}, ["a", "bc"])


def test_the_next_node_goes_alone_if_the_first_was_put_off(fleet):
    fleet.before["a", "free"] = lambda: fleet.pod("late", "a")
    assert list(fleet.play("maintain", gpu_roll_batch=2, gpu_drain="idle-only", **REBOOT)) == ["a"]
    assert fleet.rounds == ["a", "b", "c"]


def test_the_order_is_out_then_idle_then_busy(monkeypatch):
    fleet = Rehearsal(monkeypatch, *"abcdef")
    fleet.pod("job", "a")
    for name in "def":
        leave_in_a_roll(fleet, name)
    assert fleet.play("maintain", hosts=list("abcde"), gpu_roll_batch=3, **REBOOT) == {}
    assert fleet.rounds == ["d", "eb", "ca"]


def test_nodes_that_are_out_already_need_no_place_and_all_others_do(fleet):
    for name in "ab":
        leave_in_a_roll(fleet, name)
    assert fleet.play("maintain", hosts=["a"], **REBOOT) == {}
    assert "no more nodes may go out" in fleet.play("maintain", hosts=["a", "c"], **REBOOT)["a"]
    assert fleet.trace == []


def test_maintenance_takes_a_node_out_holds_it_and_brings_it_in(fleet, hooks):
    fleet.pod("web", "a", {})
    assert "3 nodes would be out" in fleet.play("maintain", gpu_roll_batch=2, **OUT)["a"]
    assert fleet.play("maintain", hosts=["a", "b"], gpu_roll_batch=2, gpu_maintenance_reason="a fan", **OUT) == {}
    assert (fleet.state("a"), fleet.note("a")["maintenance"]) == ("cordoned paused noted", "a fan")
    assert "no more nodes may go out" in fleet.play("maintain", hosts=["c"], gpu_roll_batch=2, **OUT)["c"]
    assert "in maintenance" in fleet.play("maintain", hosts=["a"], **REBOOT)["a"]
    assert (fleet.trace, fleet.cluster.evicted) == ([], ["web"])

    fence(fleet, "a")
    fleet.faults["b"] = "no GPU"
    assert list(fleet.play("maintain", **IN, **hooks)) == ["b"]
    assert steps_taken(fleet, "a") == ["cordon", "free", "resume", "validate", "after", "uncordon"]
    assert (fleet.state("a"), fleet.cluster.node("a")["spec"].get("taints") or []) == ("serving", [])
    assert (fleet.state("b"), fleet.note("b")["maintenance"]) == ("cordoned noted", "a fan")


def test_a_stopped_node_that_is_fenced_is_finished_unvalidated_and_keeps_its_fence(fleet):
    leave_in_a_roll(fleet, "a")
    fence(fleet, "a")
    fleet.faults["a"] = "sick"
    assert fleet.play("site") == {}
    assert (fleet.state("a"), fleet.cluster.node("a")["spec"]["taints"]) == ("serving", [FENCE])


def test_a_burn_in_s_hold_is_ended_without_a_roll(fleet):
    leave_in_a_roll(fleet, "a", is_hold=True, changed=False)
    assert (fleet.play("site"), fleet.trace) == ({}, ["a uncordon: serving", "a end: serving"])


@pytest.mark.parametrize("maintenance", [None, "a fan"])
def test_a_node_that_leaves_keeps_only_the_cordon_of_its_maintenance(fleet, hooks, maintenance):
    fleet.pod("job", "a")
    fleet.pod("web", "a", {})
    if maintenance:
        leave_in_a_roll(fleet, "a", maintenance=maintenance)
    fleet.plan("uninstall", hosts=["a"], **CONSENT, **hooks)
    fleet.take_turn("a")
    assert (steps_taken(fleet, "a"), fleet.cluster.evicted) == (["cordon", "free", "leave"], ["job"])
    assert fleet.state("a") == ("cordoned" if maintenance else "serving")
    assert not {RELEASE, CARDS} & {
        *fleet.cluster.node("a")["metadata"]["labels"],
        *fleet.cluster.node("a")["metadata"]["annotations"],
    }


@pytest.mark.parametrize("late", [None, "pod", "process", "plugin"])
def test_a_node_that_offers_nothing_changes_with_no_cordon_if_it_is_still_unused(fleet, late):
    without_plugin(fleet, "a")
    fleet.pod("web", "a", {})
    process = {"pid": 7, "name": "python", "pod_uid": "web"}
    fleet.before["a", "unused"] = {
        None: lambda: None,
        "pod": lambda: fleet.pod("late", "a"),
        "process": lambda: fleet.facts["a"]["gpus"][0]["processes"].append(process),
        "plugin": lambda: fleet.patch("a", metadata={"labels": {RELEASE: "nvdp"}}),
    }[late]
    assert list(fleet.play("site", hosts=["a"], **CHANGE)) == (["a"] if late else [])
    assert steps_taken(fleet, "a") == ([] if late else ["unused", "parts", "read", "end"])
    assert (fleet.run.recall("stopped"), fleet.state("a")) == (None, "serving")


@pytest.mark.parametrize("fault", [None, "card", "driver"])
def test_a_node_with_no_plugin_comes_back_only_with_its_cards_and_its_driver(fleet, fault):
    without_plugin(fleet, "a")
    facts = fleet.facts["a"]
    facts["pci"].append({**facts["pci"][0], "bus_id": "0000:99:00.0"})
    facts["gpus"].append({**facts["gpus"][0], "bus_id": "0000:99:00.0", "index": 1, "uuid": "GPU-2"})
    fleet.before["a", "read"] = {
        None: lambda: None,
        "card": lambda: (facts["pci"].pop(), facts["gpus"].pop()),
        "driver": lambda: facts["driver"].update(state="not-loaded", message="no module"),
    }[fault]
    assert list(fleet.play("maintain", hosts=["a"], **REBOOT)) == (["a"] if fault else [])
    assert fleet.state("a") == ("cordoned noted" if fault else "serving")


def test_a_node_whose_plugin_is_another_s_is_refused(fleet):
    without_plugin(fleet, "a")
    fleet.cluster.node("a")["status"]["allocatable"] = {"nvidia.com/gpu": "1"}
    assert "cannot stop" in fleet.play("maintain", **REBOOT)["a"]


def test_what_is_not_done_is_not_success(fleet):
    fleet.cluster.objects["nodes"].remove(fleet.cluster.node("c"))
    fleet.plan("maintain", **REBOOT)
    fleet.take_turn("a", until="resume")
    fleet_steps.conclude(fleet.context)
    failures = fleet.run.verdict["failures"]
    assert ["not finished" in failures["a"], "not finished" in failures["b"], "not a Node" in failures["c"]] == [
        True
    ] * 3
    assert (states(fleet), fleet.cluster.lease) == (["cordoned noted", "serving"], None)


def test_a_host_that_ansible_has_failed_is_not_failed_again(fleet):
    without_plugin(fleet, "a")
    fleet.plan("site", **CHANGE)
    fleet.run.note("failure", DROPPED, "b")
    fleet.take_turn("c")
    fleet_steps.conclude(fleet.context)
    assert (fleet.run.verdict["failures"], fleet_steps.live_hosts(fleet.context)) == ({}, ["c"])


def test_the_goal_s_own_errors_fail_their_hosts(fleet, monkeypatch):
    monkeypatch.setattr(fleet_steps.Site, "conclude", lambda _goal: ({"changed": False}, {"b": "no GPU"}))
    assert fleet.play("site") == {"b": "no GPU"}


def test_a_late_process_in_any_pod_needs_consent_and_a_stranger_stops_a_reboot_under_idle_only(fleet):
    fleet.pod("web", "a", {})
    processes = fleet.facts["a"]["gpus"][0]["processes"]
    fleet.before["a", "free"] = lambda: processes.append({"pid": 7, "name": "python", "pod_uid": "web"})
    assert "team/web began to use" in fleet.play("site", **CHANGE)["a"]
    processes.clear()
    fleet.before["a", "reboot"] = lambda: processes.append({"pid": 7, "name": "python", "pod_uid": None})
    assert "it runs python (pid 7)" in fleet.play("maintain", gpu_drain="idle-only", **REBOOT)["a"]


def test_a_job_that_comes_between_the_wait_and_the_drain_puts_the_node_off(fleet):
    fleet.plan("maintain", gpu_drain="wait", **REBOOT)
    fleet.take_turn("a", until="free")
    roll = fleet.context.roll()
    roll.read_use = lambda: fleet.pod("late", "a") or CardUse()
    with pytest.raises(NodeBusy, match="team/late did not end"):
        roll.free([fleet.run.turn("a")])
    assert fleet.cluster.evicted == []


def test_taking_out_cordons_and_frees_each_node_and_pauses_no_operator_s_pods(fleet):
    without_plugin(fleet, "b")
    fleet.pod("job", "a")
    fleet.plan("maintain", gpu_roll_batch=2, **REBOOT)
    assert fleet.context.roll().take_out([fleet.run.turn(host) for host in "ab"]) == ["team/job"]
    assert states(fleet) == ["cordoned paused noted", "cordoned noted", "serving"]
    assert "paused-operands" not in str(fleet.cluster.objects["nodes"])


def test_a_node_does_not_count_against_its_own_place_and_a_hold_needs_none(fleet):
    leave_in_a_roll(fleet, "a")
    fleet.patch("a", spec={"unschedulable": None})
    fleet.plan("maintain", hosts=["a"], **REBOOT)
    fleet.take_turn("a", until="reboot")
    fleet.context.roll().cordon(fleet.run.turn("a")._replace(node="b", uid="b", is_hold=True))
    assert (fleet.state("a"), fleet.note("b")["is_hold"]) == ("cordoned paused noted", True)


def test_a_node_whose_note_was_removed_is_not_rebooted(fleet):
    fleet.before["a", "reboot"] = lambda: fleet.patch("a", metadata={"annotations": {"gpufleet.cluster/roll": None}})
    assert "someone has removed the annotation" in fleet.play("maintain", **REBOOT)["a"]


@pytest.mark.parametrize("step", ["rebooted", "read", "loaded", "end"])
def test_the_steps_after_a_reboot_that_change_nothing_need_no_lease(fleet, step):
    fleet.plan("maintain", **REBOOT)
    fleet.cluster.lease = None
    assert not fleet.step("a", step).get("changed")


def test_a_driver_that_does_not_work_after_its_change_fails_the_turn(fleet):
    fleet.plan("maintain", **REBOOT)
    fleet.facts["a"]["driver"].update(state="not-loaded", message="No module.")
    with pytest.raises(GpuError, match="The driver does not work: No module"):
        fleet.step("a", "loaded")


def test_a_failure_before_the_cordon_gives_back_no_node(fleet, hooks):
    leave_in_a_roll(fleet, "a", changed=False)
    fleet.before["a", "before"] = fail
    assert (list(fleet.play("maintain", **REBOOT, **hooks)), fleet.state("a")) == (["a"], "cordoned noted")


@pytest.mark.parametrize("hook", [None, "gpu_roll_before", "gpu_roll_after"])
@pytest.mark.parametrize("kind", ["reboot", "out"])
def test_which_hook_follows_a_node_that_is_put_off(fleet, hooks, hook, kind):
    fleet.before["a", "free"] = lambda: fleet.pod("late", "a")
    chosen = {hook: hooks[hook]} if hook else {}
    fleet.play("maintain", hosts=["a"], gpu_drain="idle-only", gpu_maintenance=kind, **CONSENT, **chosen)
    undoes = (hook, kind) in (("gpu_roll_after", "reboot"), ("gpu_roll_before", "out"))
    assert ("after" in steps_taken(fleet, "a"), fleet.run.turn("a").rolls) == (undoes, False)


@pytest.mark.parametrize("danger", ["an unfinished change", "a new kernel"])
@pytest.mark.parametrize("is_planned", [True, False])
def test_the_reboot_itself_asks_whether_the_node_would_have_a_driver(fleet, danger, is_planned):
    def arise():
        facts = fleet.facts["a"]
        if danger == "a new kernel":
            facts["system"]["next_kernel"], facts["platform"]["next_kernel_has_module"] = "9.9.9", False
        else:
            facts["files"]["/var/lib/gpufleet/driver-trial.json"] = ""

    fleet.before["a", "free"] = arise
    if not is_planned:
        fleet.before["a", "read"] = lambda: fleet.step("a", "rebooting")
    failures = fleet.play("maintain", **REBOOT) if is_planned else fleet.play("site", **CHANGE, **CONSENT)
    assert "The node is not rebooted" in failures["a"]


def test_a_host_never_reads_half_of_what_another_is_noting(fleet, monkeypatch):
    run, write, seen = fleet.plan("maintain", **REBOOT), Path.write_text, []

    def slowly(path, text):
        write(path, "")
        seen.append((run.progress("a")["may_take"], run.names_with("progress")))
        write(path, text)

    monkeypatch.setattr(Path, "write_text", slowly)
    run.let_take("a", None)
    assert (seen, run.progress("a")["may_take"]) == ([(0, list("abc"))], None)
