"""gpu_fit against real admission and the real Deployment controller, and gpu_fit_pod on the pods that they leave."""

import json
import random

import pytest
from ansible_collections.gpufleet.cluster.plugins.filter.fit import gpu_fit
from support.playbooks import play
from support.workloads import GPU, container, custom, deployment, node, pod, spec

from lab import layout
from lab.light import NODES, Kubelets, light_cluster
from lab.process import LabError, wait_until

CASES = 60
HARD = {
    f"requests.{GPU}": [1, 2, 4],
    f"limits.{GPU}": [1],
    "cpu": [1, 4],
    "limits.memory": ["2Gi", "8Gi"],
    "pods": [1, 2],
}
SCOPES = [
    {"scopeName": "NotTerminating", "operator": "Exists"},
    {"scopeName": "Terminating", "operator": "Exists"},
    {"scopeName": "NotBestEffort", "operator": "Exists"},
    {"scopeName": "PriorityClass", "operator": "In", "values": ["high"]},
    {"scopeName": "PriorityClass", "operator": "NotIn", "values": ["high"]},
]
LIMITS = [
    {"type": "Container", "default": {"cpu": "500m", "memory": "1Gi"}},
    {"type": "Container", "defaultRequest": {"cpu": "250m"}, "default": {"memory": "3Gi"}},
    {"type": "Container", "max": {GPU: 1}},
    {"type": "Container", "min": {"cpu": "600m"}},
    {"type": "Container", "maxLimitRequestRatio": {"cpu": "1500m"}},
    {"type": "Pod", "max": {"cpu": 2}},
]
RESOURCES = [
    {"limits": {GPU: 1}},
    {"limits": {GPU: 2, "cpu": 1, "memory": "1Gi"}},
    {"limits": {GPU: 1, "cpu": 1, "memory": "2Gi"}, "requests": {"cpu": "500m"}},
    {"limits": {GPU: 1}, "requests": {"cpu": 1, "memory": "1Gi"}},
]


@pytest.fixture(scope="module")
def cluster():
    with light_cluster(controllers=True) as started:
        started.kubelets = Kubelets(started)
        yield started


def inside(namespace, plural, group="api/v1"):
    return f"/{group}/namespaces/{namespace}/{plural}"


def add_node(cluster, name, gpus):
    cluster.kubelets.add_node(name)
    status = {"capacity": {GPU: gpus}, "allocatable": {GPU: gpus}}
    cluster.call("PATCH", f"{NODES}/{name}/status", {"status": status})


def fit(cluster, **variables):
    return play(layout.PROJECT / "fit.yml", inventory=False, gpu_kubeconfig=str(cluster.kubeconfig), **variables)


def random_case(seed):
    dice, namespace = random.Random(seed), f"case{seed}"
    hard = {key: dice.choice(HARD[key]) for key in dice.sample(sorted(HARD), dice.randint(1, 2))}
    scope = {"scopeSelector": {"matchExpressions": [dice.choice(SCOPES)]}} if dice.random() < 0.4 else {}
    policies = [custom("v1", "ResourceQuota", hard=hard, **scope)]
    if dice.random() < 0.6:
        policies.append(custom("v1", "LimitRange", limits=[dice.choice(LIMITS)]))
    containers = [{"name": "main", "image": "job", "resources": dice.choice(RESOURCES)}]
    if dice.random() < 0.3:
        containers.append({"name": "side", "image": "job"})
    extras = dice.choice([{}, {}, {"activeDeadlineSeconds": 600}, {"priorityClassName": "high"}])
    pods = [pod({"containers": containers, **extras}, f"p{n}", namespace=namespace) for n in range(dice.randint(1, 2))]
    for policy in policies:
        policy["metadata"]["namespace"] = namespace
    return namespace, policies, pods


def is_admitted(cluster, namespace, pods):
    try:
        for item in pods:
            cluster.call("POST", inside(namespace, "pods"), item)
    except LabError as error:
        assert "answered 403" in str(error) or "answered 422" in str(error)
        assert "status unknown" not in str(error)
        return False
    return True


def test_quotas_and_limit_ranges_refuse_what_fit_says_that_they_will(cluster):
    cases = [random_case(seed) for seed in range(CASES)]
    cluster.call("POST", "/apis/scheduling.k8s.io/v1/priorityclasses", {"metadata": {"name": "high"}, "value": 1})
    cluster.create("/api/v1/namespaces", [{"metadata": {"name": namespace}} for namespace, _policies, _pods in cases])
    for namespace, policies, _pods in cases:
        for policy in policies:
            cluster.call("POST", inside(namespace, f"{policy['kind'].lower()}s"), policy)
    wait_until(lambda: all(quota["status"] for quota in cluster.items("/api/v1/resourcequotas")), "the quotas' status")
    said = {namespace: gpu_fit(pods, [node(gpus=8)], [], policies) for namespace, policies, pods in cases}
    happened = {namespace: is_admitted(cluster, namespace, pods) for namespace, _policies, pods in cases}
    assert {name: verdict["reason"] for name, verdict in said.items() if verdict["fits"] != happened[name]} == {}
    assert 15 <= sum(happened.values()) <= CASES - 15
    for namespace, _policies, _pods in cases:
        cluster.call("DELETE", f"{inside(namespace, 'pods')}?gracePeriodSeconds=0")


