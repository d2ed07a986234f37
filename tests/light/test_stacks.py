"""gpu_stack, as far as it needs only Kubernetes. The tests of each stack share one cluster, and run in order."""

import os
import subprocess

import pytest
from support.claims import claim, claiming_pod, request
from support.light_fleet import light_fleet

from lab import layout
from lab.light import NODES, PODS
from lab.light.programs import CRASHING_IMAGE, IMAGE, NEWER_IMAGE
from lab.process import wait_until

API = "/apis/resource.k8s.io/v1"
DRA_CHART = os.environ.get("GPUFLEET_DRA_CHART") or str(layout.STANDINS / "dra-chart")
ON_DRA = {"gpu-1": {"gpu_stack": "DRA"}, "gpu-2": {"gpu_stack": "dra"}}
DEPLOY = "nvidia.com/gpu.deploy."


@pytest.fixture(scope="module")
def mixed():
    with light_fleet("gpu-1", "gpu-2", "gpu-3") as fleet:
        fleet.variables |= {"nvidia_dra_driver_chart": DRA_CHART, "nvidia_dra_driver_image": IMAGE}
        for host in fleet.hosts.values():
            facts = host.facts
            facts["runtime"]["live"]["cdi"] = facts["runtime"]["configured"]["cdi"] = True
            facts["driver_version"] = facts["driver"]["loaded_version"] = facts["driver"]["library_version"] = (
                "580.95.05"
            )
            host.facts = facts
        yield fleet


def with_slices(fleet):
    return sorted(item["spec"]["nodeName"] for item in fleet.cluster.items(f"{API}/resourceslices"))


def dra_pods(fleet):
    pods = [pod for pod in fleet.pods() if pod["metadata"]["name"].startswith("dra-")]
    return {pod["spec"]["nodeName"]: (pod["metadata"]["uid"], pod["spec"]["containers"][0]["image"]) for pod in pods}


def test_each_node_gets_only_its_own_stack(mixed):
    mixed.site(hosts=ON_DRA).passed()
    assert (with_slices(mixed), mixed.offers()) == (["gpu-1", "gpu-2"], {"gpu-1": {}, "gpu-2": {}, "gpu-3": {"gpu": 1}})
    mixed.site(hosts=ON_DRA).passed().changed_nothing()


def test_a_bad_image_of_the_dra_driver_reaches_one_node_and_is_taken_back(mixed):
    before = dra_pods(mixed)
    mixed.site(hosts=ON_DRA, nvidia_dra_driver_image=CRASHING_IMAGE).failed("The change was taken back")
    assert (dra_pods(mixed)["gpu-2"], with_slices(mixed)) == (before["gpu-2"], ["gpu-1", "gpu-2"])
    mixed.variables["nvidia_dra_driver_image"] = NEWER_IMAGE
    mixed.site(hosts=ON_DRA).passed()
    assert {image for _uid, image in dra_pods(mixed).values()} == {NEWER_IMAGE}


def test_a_pod_with_a_claim_is_a_job_that_needs_consent(mixed):
    mixed.cluster.call("POST", f"{API}/namespaces/default/resourceclaims", claim("one", request()))
    mixed.cluster.call("POST", PODS, claiming_pod("job", claim="one", nodeSelector={"kubernetes.io/hostname": "gpu-1"}))
    wait_until(lambda: mixed.cluster.call("GET", f"{PODS}/job")["status"]["phase"] == "Running", "the job", 30)
    mixed.site().failed("evict 1 running pod", "default/job has a ResourceClaim").changed_nothing()
    mixed.play("uninstall.yml", hosts=ON_DRA).failed("evict default/job").changed_nothing()
    mixed.site(gpu_allow_disruption=True).passed()
    assert (with_slices(mixed), mixed.offers()) == ([], {host: {"gpu": 1} for host in mixed.hosts})
    assert "dra-driver" not in mixed.helm("list")


@pytest.fixture(scope="module")
def operated():
    """No Operator runs here, so the Nodes get its labels by hand."""
    with light_fleet("gpu-1", "gpu-2") as fleet:
        fleet.variables["gpu_stack"] = "operator"
        fleet.site().failed("the cluster has no ClusterPolicy").changed_nothing()
        target = ["--kubeconfig", fleet.cluster.kubeconfig, "--namespace", "gpu-operator", "--create-namespace"]
        values = ["--values", layout.PROJECT / "tests/data/operator-values.yml", "--set", "cdi.enabled=false"]
        chart = layout.STANDINS / "operator-chart"
        subprocess.run([layout.VENV_BIN / "helm", "install", "gpu-operator", chart, *target, *values], check=True)
        labels = {
            DEPLOY + operand: "true" for operand in ("device-plugin", "gpu-feature-discovery", "operator-validator")
        }
        for name in fleet.hosts:
            fleet.cluster.call("PATCH", f"{NODES}/{name}", {"metadata": {"labels": labels}})
        yield fleet


def test_sharing_is_set_through_the_operator_and_leaves_its_labels_as_they_were(operated):
    operated.site(gpu_replicas=2).passed()
    operated.run_job("job", "gpu-1")
    operated.site(gpu_replicas=4).passed()
    assert (operated.offers(), "default/job" in operated.kubelets.ended) == (
        {host: {"gpu": 4} for host in operated.hosts},
        False,
    )
    labels = operated.node("gpu-1")["metadata"]["labels"]
    assert [value for key, value in labels.items() if key.startswith(DEPLOY)] == ["true"] * 3
    operated.site(gpu_replicas=4, gpu_stack="plugin").failed("run uninstall.yml on it first").changed_nothing()
