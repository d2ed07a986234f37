"""The kubelet stand-in under Kubernetes's real controllers, and the real playbooks on both."""

import pytest
from support.light_fleet import light_fleet

from lab.light import PODS
from lab.light.kubelets import BY_HAND
from lab.process import LabError, wait_until


@pytest.fixture(scope="module")
def fleet():
    with light_fleet("plain", "sliced", "served") as started:
        started.add("split", "A100")
        started.site(
            hosts={"sliced": {"gpu_replicas": 4}, "served": {"gpu_replicas": 2, "gpu_sharing": "mps"}}
        ).passed()
        yield started


def test_each_node_offers_what_its_config_and_cards_give(fleet):
    assert fleet.offers() == {
        "plain": {"gpu": 1},
        "sliced": {"gpu": 4},
        "served": {"gpu": 2},
        "split": {"mig-1g.5gb": 8, "mig-2g.10gb": 4, "mig-3g.20gb": 4},
    }
    assert fleet.node("sliced")["metadata"]["labels"]["nvidia.com/gpu.product"] == "Tesla-T4-SHARED"


def test_a_budget_holds_off_an_eviction(fleet):
    fleet.run_job("guarded", "sliced")
    budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"job": "guarded"}}}
    fleet.cluster.call("POST", budgets, {"metadata": {"name": "guard"}, "spec": spec})
    wait_until(lambda: fleet.cluster.call("GET", f"{budgets}/guard")["status"]["currentHealthy"], "the budget")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "guarded"}}
    with pytest.raises(LabError, match="429"):
        fleet.cluster.call("POST", f"{PODS}/guarded/eviction", eviction)
    fleet.cluster.call("DELETE", f"{budgets}/guard")
    fleet.cluster.call("POST", f"{PODS}/guarded/eviction", eviction)
    wait_until(lambda: not fleet.pods("default"), "the pod to end")


def test_a_pod_with_an_unknown_image_waits_and_one_kept_by_hand_is_left_alone(fleet):
    spec = {"nodeName": "plain", "containers": [{"name": "job", "image": "registry.lab/standin:typo"}]}
    fleet.cluster.call("POST", PODS, {"metadata": {"name": "mine", "annotations": {BY_HAND: ""}}, "spec": spec})
    fleet.cluster.call("POST", PODS, {"metadata": {"name": "typo"}, "spec": spec})
    wait_until(lambda: "ImagePullBackOff" in str(fleet.cluster.call("GET", f"{PODS}/typo")["status"]), "the pull")
    assert "containerStatuses" not in fleet.cluster.call("GET", f"{PODS}/mine")["status"]


def test_uninstall_takes_the_gpus_and_their_labels_away(fleet):
    fleet.play("uninstall.yml", gpu_allow_disruption=True).passed()
    assert not any(fleet.offers().values())
    assert "nvidia.com/gpu.product" not in fleet.node("sliced")["metadata"]["labels"]
