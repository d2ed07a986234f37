"""The last steps of a turn: on which config a node comes back, and what it must have proved."""

from contextlib import nullcontext
from datetime import UTC, datetime, timedelta

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.fence import fence_of
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.installation import Installation
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.node_control import NodeControl
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.node_marks import needs_marks, wanted_marks
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.turn import Step
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run import fleet_steps, turn_steps
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.goals import repair, site
from support.burn_in import readings_for
from support.rehearsal import (
    CHANGE,
    IN,
    OUT,
    REBOOT,
    Rehearsal,
    fence,
    leave_in_a_roll,
    without_plugin,
)

ACCESS, CARDS = "gpufleet.cluster/access", "gpufleet.cluster/cards"


@pytest.fixture
def fleet(monkeypatch):
    return Rehearsal(monkeypatch, "a", "b", "c")


@pytest.mark.parametrize(("sharing", "is_changed"), [("mps", False), ("time-slicing", False), ("time-slicing", True)])
def test_a_node_comes_back_on_its_config_and_a_running_mps_daemon_is_left_alone(fleet, sharing, is_changed):
    fleet.variables["a"] = {"gpu_sharing": sharing, "gpu_replicas": 2}
    fleet.patch("a", metadata=wanted_marks(fleet.survey("a"), "nvdp"))
    leave_in_a_roll(fleet, "a", maintenance="a fan")
    fleet.variables["a"]["gpu_replicas"] += is_changed
    patches = []
    fleet.cluster.on_patch = lambda _name, patch: patches.append(str(patch))
    assert fleet.play("maintain", hosts=["a"], **IN) == {}
    assert not needs_marks(fleet.survey("a"), fleet.cluster.node("a"), "nvdp")
    assert any("paused" in patch for patch in patches) == (sharing != "mps")


def test_an_mps_node_that_was_drained_gets_its_plugin_back(fleet):
    fleet.variables["a"] = {"gpu_sharing": "mps", "gpu_replicas": 2}
    fleet.patch("a", metadata=wanted_marks(fleet.survey("a"), "nvdp"))
    assert fleet.play("maintain", hosts=["a"], **OUT) == fleet.play("maintain", hosts=["a"], **IN) == {}
    assert fleet.state("a") == "serving"


@pytest.mark.parametrize(
    ("had_driver", "parts", "fails"), [(False, [], False), (False, ["driver"], True), (True, [], True)]
)
def test_a_node_with_no_plugin_needs_a_driver_if_it_had_one_or_was_to_get_one(fleet, had_driver, parts, fails):
    without_plugin(fleet, "a")
    run = fleet.plan("maintain", hosts=["a"], **REBOOT)
    fleet.facts["a"]["driver"].update(state="not-loaded", message="no module")
    run.note("survey", fleet.survey("a") | {"parts": parts}, "a")
    run.give_turn("a", run.turn("a")._replace(had_driver=had_driver))
    with pytest.raises(GpuError, match="driver") if fails else nullcontext():
        fleet.step("a", "validate")


def test_a_node_with_no_plugin_is_held_to_gpu_count_and_needs_no_toolkit(fleet):
    without_plugin(fleet, "a")
    fleet.facts["a"]["toolkit"]["runtime"] = None
    assert fleet.play("maintain", hosts=["a"], **REBOOT) == {}
    assert "bus.count" in fleet.play("maintain", hosts=["a"], gpu_count=2, **REBOOT)["a"]


@pytest.mark.parametrize(
    ("remedy", "wrong_words", "tried", "has_given_up"),
    [
        ("restart", 0, ["restart"], False),
        ("reset", 0, ["reset"], False),
        ("burn-in", 0, ["burn-in"], False),
        ("burn-in", 3, ["burn-in"], True),
        ("burn-in", None, [], False),
    ],
)
def test_a_remedy_counts_as_tried_only_once_it_has_proved_something(fleet, remedy, wrong_words, tried, has_given_up):
    run, facts = fleet.plan("maintain", **REBOOT), fleet.facts["a"]
    fence(fleet, "a")
    run.give_turn("a", run.turn("a")._replace(remedy=remedy))
    readings = None if wrong_words is None else readings_for(facts, wrong_words=wrong_words)
    run.note("trial", {"skip": None, "before": facts, "readings": readings, "after": facts}, "a")
    with nullcontext() if tried else pytest.raises(GpuError, match="stays fenced"):
        fleet.step("a", "tried")
    note = fence_of(fleet.cluster.node("a"))
    assert (note["tried"], bool(note["given_up"])) == (tried, has_given_up)
    assert fleet.state("a") == ("paused" if remedy == "restart" else "serving")


@pytest.fixture
def written(fleet, monkeypatch):
    """The hosts whose configs were put in the cluster."""
    hosts = []
    monkeypatch.setattr(Installation, "configs_for", lambda _installation, survey: [survey["host"]])
    monkeypatch.setattr(turn_steps, "make_changes", lambda changes, check_mode: check_mode or hosts.extend(changes))
    return hosts


