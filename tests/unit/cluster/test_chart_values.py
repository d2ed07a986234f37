"""The values that the collection gives NVIDIA's charts."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.exporter import exporter_values
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.releases import wanted_releases
from support.cases import settings

EVERY_TAINT = [{"operator": "Exists", "effect": "NoSchedule"}, {"key": "CriticalAddonsOnly", "operator": "Exists"}]
CORDON, GATE = "node.kubernetes.io/unschedulable", "gpufleet.cluster/unvalidated"


def main_release(bundles_nfd=True, **values):
    return wanted_releases(settings(nvidia_device_plugin_values=values), [], "chart", bundles_nfd)["nvdp"]


def exporter(**values):
    return exporter_values(settings(dcgm_exporter_values=values), "chart", [], False)


def master_tolerates(values):
    return {toleration["key"] for toleration in values["nfd"]["master"]["tolerations"]}


def test_an_mps_release_has_the_values_that_the_first_release_gave_it():
    """Any difference is an upgrade of that release, which needs consent on every node with an MPS job."""
    assert wanted_releases(settings(), ["mps-2"], "chart", True)["nvdp-mps-2"] == {
        "gpufleet": {"format": 1, "chart": "chart"},
        "config": {"name": "nvdp-gpufleet-configs", "default": "mps-2"},
        "nodeSelector": {"gpufleet.cluster/release": "nvdp-mps-2"},
        "runtimeClassName": "nvidia",
        "tolerations": EVERY_TAINT,
        "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "25%"}},
        "gfd": {"enabled": True},
        "nfd": {"enabled": False, "worker": {"tolerations": EVERY_TAINT}},
    }


@pytest.mark.parametrize("values_of", [main_release, exporter])
def test_what_reads_mig_cards_is_privileged_unless_the_user_decides(values_of):
    privileges = values_of()["securityContext"]
    assert (privileges["privileged"], privileges.get("allowPrivilegeEscalation", True)) == (True, True)
    # The API server refuses a container that has this beside privileged.
    own = {"allowPrivilegeEscalation": False}
    assert values_of(securityContext=own)["securityContext"] == own


def test_nfd_s_master_tolerates_a_roll_but_not_a_node_that_is_down():
    tolerated = master_tolerates(main_release())
    assert {CORDON, GATE, "node-role.kubernetes.io/control-plane", "nvidia.com/gpu"} <= tolerated
    assert not tolerated & {"", "node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"}


def test_the_user_s_tolerations_for_the_master_do_not_cost_it_those_of_a_roll():
    own = {"master": {"tolerations": [{"key": "dedicated", "operator": "Exists"}]}}
    assert master_tolerates(main_release(nfd=own)) == {"dedicated", CORDON, GATE, "gpufleet.cluster/sick"}


@pytest.mark.parametrize("master", ["here", {"tolerations": {"key": "dedicated"}}])
def test_tolerations_of_the_wrong_shape_are_refused(master):
    with pytest.raises(GpuError, match=r"nfd\.master must be a mapping, and its tolerations a list"):
        main_release(nfd={"master": master})


def test_the_exporter_gets_room_without_asking_the_scheduler_for_more():
    assert exporter()["resources"] == {"limits": {"cpu": "1", "memory": "2Gi"}}
    assert exporter(resources={"limits": {"memory": "4Gi"}})["resources"]["limits"]["memory"] == "4Gi"
