"""What the cluster does to a job beside placing it. tests/light compares this with real admission and controllers."""

import subprocess
import sys
from pathlib import Path

import pytest
from ansible_collections.gpufleet.cluster.plugins.filter.fit import gpu_fit
from support.workloads import (
    GPU,
    affinity,
    container,
    custom,
    deployment,
    node,
    pod,
    replica_of,
    sliced_node,
    spec,
    template,
    workload,
)

GPU_TAINT = {"key": GPU, "value": "present", "effect": "NoSchedule"}
PRODUCT = f"{GPU}.product"


def warnings(*arguments):
    return " ".join(gpu_fit(*arguments)["warnings"])


def quota(hard, used=None, **fields):
    return custom("v1", "ResourceQuota", "team", hard=hard, **fields) | {"status": {"used": used or {}}}


def api_server(*flags):
    command = ["kube-apiserver", *flags]
    return pod({"containers": [{"name": "api", "command": command}]}, "kube-apiserver-a", namespace="kube-system")


def test_a_quota_refuses_a_job_for_which_there_is_room():
    policies = [quota({f"requests.{GPU}": "3"}, {f"requests.{GPU}": "2"})]
    verdict = gpu_fit(workload("Job", spec(2)), [node()], [], policies)
    assert (verdict["fits"], verdict["fits_empty"]) == (False, True)
    assert (
        verdict["reason"]
        == f"the ResourceQuota default/team allows 3 requests.{GPU}, of which 2 in use, and it needs 2"
    )
    assert gpu_fit(pod(spec(2), namespace="other"), [node()], [], policies)["fits"]


def test_an_applied_job_is_not_charged_twice():
    policies, own = (
        [quota({f"requests.{GPU}": "2"}, {f"requests.{GPU}": "2"})],
        replica_of("job", "a", spec(2, nodeName="gpu01")),
    )
    assert gpu_fit(deployment(spec(2)), [node()], [own], policies)["fits"]


def test_a_quota_in_the_manifest_counts_the_pods_that_run():
    manifest = [quota({f"requests.{GPU}": 2}), pod(spec(2))]
    assert gpu_fit(manifest, [node()])["fits"]
    assert not gpu_fit(manifest, [node()], [pod(spec(1, nodeName="gpu01"), "other")])["fits"]


def test_the_filter_says_when_it_was_given_no_quotas():
    assert "the cluster's ResourceQuotas, as none were given" in gpu_fit(pod(spec()), [node()])["not_checked"]
    assert "Quota" not in str(gpu_fit(pod(spec()), [node()], [], [])["not_checked"])


def test_a_runtime_class_must_exist_and_brings_its_own_selector():
    nvidia = {"kind": "RuntimeClass", "metadata": {"name": "nvidia"}, "scheduling": {"nodeSelector": {"zone": "a"}}}
    assert "no label zone=a" in gpu_fit(pod(spec(runtimeClassName="nvidia")), [node()], [], [nvidia])["reason"]
    assert "no such RuntimeClass" in gpu_fit(pod(spec(runtimeClassName="nvidea")), [node()], [], [nvidia])["reason"]


def test_a_pod_without_the_class_of_the_node_s_plugin_is_warned():
    plugin = pod(
        {"nodeName": "gpu01", "runtimeClassName": "nvidia", "containers": [{"name": "nvidia-device-plugin-ctr"}]}
    )
    assert "without runtimeClassName: nvidia" in warnings(pod(spec()), [node()], [plugin])
    assert warnings(pod(spec(runtimeClassName="nvidia")), [node()], [plugin]) == ""


@pytest.mark.parametrize(
    ("labels", "pods", "fits", "is_in_doubt"),
    [
        ({"cloud.google.com/gke-accelerator": "nvidia-l4"}, [], True, False),
        ({"kubernetes.azure.com/cluster": "a"}, [], True, False),
        ({"eks.amazonaws.com/nodegroup": "a"}, [], True, False),
        ({}, [api_server("--enable-admission-plugins=NodeRestriction,ExtendedResourceToleration")], True, False),
        ({}, [api_server("--enable-admission-plugins=NodeRestriction")], False, False),
        ({}, [], False, True),
    ],
)
def test_some_clusters_tolerate_the_gpu_taint_by_themselves(labels, pods, fits, is_in_doubt):
    nodes = [node(labels=labels, taints=[GPU_TAINT])]
    verdict = gpu_fit(pod(spec()), nodes, pods)
    assert (verdict["fits"], "ExtendedResourceToleration" in str(verdict["warnings"])) == (fits, is_in_doubt)
    assert not gpu_fit(pod(spec(0)), nodes, pods)["fits"]


def with_image(image, gpus=2, **fields):
    return {"containers": [container({GPU: gpus}) | {"image": image}], **fields}


