"""Where the real scheduler puts NFD's pods, with the values that the collection gives the chart."""

import json

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.releases import wanted_releases
from support.cases import settings
from support.light_fleet import CHART, light_fleet

from lab.light import NODES
from lab.process import wait_until

TAINTS = {"control": ["dedicated"], "only": ["nvidia.com/gpu", "gpufleet.cluster/unvalidated"]}


@pytest.fixture(scope="module")
def fleet():
    """The one node that the master may use is in the middle of a roll."""
    with light_fleet("only") as fleet:
        for name, keys in TAINTS.items():
            taints = [{"key": key, "effect": "NoSchedule"} for key in keys]
            fleet.cluster.call("PATCH", f"{NODES}/{name}", {"spec": {"taints": taints}})
        rolling = {"metadata": {"labels": {"gpufleet.cluster/release": "paused"}}, "spec": {"unschedulable": True}}
        fleet.cluster.call("PATCH", f"{NODES}/only", rolling)
        images = {name: value for name, value in fleet.variables.items() if name.endswith("_image")}
        values = fleet.folder / "values.json"
        values.write_text(json.dumps(wanted_releases(settings(**images), [], "chart", True)["nvdp"]))
        fleet.helm("install", "nvdp", CHART, "--create-namespace", "--values", values)
        yield fleet


def pods_named(fleet, word):
    return [pod for pod in fleet.pods() if word in pod["metadata"]["name"]]


def test_the_master_runs_on_a_cordoned_and_gated_node(fleet):
    wait_until(lambda: [pod["spec"].get("nodeName") for pod in pods_named(fleet, "master")] == ["only"], "master", 20)


def test_the_worker_keeps_to_provisioned_nodes(fleet):
    wait_until(lambda: any(pod["spec"].get("nodeName") == "only" for pod in pods_named(fleet, "worker")), "worker", 20)
    assert len(pods_named(fleet, "worker")) == 1


def test_the_release_can_be_removed_where_every_node_is_tainted(fleet):
    fleet.helm("uninstall", "nvdp", "--timeout", "30s")
    assert fleet.helm("list", "--short") == ""
