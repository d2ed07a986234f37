"""gpu_rdma's plugin under the real DaemonSet controller. The hosts and the plugin's pods are stand-ins."""

import pytest
from support.light_fleet import light_fleet
from support.rdma import RESOURCE, set_up, with_cards

from lab.light import NODES
from lab.light.programs import CRASHING_IMAGE, IMAGE
from lab.process import wait_until

ON = {"hosts": {name: {"gpu_rdma": True} for name in ("a", "operated")}}
DAEMONSETS = "/apis/apps/v1/namespaces/kube-system/daemonsets"


@pytest.fixture(scope="module")
def fleet():
    with light_fleet("a", "operated", "plain") as started:
        started.variables |= {"gpu_rdma_plugin_image": IMAGE, "gpu_validate_timeout": 20}
        for host in (started.hosts["a"], started.hosts["operated"]):
            host.facts = with_cards(host.facts)
        started.hosts["a"].after_a_change(set_up(started.hosts["a"].facts))
        labels = {"network.nvidia.com/operator.mofed.wait": "false"}
        started.cluster.call("PATCH", f"{NODES}/operated", {"metadata": {"labels": labels}})
        set_offer(started, 63)
        yield started


def set_offer(fleet, count):
    status = {"capacity": {"rdma/theirs": "63"}, "allocatable": {"rdma/theirs": str(count)}}
    fleet.cluster.call("PATCH", f"{NODES}/operated/status", {"status": status})


def offered(fleet, name):
    return int(fleet.node(name)["status"]["allocatable"].get(RESOURCE, 0))


def test_site_sets_a_host_up_and_offers_its_cards_and_leaves_the_network_operator_s_node_alone(fleet):
    before = fleet.play("validate.yml", "-l", "a", gpu_validate_timeout=0, **ON).failed()
    assert "rdma.not-set-up" in before.ids["a"]
    assert f"offer {RESOURCE}=63 on a" in fleet.site("--check", **ON).passed().text
    assert fleet.cluster.items(DAEMONSETS) == []
    run = fleet.site(**ON).passed()
    assert run.text.count(f"{RESOURCE}=63") >= 3  # planned, expected and found
    assert [offered(fleet, name) for name in fleet.hosts] == [63, 0, 0]
    assert fleet.hosts["operated"].modules == ["package_install"] * 2  # as each of the two surveys tries it out
    assert (run.ids["operated"], "a" in run.ids) == ({"rdma.memory-limited"}, False)
    fleet.site(**ON).passed().changed_nothing()


def test_a_lost_resource_fails_validation_whoever_offers_it(fleet):
    set_offer(fleet, 0)
    run = fleet.site("-t", "rdma,validate", gpu_rdma_plugin_image=CRASHING_IMAGE, gpu_validate_timeout=0, **ON)
    run.failed("the node offers no rdma/theirs")
    wait_until(lambda: not offered(fleet, "a"), "the plugin to crash")
    run = fleet.play("validate.yml", gpu_validate_timeout=0, gpu_validate_ssh=False).failed("this image cannot start")
    assert run.errors == {"a": "rdma", "operated": "rdma"}
    set_offer(fleet, 63)
    fleet.site("-t", "rdma,validate", **ON).passed()


def test_the_resource_is_taken_from_under_a_pod_only_with_consent(fleet):
    spec = {"containers": [{"name": "job", "image": IMAGE, "resources": {"limits": {RESOURCE: 1}}}], "nodeName": "a"}
    fleet.cluster.call("POST", "/api/v1/namespaces/default/pods", {"metadata": {"name": "storage"}, "spec": spec})
    fleet.site("-t", "rdma").failed("which default/storage asked for", "Nothing was changed")
    fleet.site("-t", "rdma", gpu_allow_disruption=True).passed()
    assert fleet.cluster.items(DAEMONSETS) == []


def test_uninstall_takes_the_plugin_away(fleet):
    fleet.site(**ON).passed()
    fleet.play("uninstall.yml", "-l", "a").passed()
    assert (fleet.cluster.items(DAEMONSETS), "gpufleet.cluster/rdma" in fleet.node("a")["metadata"]["labels"]) == (
        [],
        False,
    )
