"""What is refused under the GPU Operator and under DRA, before anything changes."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.values import merged
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.dra_release import cluster_refusals, dra_values
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.gpu_operator import operands
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.gpu_operator.policy import ClusterPolicy
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.gpu_operator.refusals import dangers, mismatches
from support.cases import intent, settings, survey

from benchmarks.hosts import KINDS, survey_of

DEPLOY = "nvidia.com/gpu.deploy."
SPLIT = {
    "driver": {"enabled": False},
    "toolkit": {"enabled": False},
    "cdi": {"enabled": False},
    "mig": {"strategy": "mixed"},
    "devicePlugin": {"config": {"name": "sharing"}},
    "migManager": {"config": {"name": "layouts", "default": "all-disabled"}},
}

INSTANCES = {"1g.5gb": 2, "2g.10gb": 1, "3g.20gb": 1}
AS_IT_IS = {
    "version": "v1",
    "mig-configs": {"theirs": [{"devices": "all", "mig-enabled": True, "mig-devices": INSTANCES}]},
}


def facts_of(card):
    facts = survey_of(next(number for number, kind in enumerate(KINDS) if card in kind.name))["facts"]
    facts["runtime"]["live"]["cdi"] = False
    return facts


def refusals(card="T4", policy=None, labels=None, taints=(), layouts=None, **variables):
    host = survey(facts_of(card), gpu_stack="operator", **variables)
    node = {"metadata": {"name": "node1", "labels": labels or {}}, "spec": {"taints": list(taints)}}
    cluster_policy = ClusterPolicy("gpu-operator", merged(SPLIT, policy or {}))
    return [*mismatches(host, node, cluster_policy), *dangers(host, node, cluster_policy, layouts)]


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ({"policy": {"driver": {"enabled": True}}}, "Set driver.enabled=false"),
        ({"policy": {"toolkit": None}}, "Set toolkit.enabled=false"),
        ({"policy": {"cdi": {"enabled": True}}}, "Set cdi.enabled=false"),
        ({"policy": {"devicePlugin": {"config": None}}, "gpu_replicas": 2}, "Set devicePlugin.config.name"),
        ({"labels": {f"{DEPLOY}operands": "false"}}, "Remove that label"),
        ({"gpu_isolation": True}, "DEVICE_LIST_STRATEGY"),
        ({"nvidia_device_plugin_gate": True}, "daemonsets.tolerations"),
        ({"taints": [{"key": "gpufleet.cluster/sick", "effect": "NoSchedule"}]}, "daemonsets.tolerations"),
        ({"labels": {"nvidia.com/mps.capable": "true"}}, "MPS"),
        (
            {"card": "A100", "gpu_mig": "all-3g.20gb", "policy": {"migManager": {"config": None}}},
            "migManager.config.name",
        ),
        (
            {"card": "A100", "gpu_mig": "all-3g.20gb", "policy": {"mig": {"strategy": "single"}}},
            "Set mig.strategy=mixed",
        ),
        ({"card": "A100"}, "would erase its MIG instances, as it applies the layout all-disabled"),
        ({"card": "A100", "labels": {"nvidia.com/mig.config": "all-7g.40gb"}}, "would erase its MIG instances"),
    ],
)
def test_a_refusal_names_the_value_to_change(case, words):
    (reason,) = refusals(**case)
    assert words in reason


@pytest.mark.parametrize(
    "case",
    [
        {"gpu_replicas": 4, "policy": {"mig": {"strategy": "single"}}},
        {"policy": {"driver": {"enabled": True}}, "labels": {f"{DEPLOY}driver": "pre-installed"}},
        {"policy": {"cdi": {"enabled": True}}, "gpu_cdi": True},
        {"card": "A100", "gpu_mig": "all-3g.20gb"},
        {"card": "A100", "policy": {"migManager": {"enabled": False}}},
        {"card": "A100", "labels": {"nvidia.com/mig.config": "theirs"}, "layouts": AS_IT_IS},
        {"card": "A100", "labels": {"nvidia.com/mig.config": "unknown"}, "layouts": {"mig-configs": {}}},
    ],
)
def test_a_split_that_works_is_not_refused(case):
    assert refusals(**case) == []


def test_a_pause_puts_back_each_label_and_never_starts_what_an_administrator_turned_off():
    before = {f"{DEPLOY}device-plugin": "true", f"{DEPLOY}dcgm": "false", f"{DEPLOY}operator-validator": "true"}
    node = {"metadata": {"labels": before, "annotations": {}}}
    for stopping in (operands.READERS, operands.ALL_OPERANDS, operands.ALL_OPERANDS):
        node = merged(node, {"metadata": operands.pausing(node, stopping)})
    assert set(node["metadata"]["labels"].values()) == {"false"}
    assert (operands.is_turned_off("dcgm", node), operands.is_turned_off("device-plugin", node)) == (True, False)
    labels = merged(node, {"metadata": operands.resuming(node)})["metadata"]["labels"]
    assert {key: value for key, value in labels.items() if value} == before


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"gpu_stack": "dra", "gpu_replicas": "2"}, "has no replicas"),
        ({"gpu_stack": "operator", "gpu_replicas": 2, "gpu_sharing": "mps"}, "does not set up MPS"),
        ({"gpu_stack": "helm"}, "plugin, operator, dra"),
    ],
)
def test_what_a_stack_cannot_give_is_bad_input(variables, words):
    with pytest.raises(GpuError, match=words):
        intent(**variables)


class Cluster:
    def __init__(self, version, **objects):
        self.version, self.objects = version, objects

    def call(self, _method, _path):
        return {"gitVersion": self.version}

    def get(self, path):
        if "validatingadmissionpolicies" in path:
            return self.objects.get("admission_policy")
        return self.objects.get("device_class" if "deviceclasses" in path else "api")


@pytest.mark.parametrize(
    ("cluster", "words"),
    [
        (Cluster("v1.34.1-gke.900", api={"kind": "APIResourceList"}), "the API server is 1.34.1"),
        (Cluster("v1.35.0"), "has turned resource.k8s.io/v1 off"),
        (Cluster("v1.35.0", api={"kind": "APIResourceList"}, device_class={"metadata": {}}), "another install"),
        (Cluster("v1.35.0", api={"kind": "APIResourceList"}, admission_policy={"metadata": {}}), "another install"),
    ],
)
def test_a_cluster_that_cannot_serve_dra_is_refused(cluster, words):
    (reason,) = cluster_refusals(cluster, "nvidia-device-plugin")
    assert words in reason


def test_dynamic_mig_is_refused_as_it_would_erase_the_layout():
    with pytest.raises(GpuError, match="destroys the instances"):
        dra_values(settings(nvidia_dra_driver_values={"featureGates": {"DynamicMIG": True}}), "chart", [])
