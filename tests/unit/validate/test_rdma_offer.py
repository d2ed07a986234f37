"""Whether pods can use RDMA on a node, by the collection's plugin or by another."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.rdma.daemonset import config_name, daemonset
from support.api import over_ssh, without_ssh
from support.rdma import RESOURCE, rdma_survey, set_up, with_cards
from support.recorded_cluster import CRASHING, Cluster

LABEL = "gpufleet.cluster/rdma"


def with_plugin(is_own=True, **pod):
    cluster = Cluster()
    survey = over_ssh(cluster.case)
    set_up(with_cards(survey["facts"]))
    replan(survey)
    selectors = survey["rdma"]["selectors"]
    plugin = daemonset(selectors, "registry.example/plugin:1")
    plugin["metadata"] |= {"namespace": "kube-system", "uid": "rdma"}
    if is_own:
        cluster.labels[LABEL] = config_name(selectors)
    else:
        del plugin["spec"]["template"]["spec"]["nodeSelector"]
    cluster.add("daemonsets", plugin)
    cluster.pod(plugin, **pod)
    offer(cluster, 63)
    return cluster, survey


def replan(survey):
    again = rdma_survey(survey["facts"])
    survey |= {key: again[key] for key in ("work", "rdma", "parts", "refusals")}


def offer(cluster, count, capacity=63):
    cluster.node["status"]["capacity"][RESOURCE], cluster.node["status"]["allocatable"][RESOURCE] = capacity, count


@pytest.mark.parametrize("is_own", [True, False])
def test_a_sound_node_passes_and_its_resource_is_reported(is_own):
    cluster, survey = with_plugin(is_own)
    assert cluster.ids(survey) == []
    assert cluster.judged(survey).rdma == {"expected": {RESOURCE: 63} if is_own else None, "found": {RESOURCE: 63}}


@pytest.mark.parametrize(
    ("setup", "own", "others"),
    [
        ({"modules": []}, ["rdma.not-set-up"], []),
        ({"can_lock_memory": False}, ["rdma.not-set-up"], ["rdma.memory-limited"]),
        ({"is_exclusive": True}, ["rdma.inventory-refused"], []),
    ],
)
def test_the_host_is_held_to_the_inventory_unless_another_serves_it(setup, own, others):
    for is_own, ids in ((True, own), (False, others)):
        cluster, survey = with_plugin(is_own)
        survey["facts"]["rdma_setup"] |= setup
        replan(survey)
        assert cluster.ids(survey) == ids


def test_a_node_whose_ports_have_no_cable_fails():
    cluster, survey = with_plugin()
    for port in survey["facts"]["rdma"]["ports"]:
        port |= {"state": "DOWN", "physical_state": "Polling"}
    assert cluster.ids(survey) == ["rdma.no-port"]


def test_a_node_without_its_label_fails():
    cluster, survey = with_plugin()
    del cluster.labels[LABEL]
    assert cluster.ids(survey) == ["rdma.not-as-asked"]


@pytest.mark.parametrize("is_own", [True, False])
def test_a_lost_resource_fails_also_without_ssh_and_with_its_pod_s_trouble(is_own):
    cluster, _survey = with_plugin(is_own, **CRASHING)
    offer(cluster, 0)
    error = cluster.error(without_ssh())
    assert (error.id, error.message.startswith(f"the node offers no {RESOURCE}: ")) == ("rdma.not-offered", True)


def test_another_s_plugin_may_offer_nothing_only_on_a_node_that_has_no_such_card():
    cluster, survey = with_plugin(is_own=False)
    offer(cluster, 0, capacity=0)
    assert cluster.ids(survey) == cluster.ids({**survey, "rdma": None}) == ["rdma.not-offered"]
    assert cluster.ids(over_ssh(cluster.case)) == []
