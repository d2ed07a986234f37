"""From the device plugin to DRA and back. These tests share one lab, and run in order."""

import pytest
from support.cluster import A100, T4, apply, get, labels, offers, plugin_pods, run_job, running_jobs
from support.playbooks import play, site, validate

from lab import layout
from lab.cluster import kubectl
from lab.process import wait_until

NODES = f"{T4},{A100}"
ONE_CARD_IN_MIG = [{"devices": [1], "mig-enabled": True, "mig-devices": {"3g.20gb": 1, "1g.5gb": 2}}]
ON_PLUGIN = {
    "nvidia_driver_source": "nvidia",
    "nvidia_driver_branch": 580,
    "gpu_mig": ONE_CARD_IN_MIG,
    "gpu_replicas": 1,
}
ON_DRA = {**ON_PLUGIN, "gpu_stack": "dra"}
CONSENT = {"gpu_allow_disruption": True}


def run_with_claim(name, device_class, selector=None):
    """Return what nvidia-smi lists inside the pod."""
    request = {"deviceClassName": device_class, "selectors": [{"cel": {"expression": selector}}] if selector else []}
    claim = {"spec": {"devices": {"requests": [{"name": "gpu", "exactly": request}]}}}
    container = {"name": "job", "image": "registry.lab/standin:1", "command": ["gpu-job", "3600"]}
    spec = {
        "terminationGracePeriodSeconds": 2,
        "resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": name}],
        "containers": [{**container, "resources": {"claims": [{"name": "gpu"}]}}],
    }
    apply(
        {
            "apiVersion": "resource.k8s.io/v1",
            "kind": "ResourceClaimTemplate",
            "metadata": {"name": name},
            "spec": claim,
        },
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec},
    )
    wait_until(lambda: "GPU 0" in kubectl("logs", name), f"the pod {name} to see its GPU", 60)


def published():
    return sorted(
        device["attributes"].get("profile", {"string": "whole"})["string"]
        for resource_slice in get("resourceslices")["items"]
        for device in resource_slice["spec"]["devices"]
    )


@pytest.fixture(scope="module")
def neighbour(lab):
    """The pods of the node that stays as it is, which has a job."""
    lab.start(layout.SOURCE / "stacks.yml")
    site("-l", NODES, hosts={A100: ON_PLUGIN}).passed()
    run_job("bystander", T4)
    return plugin_pods(T4)


def test_a_node_that_cannot_serve_dra_is_refused_before_any_change(neighbour):
    run = site("-l", T4, hosts={T4: {"gpu_stack": "dra", "gpu_replicas": 1}})
    run.failed("needs driver 565 or later", "cannot serve CDI").changed_nothing()


def test_a_node_moves_to_dra_with_consent_and_serves_claims(neighbour):
    run_job("old-style", A100)
    refused = site("-l", NODES, hosts={A100: ON_DRA}).failed("gpu_allow_disruption").changed_nothing()
    assert "default/old-style asks for nvidia.com/gpu, which the node will no longer serve" in refused.output

    site("-l", NODES, hosts={A100: ON_DRA | CONSENT}).passed()
    assert (offers(A100), published()) == ({}, ["1g.5gb", "1g.5gb", "3g.20gb", "whole"])
    run_with_claim("whole", "gpu.nvidia.com")
    run_with_claim("part", "mig.nvidia.com", "device.attributes['gpu.nvidia.com'].profile == '3g.20gb'")
    assert running_jobs() == ["bystander", "part", "whole"]
    site("-l", NODES, hosts={A100: ON_DRA}).passed().changed_nothing()
    assert "gpu.nvidia.com 0 1 default/whole" in play("gpufleet.cluster.fit").passed().text


def test_validation_holds_the_node_to_its_gpu_stack(neighbour):
    assert validate("-l", A100, hosts={A100: ON_PLUGIN}).failed().ids[A100] >= {"plugin.stack-differs"}


def test_it_moves_back_and_the_other_node_has_noticed_nothing(neighbour):
    site("-l", NODES, hosts={A100: ON_PLUGIN}).failed("evict 2 running pods").changed_nothing()
    site("-l", NODES, hosts={A100: ON_PLUGIN | CONSENT}).passed()
    assert (offers(A100), published()) == ({"gpu": 1, "mig-1g.5gb": 2, "mig-3g.20gb": 1}, [])
    assert "gpufleet.cluster/stack" not in labels(A100)
    assert get("deviceclasses")["items"] == []
    assert (running_jobs(), plugin_pods(T4)) == (["bystander"], neighbour)
