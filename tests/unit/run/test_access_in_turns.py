"""What a turn does to the way in which a node's pods get their cards."""

import pytest
from support.rehearsal import (
    CHANGE,
    IN,
    RELEASE,
    Rehearsal,
    leave_in_a_roll,
    steps_taken,
)

ACCESS, CARDS = "gpufleet.cluster/access", "gpufleet.cluster/cards"


@pytest.fixture
def fleet(monkeypatch):
    return Rehearsal(monkeypatch, "a", "b", "c")


def with_default_access(fleet, name, release=(2, 0, 0)):
    fleet.variables[name] = dict.fromkeys(("gpu_isolation", "nvidia_container_toolkit_default_runtime"))
    fleet.facts[name]["runtime"]["live"] |= {"release": list(release), "cdi": True}


@pytest.mark.parametrize(("goal", "variables"), [("site", {}), ("maintain", IN)])
def test_a_run_that_changes_no_release_leaves_a_node_of_an_earlier_one_as_it_is(fleet, goal, variables):
    with_default_access(fleet, "a")
    leave_in_a_roll(fleet, "a", maintenance="a fan" if variables else None)
    config = fleet.cluster.node("a")["metadata"]["labels"]["nvidia.com/device-plugin.config"]
    assert fleet.play(goal, hosts=["a"], **variables) == {}
    assert ("parts" in steps_taken(fleet, "a"), fleet.state("a")) == (False, "serving")
    assert fleet.cluster.node("a")["metadata"]["labels"]["nvidia.com/device-plugin.config"] == config


def test_cdi_is_refused_under_a_release_that_cannot_serve_it(fleet):
    with_default_access(fleet, "a")
    fleet.variables["a"] |= CHANGE
    plugin = fleet.cluster.daemonset("plugin", nodeSelector={RELEASE: "nvdp"})
    plugin["spec"]["updateStrategy"] = {"type": "RollingUpdate"}
    assert "must be upgraded first" in fleet.play("site", hosts=["a"])["a"]
    plugin["spec"]["template"]["spec"]["volumes"] = [{"name": "driver-root"}]
    assert fleet.play("site", hosts=["a"]) == {}


def test_a_node_does_not_come_in_with_less_isolation_than_it_had(fleet):
    with_default_access(fleet, "a")
    leave_in_a_roll(fleet, "a", maintenance="a fan")
    fleet.patch("a", metadata={"annotations": {ACCESS: '{"format": 1, "needs_class": false, "is_open": false}'}})
    assert "gpu_isolation=true" in fleet.play("maintain", hosts=["a"], **IN)["a"]


@pytest.mark.parametrize("is_busy", [False, True])
def test_the_toolkit_s_role_needs_consent_to_close_it_under_a_job(fleet, is_busy):
    fleet.facts["a"]["gpus"][0]["processes"] = [{"pid": 7, "name": "python", "pod_uid": "job"}] * is_busy
    assert bool(fleet.plan("host-role", hosts=["a"], **CHANGE).verdict) == is_busy