def version(name, image, gpus, **fields):
    containers = [container({GPU: gpus}) | {"image": image}]
    pod_spec = {"containers": containers, "nodeSelector": {"kubernetes.io/hostname": name}}
    return deployment(pod_spec, name, **fields)


def test_an_update_hangs_where_fit_says_so_and_the_waiting_pod_is_explained(cluster):
    updates = {
        "full": (2, {"gpus": 2}),
        "spare": (3, {"gpus": 1, "replicas": 2}),
        "quarter": (4, {"gpus": 1, "replicas": 4}),
        "three": (3, {"gpus": 1, "replicas": 3}),
        "recreate": (2, {"gpus": 2, "strategy": {"type": "Recreate"}}),
    }
    path = inside("default", "deployments", "apis/apps/v1")
    for name, (cards, shape) in updates.items():
        add_node(cluster, name, cards)
        cluster.call("POST", path, version(name, "app:1", **shape))

    def is_done(name):
        found = cluster.call("GET", f"{path}/{name}")
        counts = {found["status"].get(key) for key in ("replicas", "updatedReplicas", "availableReplicas")}
        is_seen = found["status"].get("observedGeneration") == found["metadata"]["generation"]
        return is_seen and counts == {found["spec"]["replicas"]}

    wait_until(lambda: all(map(is_done, updates)), "the first versions")
    nodes, pods = cluster.items(NODES), cluster.items("/api/v1/pods")
    said = {name: gpu_fit(version(name, "app:2", **shape), nodes, pods)["fits"] for name, (_, shape) in updates.items()}
    assert said == {"full": False, "spare": True, "quarter": True, "three": False, "recreate": True}

    for name, (_cards, shape) in updates.items():
        cluster.call("PATCH", f"{path}/{name}", version(name, "app:2", **shape))
    wait_until(lambda: all(is_done(name) for name in updates if said[name]), "the updates that fit")

    def refused():
        waiting = cluster.items(f"{inside('default', 'pods')}?fieldSelector=spec.nodeName=")
        return {item["metadata"]["labels"]["app"]: item for item in waiting if "Unschedulable" in str(item["status"])}

    wait_until(lambda: refused().keys() == {"full", "three"}, "the scheduler's refusals")
    fit(cluster, gpu_fit_pod=f"default/{refused()['full']['metadata']['name']}").failed(
        "is Pending", f"Insufficient {GPU}", "rolling update keeps the GPUs with the old pod default/full-", "Recreate"
    )


def test_fit_yml_reads_the_quota_of_the_job_s_namespace(cluster, tmp_path):
    add_node(cluster, "roomy", 4)
    cluster.call("POST", "/api/v1/namespaces", {"metadata": {"name": "team"}})
    cluster.call("POST", inside("team", "resourcequotas"), custom("v1", "ResourceQuota", hard={f"requests.{GPU}": 1}))
    (tmp_path / "job.yml").write_text(json.dumps(pod(spec(2), namespace="team")))
    fit(cluster, gpu_fit_manifest=str(tmp_path / "job.yml")).failed("Fits now: no. The ResourceQuota team/job allows 1")


def test_a_running_pod_is_told_of_the_runtime_class_that_it_lacks(cluster):
    cluster.call("POST", NODES, node("by-hand"))
    cluster.call("POST", "/apis/node.k8s.io/v1/runtimeclasses", {"metadata": {"name": "nvidia"}, "handler": "nvidia"})
    plugin = {"runtimeClassName": "nvidia", "containers": [container({}, "nvidia-device-plugin-ctr")]}
    for name, pod_spec in (("plugin", plugin), ("blind", spec())):
        cluster.call("POST", inside("default", "pods"), pod({**pod_spec, "nodeName": "by-hand"}, name))
        cluster.call("PATCH", f"{inside('default', 'pods')}/{name}/status", {"status": {"phase": "Running"}})
    run = fit(cluster, gpu_fit_pod="default/blind", gpu_fit_required=False).passed().changed_nothing()
    assert "Next: Add runtimeClassName: nvidia" in run.text
    assert "Not checked: the pod's log" in run.text

    note = {"gpufleet.cluster/access": '{"format": 1, "needs_class": false, "is_open": false}'}
    cluster.call("PATCH", f"{NODES}/by-hand", {"metadata": {"annotations": note}})
    assert "runtimeClassName" not in fit(cluster, gpu_fit_pod="default/blind").passed().text