def test_a_node_s_config_is_in_the_cluster_before_its_plugin_starts(fleet, written):
    seen = []
    assert fleet.play("maintain", hosts=["a"], **OUT) == {}
    fleet.cluster.on_patch = lambda _name, patch: "'nvdp'" in str(patch) and seen.append(list(written))
    assert fleet.play("maintain", hosts=["a"], **IN) == {}
    assert seen[-1] == ["a"]


def test_a_running_mps_daemon_on_another_config_is_replaced(fleet):
    fleet.variables["a"] = {"gpu_sharing": "mps", "gpu_replicas": 2}
    fleet.patch("a", metadata=wanted_marks(fleet.survey("a"), "nvdp"))
    leave_in_a_roll(fleet, "a", maintenance="a fan")
    run = fleet.plan("maintain", hosts=["a"], **IN)
    fleet.variables["a"]["gpu_replicas"] = 4
    run.note("survey", fleet.survey("a"), "a")
    fleet.step("a", "resume")
    assert not needs_marks(fleet.survey("a"), fleet.cluster.node("a"), "nvdp")


@pytest.mark.parametrize(("work", "is_remembered"), [(IN, False), (REBOOT, True)])
def test_only_the_end_of_a_maintenance_forgets_the_faults_that_were_cured(fleet, work, is_remembered):
    cures = {"gpufleet.cluster/cures": '{"format": 1, "faults": {}}'}
    leave_in_a_roll(fleet, "a", maintenance=None if is_remembered else "a swap")
    fleet.patch("a", metadata={"annotations": cures})
    assert fleet.play("maintain", hosts=["a"], **work) == {}
    assert (cures.keys() <= fleet.cluster.node("a")["metadata"]["annotations"].keys()) == is_remembered


@pytest.mark.parametrize("answer", ["success", "failed"])
def test_a_node_comes_back_only_if_the_operator_s_manager_has_partitioned_it(fleet, written, answer):
    run = fleet.plan("maintain", hosts=["a"], **REBOOT)
    run.note("survey", fleet.survey("a") | {"mig_config": {"name": "halves"}}, "a")
    labels = fleet.cluster.node("a")["metadata"]["labels"]
    fleet.context.keep_claim = lambda: labels.update({"nvidia.com/mig.config.state": answer})
    with nullcontext() if answer == "success" else pytest.raises(GpuError, match="could not apply halves"):
        assert fleet.step("a", "partition") == {"changed": True}
    assert (written, labels["nvidia.com/mig.config"]) == (["a"], "halves")


def test_a_repair_waits_for_a_node_only_after_a_remedy(fleet, monkeypatch):
    run, waits = fleet.plan("maintain", hosts=["a"], **REBOOT, gpu_validate_timeout=7), []
    monkeypatch.setattr(repair.Repair, "fence", lambda _goal, host, seconds: waits.append((host.host_name, seconds)))
    for _round in range(2):
        run.give_turn("a", run.turn("a")._replace(steps=[Step("diagnose")]))
        run.note("progress", {**run.progress("a"), "taken": len(waits) + 1}, "a")
        assert fleet.step("a", "diagnose") == {"changed": None}
    assert waits == [("a", 0), ("a", 7)]


def test_a_host_that_vanished_in_its_turn_is_known_before_the_plugin_is_installed(fleet, monkeypatch):
    fleet.variables["a"] = CHANGE
    without_plugin(fleet, "a")
    run = fleet.plan("site")
    monkeypatch.setattr(site.Site, "install", lambda goal: {"failed": list(goal.run.of_hosts("failure"))})
    assert (run.schedule["in_service"], fleet_steps.install(fleet.context)) == (["a"], {"failed": ["a"]})


def test_a_fence_stays_while_the_long_test_that_was_asked_for_has_not_run(fleet):
    run, facts = fleet.plan("maintain", gpu_burn_in_dcgm_level=2, **REBOOT), fleet.facts["a"]
    fence(fleet, "a")
    run.give_turn("a", run.turn("a")._replace(remedy="burn-in"))
    run.note("trial", {"skip": None, "before": facts, "readings": readings_for(facts), "after": facts}, "a")
    with pytest.raises(GpuError, match="stays fenced"):
        fleet.step("a", "tried")


def test_a_node_comes_back_only_once_its_plugin_has_had_time_to_reload(monkeypatch):
    fleet, started, looks = Rehearsal(monkeypatch, "a"), datetime(2030, 1, 1, tzinfo=UTC), []

    def pods(_control, _node, _operands=None):
        if fleet.state("a") != "cordoned noted" or "a validate: cordoned noted" not in fleet.trace:
            return []
        fleet.cluster.now = started + timedelta(seconds=len(looks))
        looks.append(fleet.state("a"))
        return [{"status": {"containerStatuses": [{"state": {"running": {"startedAt": started.isoformat()}}}]}}]

    monkeypatch.setattr(NodeControl, "stack_pods", pods)
    assert fleet.play("maintain", **REBOOT) == {}
    assert (len(looks), fleet.state("a")) == (7, "serving")
