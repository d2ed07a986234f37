"""Which nodes a plan takes, in what order, and what it refuses."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.eviction_risks import EvictionRisks
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.node_marks import wanted_marks
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run import fleet_steps, planner
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.goals import site
from support.rehearsal import (
    CHANGE,
    CONSENT,
    IN,
    OUT,
    REBOOT,
    RELEASE,
    Rehearsal,
    fence,
    leave_in_a_roll,
    states,
    steps_taken,
    without_plugin,
)

PATCH = {"gpu_maintenance": "patch", **CONSENT}
UPGRADE = {"upgrade": {"packages": {"bash": "2"}, "kernel": "6.2", "obstacle": None}}


@pytest.fixture
def fleet(monkeypatch):
    monkeypatch.setattr(site, "plan_cluster", lambda *_: None)  # Helm's part, which tests/light has
    return Rehearsal(monkeypatch, *"abcde")


def refusal(run):
    return "\n".join(run.verdict["failures"].values())


def test_the_plan_says_what_each_turn_does(fleet, tmp_path):
    (hook := tmp_path / "hook.yml").write_text("[]")
    fleet.pod("job", "a")
    fleet.patch("b", spec={"unschedulable": True})
    fleet.facts["b"]["gpus"][0]["processes"] = [{"pid": 7, "name": "python", "pod_uid": None}]
    fleet.variables["a"] = dict.fromkeys(("gpu_roll_before", "gpu_roll_after"), str(hook))
    fleet.plan("maintain", hosts=["a", "b"], **REBOOT)
    assert fleet.context.said == [
        "PLAN",
        "a:",
        f"  - run {hook}",
        "  - cordon, and evict team/job",
        "  - reboot",
        f"  - validate, run {hook}, and uncordon",
        "  warning: team/job has no controller, so it will not come back",
        "  resources: gpu=1 -> gpu=1",
        "b:",
        "  - cordon, and evict no pod",
        "  - reboot",
        "  - validate, and leave cordoned as it was",
        "  warning: python (pid 7) uses a card from outside any pod.",
        "  resources: gpu=1 -> gpu=1",
    ]


@pytest.mark.parametrize("work", ["reboot", "patch", "driver"])
def test_a_new_kernel_or_driver_is_tried_on_each_kind_of_machine_and_on_an_idle_one(fleet, work):
    fleet.pod("job", "a")
    fleet.facts["d"]["pci"][0]["pci_device"] = "20b0"
    fleet.facts["e"]["machine"] = "aarch64"
    for name in fleet.facts:
        parts = fleet.survey(name)["work"]
        parts["driver"]["disrupts"] = ["reload"] * (work == "driver")
        fleet.in_survey[name] = UPGRADE | {"work": parts}
    fleet.play("maintain", gpu_roll_batch=3, **(PATCH if work == "patch" else REBOOT))
    assert fleet.rounds == (["b", "cde", "a"] if work == "reboot" else ["b", "dec", "a"])


def test_a_kernel_is_proved_while_the_node_still_serves(fleet):
    fleet.in_survey["a"] = UPGRADE
    assert fleet.play("maintain", hosts=["a"], **PATCH) == {}
    assert steps_taken(fleet, "a") == ["kernel", "cordon", "free", "patch", "read", "resume", "validate", "uncordon"]


def test_the_nodes_that_are_out_go_first_and_a_change_reaches_one_of_them_alone(fleet):
    for name in "abc":
        leave_in_a_roll(fleet, name)
    assert (fleet.play("maintain", gpu_roll_batch=2, **REBOOT), fleet.rounds) == ({}, ["a", "bc", "de"])


def test_a_pod_that_uses_a_card_unasked_makes_its_node_busy_even_in_a_daemonset(fleet):
    fleet.pod("unasked", "a", {})
    fleet.pod("daemon", "b", {}, ownerReferences=[{"kind": "DaemonSet", "controller": True}])
    for host, uid in (("a", "unasked"), ("b", "daemon")):
        fleet.facts[host]["gpus"][0]["processes"] = [{"pid": 7, "name": "python", "pod_uid": uid}]
    assert list(fleet.plan("site", **CHANGE).verdict["failures"]) == ["a", "b"]
    assert fleet.plan("site", **CHANGE, **CONSENT).schedule["rolling"][-1] == "a"
    assert fleet.run.turn("a").lines[0].startswith("cordon, and evict team/unasked")


def test_only_a_run_with_work_takes_the_lease_and_only_one_with_the_plugin_installs(fleet):
    def seen(**keywords):
        schedule = fleet.plan("site", hosts=["a"], **keywords).schedule
        return schedule["has_work"], schedule["installs"], schedule["planned"], bool(fleet.cluster.lease)

    assert seen(tags=["plugin"]) == (False, False, [], False)
    assert seen(tags=["plugin"], gpu_replicas=2) == (True, True, ["a"], True)
    assert (fleet.run.schedule["rolling"], fleet.run.schedule["in_service"]) == ([], [])
    assert "restart the" in str(fleet.context.said)
    assert seen(**CHANGE) == (True, False, ["a"], True)


def test_a_held_node_fails_every_run_that_installs_and_else_only_one_that_has_work_for_it(fleet):
    fence(fleet, "a")
    assert (fleet.play("site"), list(fleet.play("site", tags=["plugin"]))) == ({}, ["a"])
    assert ("it is fenced" in fleet.play("site", **CHANGE)["a"], steps_taken(fleet, "a")) == (True, [])


def test_a_node_with_no_plugin_gets_one_only_from_a_run_that_installs(fleet):
    without_plugin(fleet, "a")
    assert fleet.plan("site", hosts=["a"], tags=["plugin"]).turn("a").has_plugin
    assert not fleet.plan("site", hosts=["a"], **CHANGE).turn("a").has_plugin


def test_a_paused_plugin_takes_a_place_unless_the_run_starts_it_again_first(fleet):
    fleet.patch("b", metadata={"labels": {RELEASE: "paused"}})
    fleet.variables["a"] = CHANGE
    assert "b (its plugin is paused)" in refusal(fleet.plan("site", hosts=["a"]))
    assert fleet.plan("site", hosts=["a", "b"], tags=["toolkit", "plugin"]).schedule["rolling"] == ["a"]
    fleet.cluster.node("b")["status"]["conditions"][0]["status"] = "False"
    assert "b (not Ready)" in refusal(fleet.plan("site", hosts=["a", "b"], tags=["toolkit", "plugin"]))


def test_a_stopped_hold_takes_no_place(fleet):
    leave_in_a_roll(fleet, "b", is_hold=True, changed=False)
    fleet.variables["a"] = CHANGE
    assert (fleet.play("site"), "parts" in steps_taken(fleet, "a"), states(fleet)) == ({}, True, ["serving"] * 5)


def test_maintenance_counts_the_nodes_that_are_out_once(fleet):
    assert fleet.play("maintain", hosts=["a"], **OUT) == {}
    assert "3 nodes would be out" in refusal(fleet.plan("maintain", hosts=["b", "c"], gpu_roll_batch=2, **OUT))
    assert fleet.play("maintain", hosts=["a", "b"], gpu_roll_batch=2, gpu_maintenance_reason="new", **OUT) == {}


@pytest.mark.parametrize("batch", [0, 1001])
def test_a_batch_has_limits(fleet, batch):
    with pytest.raises(GpuError, match="gpu_roll_batch"):
        fleet.plan("maintain", gpu_roll_batch=batch, **REBOOT)


def test_what_cannot_work_is_refused(fleet):
    fleet.in_survey["a"] = {"is_controller": True}
    assert list(fleet.plan("maintain", **REBOOT).verdict["failures"]) == ["a"]
    fleet.in_survey["a"] = {"refusals": {"mig": "no such layout"}}
    assert "a: no such layout" in refusal(fleet.plan("site")) + refusal(fleet.plan("host-role"))
    fleet.in_survey["a"] = {"kind": "bad-input", "reason": "gpu_count is no number"}
    assert "gpu_count" in refusal(fleet.plan("site")) and "gpu_count" in refusal(fleet.plan("site", tags=["validate"]))
    fleet.in_survey["a"] = {"needs_idle_gpus": True, "steps": ["change"]}
    assert "a: it must go out of service" in refusal(fleet.plan("plugin-role", tags=["plugin"]))


def test_a_new_mps_config_needs_a_run_that_installs_and_the_refusal_names_a_way(fleet):
    fleet.variables["a"] = {"gpu_sharing": "mps", "gpu_replicas": 2}
    assert "with the tag plugin too" in refusal(fleet.plan("site", **CHANGE))
    assert fleet.plan("site", tags=["toolkit", "plugin"], **CHANGE).verdict is None
    leave_in_a_roll(fleet, "a", maintenance="a fan")
    assert "with the settings that it had" in refusal(fleet.plan("maintain", **IN))
    fleet.patch("a", metadata=wanted_marks(fleet.survey("a"), "nvdp"))
    assert fleet.play("maintain", **IN) == {}


def test_no_plugin_is_restarted_while_a_change_of_it_is_on_trial(fleet):
    fleet.patch("e", metadata={"annotations": {"gpufleet.cluster/plugin-change": "{}"}})
    assert "on trial" in refusal(fleet.plan("maintain", hosts=["a"], **REBOOT))
    assert fleet.plan("maintain", hosts=["a"], **OUT).verdict is None


def test_a_host_that_is_left_out_fails_where_the_goal_needs_every_host(fleet):
    fleet.in_survey["a"] = {"kind": "unreachable", "reason": "no route"}
    fleet.facts["b"]["pci"][0]["driver"] = "vfio-pci"
    fleet.facts["c"]["pci"].clear()
    fleet.cluster.objects["nodes"].remove(fleet.cluster.node("d"))
    assert fleet.play("site") == {
        "a": "left out: no route.",
        "b": "left out: every GPU is bound to vfio-pci.",
        "c": "left out: no NVIDIA GPU on the bus.",
        "d": "left out: not a Node of this cluster.",
    }
    assert fleet.plan("host-role", **CHANGE).schedule["undone"] == {}
    assert (fleet.run.schedule["in_service"], fleet.cluster.lease) == (["d", "e"], None)


def test_a_run_with_no_plan_has_a_verdict_too(fleet):
    assert fleet.plan("site", tags=["validate"]).schedule is None
    fleet_steps.conclude(fleet.context)
    assert fleet.run.verdict == {"failures": {}, "ends_playbook": False}


def test_an_obstacle_of_one_node_outlasts_the_planning_of_the_next(fleet, monkeypatch):
    monkeypatch.setattr(EvictionRisks, "obstacles", lambda _risks, pods: ["its budget forbids it"] * len(pods))
    fleet.pod("job", "a")
    leave_in_a_roll(fleet, "e")
    fleet.patch("d", metadata={"annotations": {"gpufleet.cluster/plugin-change": "{}"}})
    told = refusal(fleet.plan("maintain", hosts=["a", "b"], **REBOOT))
    assert all(words in told for words in ("its budget forbids it", "on trial", "no more nodes may go out"))


def test_by_default_one_node_is_out_at_a_time(fleet):
    assert (fleet.play("maintain", **REBOOT), fleet.rounds) == ({}, list("abcde"))


def test_a_host_that_is_left_for_lack_of_consent_brings_no_obstacle(fleet, monkeypatch):
    fleet.pod("job", "a")
    monkeypatch.setattr(EvictionRisks, "obstacles", lambda _risks, pods: ["a budget forbids it"] * len(pods))
    assert list(fleet.play("site", gpu_skip_unconsented=True, **CHANGE)) == ["a"]
    assert "parts" in steps_taken(fleet, "b")


def test_a_busy_host_that_idle_only_leaves_fails_the_run(fleet):
    fleet.pod("job", "a")
    assert "it runs team/job" in fleet.play("maintain", gpu_drain="idle-only", **REBOOT)["a"]


def test_an_obstacle_outlasts_a_full_batch(fleet, monkeypatch):
    fleet.pod("job", "a")
    for name in "ab":
        leave_in_a_roll(fleet, name)
    monkeypatch.setattr(EvictionRisks, "obstacles", lambda _risks, pods: ["a budget forbids it"] * len(pods))
    assert "a budget forbids it" in fleet.play("maintain", hosts=["a"], **REBOOT)["a"]


def test_turning_mig_off_needs_consent_on_a_node_with_no_plugin_too(fleet):
    without_plugin(fleet, "a")
    gpu = fleet.facts["a"]["gpus"][0]
    gpu["mig_enabled"], fleet.facts["a"]["mig_at_boot"] = True, {gpu["bus_id"]: "all-1g.5gb"}
    assert "the run would turn MIG off" in refusal(fleet.plan("uninstall", hosts=["a"]))


def test_a_host_that_is_no_node_fails_by_itself_whatever_does_not_fit_it(fleet):
    fleet.cluster.objects["nodes"].remove(fleet.cluster.node("a"))
    fleet.in_survey["a"] = {"refusals": {"mig": "no such layout"}}
    assert fleet.play("maintain", hosts=["a", "b"], **REBOOT) == {"a": "left out: not a Node of this cluster."}
    assert "reboot" in steps_taken(fleet, "b")


def test_a_host_that_has_a_turn_is_not_left_out(fleet):
    fleet.facts["a"]["pci"].clear()
    fleet.in_survey["a"] = {"parts": ["driver"]}
    assert fleet.plan("maintain", hosts=["a"], **REBOOT).schedule["undone"] == {}


def test_a_burn_in_asks_the_hosts_whether_it_has_a_cluster(fleet):
    fleet.facts["a"]["kubelet"]["is_running"] = True
    assert fleet.plan("burn_in", hosts=["a"]).turn("a").node == "a"


def test_the_operator_s_dangers_count_only_for_a_node_that_will_run_its_pods_again(fleet, monkeypatch):
    def dangers(_fleet, installation, hosts):
        assert installation is fleet.context.installation
        return [(host, "it would wipe the layout") for host in hosts]

    monkeypatch.setattr(planner, "operator_dangers", dangers)
    fleet.facts["a"]["kubelet"]["is_running"] = True
    assert "wipe the layout" in refusal(fleet.plan("maintain", hosts=["a"], **REBOOT))
    assert [fleet.plan(goal, hosts=["a"]).verdict for goal in ("uninstall", "burn_in")] == [None, None]