def test_an_update_that_keeps_the_old_pod_on_all_the_cards_does_not_fit():
    old, new = (
        replica_of("job", "old", with_image("app:1", nodeName="gpu01")),
        replica_of("job", "new", with_image("app:2")),
    )
    for pods in ([old], [old, new]):
        verdict = gpu_fit(deployment(with_image("app:2")), [node(gpus=2)], pods)
        assert (verdict["fits"], verdict["fits_empty"], verdict["held_by"]) == (False, True, ["default/job-old-x"])
        assert "waits for ever" in verdict["reason"]
        assert "Recreate, or strategy.rollingUpdate.maxUnavailable to 1" in verdict["reason"]
    assert gpu_fit(deployment(with_image("app:1")), [node(gpus=2)], [old, new])["fits"], "going back needs no room"
    assert gpu_fit(deployment(with_image("app:2")), [node(gpus=4)], [old])["fits"]


def test_a_restart_that_hangs_is_known_by_the_template_s_hash():
    pods = [replica_of("job", "old", spec(2, nodeName="gpu01")), replica_of("job", "new", spec(2))]
    assert not gpu_fit(deployment(spec(2)), [node(gpus=2)], pods)["fits"]


RAY = {"headGroupSpec": {"template": template(3)}}


@pytest.mark.parametrize(
    ("manifest", "update"),
    [
        (deployment(spec(1), replicas=3), (1, True)),
        (deployment(spec(2), replicas=2), (2, False)),
        (deployment(spec(1), replicas=4), (1, True)),  # a quarter of four may stop first
        (
            deployment(spec(1), replicas=4, strategy={"rollingUpdate": {"maxSurge": "60%", "maxUnavailable": 0}}),
            (3, False),
        ),
        (deployment(spec(4), strategy={"rollingUpdate": {"maxSurge": 0}}), None),
        (deployment(spec(4), strategy={"type": "Recreate"}), None),
        (workload("StatefulSet", spec(4)), None),
        (custom("ray.io/v1", "RayService", rayClusterConfig=RAY), (3, False)),
    ],
)
def test_a_yes_says_what_a_later_update_needs(manifest, update):
    verdict = gpu_fit(manifest, [node()])
    assert verdict["fits"]
    found = [(entry["needs"][GPU], entry["can_finish"]) for entry in verdict["rolling_updates"]]
    assert found == ([update] if update else [])
    assert ("would wait for ever" in str(verdict["warnings"])) == bool(update and not update[1])


def test_a_quota_can_hold_an_update_up_too():
    assert "allows 1 requests" in warnings(deployment(spec(1)), [node()], [], [quota({f"requests.{GPU}": 1})])


@pytest.mark.parametrize(
    ("choice", "label", "advice"),
    [
        ({"nodeSelector": {PRODUCT: "T4"}}, "T4-SHARED", f"the label is {PRODUCT}=T4-SHARED. Select that"),
        (
            {"affinity": affinity({"matchExpressions": [{"key": PRODUCT, "operator": "In", "values": ["L4", "T4"]}]})},
            "T4-SHARED",
            f"{PRODUCT}=T4-SHARED",
        ),
        ({"nodeSelector": {PRODUCT: "T4-SHARED"}}, "T4", f"Select {PRODUCT}=T4 to"),
        ({"nodeSelector": {PRODUCT: "T4"}}, "Tesla-T4", "They have Tesla-T4"),
        ({"nodeSelector": {"nvidia.com/gpu-product": "T4"}}, "T4", f"Did you mean {PRODUCT}?"),
    ],
)
def test_the_label_that_was_meant_is_suggested(choice, label, advice):
    assert advice in warnings(pod(spec(**choice)), [node(labels={PRODUCT: label})])


def test_a_profile_under_the_single_strategy_is_asked_for_as_a_gpu():
    single = node(gpus=7, labels={PRODUCT: "A100-MIG-1g.5gb"})
    assert f"offers each 1g.5gb as {GPU}" in warnings(pod(spec(limits={"nvidia.com/mig-1g.5gb": 1})), [single])


def test_whole_cards_and_shares_are_not_added_together():
    nodes = [node(), sliced_node()]
    assert (
        "needs 21, the cluster has 4 whole cards and 16 shares"
        in gpu_fit(deployment(spec(), replicas=21), nodes)["reason"]
    )
    assert "the largest has 16 shares" in gpu_fit(pod(spec(17)), nodes)["reason"]
    assert "a whole card on gpu01; a share on sliced" in warnings(pod(spec()), nodes)


def test_hami_s_own_resources_are_left_to_hami():
    hami = node()
    hami["metadata"]["annotations"] = {"hami.io/node-nvidia-register": "[]"}
    job = pod(spec(limits={GPU: 1, "nvidia.com/gpumem": 3000}))
    verdict = gpu_fit(job, [hami])
    assert verdict["fits"]
    assert "HAMi's nvidia.com/gpumem" in verdict["not_checked"]
    assert not gpu_fit(job, [node()])["fits"]


def test_the_filter_never_loads_the_kubernetes_client():
    program = (
        "import sys; from ansible_collections.gpufleet.cluster.plugins.filter.fit import gpu_fit;"
        "assert not any('._fit' in name for name in sys.modules);"
        f"assert gpu_fit({pod(spec())}, [{node()}])['fits'] and 'kubernetes' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parents[3] / "collections", check=True)
