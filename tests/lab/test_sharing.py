"""These tests run in order, and each starts from the sharing that the last one left."""

import json

import pytest
from support.cluster import (
    A100,
    GTX,
    NAMESPACE,
    T4,
    get,
    labels,
    offers,
    plugin_pods,
    run_job,
    running_jobs,
    submit,
    why_pending,
)
from support.playbooks import site

from lab.cluster import helm, kubectl
from lab.process import wait_until

pytestmark = pytest.mark.usefixtures("no_jobs")

OWN_CONFIG = """
apiVersion: v1
kind: ConfigMap
metadata: {name: time-slicing-config}
data:
  any: |-
    version: v1
    sharing:
      timeSlicing:
        renameByDefault: true
        resources:
          - {name: nvidia.com/gpu, replicas: 5}
"""


def configs():
    return set(get("configmap", "-n", NAMESPACE, "nvdp-gpufleet-configs")["data"])


def releases():
    return sorted(release["name"] for release in json.loads(helm("list", "-n", NAMESPACE, "-o", "json")))


@pytest.mark.core
def test_three_pods_share_the_t4():
    assert offers(T4) == {"gpu": 8}
    assert labels(T4)["nvidia.com/gpu.product"] == "Tesla-T4-SHARED"
    seen = {run_job(name, T4) for name in "abc"}
    assert running_jobs() == ["a", "b", "c"]
    assert len(seen) == 1
    assert "Tesla T4" in seen.pop()


@pytest.mark.core
def test_four_cards_take_a_pod_of_four_but_not_of_five():
    assert offers(GTX) == {"gpu": 4}
    submit("five", GTX, count=5)
    assert "Insufficient nvidia.com/gpu" in why_pending("five")
    assert run_job("four", GTX, count=4).count("GTX 1080 Ti") == 4
    assert running_jobs() == ["four"]


def test_mps_and_time_slicing_work_in_one_cluster():
    mps, others = {"hosts": {GTX: {"gpu_sharing": "MPS", "gpu_replicas": 3}}}, plugin_pods(T4)
    site(**mps).passed()
    assert (offers(GTX), offers(T4)) == ({"gpu": 12}, {"gpu": 8})
    assert [labels(node)["nvidia.com/gpu.sharing-strategy"] for node in (GTX, T4)] == ["mps", "time-slicing"]
    assert plugin_pods(T4) == others
    site(**mps).passed().changed_nothing()
    run_job("client", GTX)
    site().failed("gpu-1080ti: the run would evict 1 running pod").changed_nothing()
    site(nvidia_device_plugin_values={"podAnnotations": {"a": "b"}}, **mps).failed("restart the MPS daemon")
    site(gpu_allow_disruption=True).passed()
    assert (offers(GTX), releases()) == ({"gpu": 4}, ["nvdp"])


@pytest.mark.core
def test_a_sharing_change_does_what_its_preview_said_and_touches_no_other_node():
    run_job("job", T4)
    others, old_config = [plugin_pods(GTX), plugin_pods(A100)], labels(T4)["nvidia.com/device-plugin.config"]
    change = {"hosts": {T4: {"gpu_replicas": 4}}}
    preview = site("--check", "--diff", **change).passed()
    assert offers(T4) == {"gpu": 8}
    assert site(**change).passed().plan == preview.plan
    assert "resources: gpu=8 -> gpu=4" in preview.plan
    assert (offers(T4), running_jobs()) == ({"gpu": 4}, ["job"])
    assert [plugin_pods(GTX), plugin_pods(A100)] == others
    assert old_config not in configs()
    site(**change).passed().changed_nothing()


def test_a_limited_run_leaves_the_other_nodes_configs():
    # The limited run's inventory says 8, so only the cluster knows that this config is in use.
    site(hosts={T4: {"gpu_replicas": 4}}).passed()
    others = [plugin_pods(T4), plugin_pods(A100)]
    site("-l", GTX, "-e", "gpu_replicas=2").passed()
    assert configs() >= {labels(node)["nvidia.com/device-plugin.config"] for node in (T4, GTX, A100)}
    assert (offers(GTX), offers(T4)) == ({"gpu": 8}, {"gpu": 4})
    assert [plugin_pods(T4), plugin_pods(A100)] == others


def test_without_sharing_two_of_three_stay_pending():
    site(hosts={T4: {"gpu_replicas": 1}}).passed()
    run_job("a", T4)
    for name in "bc":
        submit(name, T4)
        assert "Insufficient nvidia.com/gpu" in why_pending(name)
    assert running_jobs() == ["a"]


def test_a_config_file_of_one_s_own(tmp_path):
    (tmp_path / "config.yml").write_text(OWN_CONFIG)
    site(hosts={GTX: {"nvidia_device_plugin_config_file": str(tmp_path / "config.yml")}}).passed()
    assert offers(GTX) == {"gpu.shared": 20}
    run_job("job", GTX, "gpu.shared")


def test_requests_for_two_shares_can_be_failed():
    site(hosts={T4: {"nvidia_device_plugin_fail_requests_greater_than_one": "yes"}}).passed()
    submit("greedy", T4, count=2)
    wait_until(
        lambda: "maximum request size" in kubectl("get", "pod", "greedy", "-o", "json"), "the pod to be failed", 30
    )


def test_further_values_reach_the_chart_and_no_log():
    run = site("-vvv", nvidia_device_plugin_values={"podAnnotations": {"token": "hunter2-{x}"}}).passed()
    pods = [pod for pod in get("pods", "-n", NAMESPACE)["items"] if "nvidia-device-plugin" in pod["metadata"]["name"]]
    assert {pod["metadata"]["annotations"]["token"] for pod in pods} == {"hunter2-{x}"}
    assert "hunter2" not in run.output
