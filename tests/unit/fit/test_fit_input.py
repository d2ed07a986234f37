"""Manifests as people save them, and as they get them wrong."""

import copy
import json
import re
from pathlib import Path

import pytest
import yaml
from ansible.errors import AnsibleFilterError
from ansible_collections.gpufleet.cluster.plugins.filter.fit import gpu_fit
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s.objects import amounts
from hypothesis import given, settings
from hypothesis import strategies as st
from support.workloads import GPU, affinity, container, node, pod, spec, workload

CLEAN = (Path(__file__).parents[3] / "examples/pytorch-job.yml").read_text()
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
RICH = workload(
    "Job",
    spec(
        initContainers=[container({GPU: 1, "cpu": "1"}, ports=[{"hostPort": 80}], restartPolicy="Always")],
        overhead={"memory": "1Gi"},
        resources={"requests": {"cpu": 2}},
        nodeSelector={"zone": "a"},
        tolerations=[{"key": "team", "operator": "Equal", "value": "a", "effect": "NoSchedule"}],
        affinity=affinity({"matchExpressions": [{"key": "mib", "operator": "Gt", "values": ["1"]}]}),
    ),
    parallelism=2,
)


@pytest.mark.parametrize(
    "variant",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  \n"),
        re.sub(r": (\d)", r': " \1"', CLEAN),
        re.sub(r": (\d)", r": \1.0", CLEAN),
        CLEAN.replace("PyTorchJob", "pytorchjob").replace("Worker", "worker"),
        f"---\n---\nkind: Service\n{CLEAN}---\n",
        json.dumps(yaml.safe_load(CLEAN), indent="\t"),
        yaml.safe_load(CLEAN),
        {"kind": "List", "items": [yaml.safe_load(CLEAN)]},
        {"kind": "PyTorchJobList", "items": [{**yaml.safe_load(CLEAN), "kind": None}]},
        CLEAN.encode("utf-16").decode(errors="surrogateescape"),  # as the file lookup gives it
    ],
    ids=["bom", "crlf", "spaces", "quoted", "floats", "case", "documents", "json", "object", "list", "API", "UTF-16"],
)
def test_a_variant_gets_the_answer_of_the_clean_manifest(variant):
    assert gpu_fit(variant, [node()], []) == gpu_fit(CLEAN, [node()], [])


@pytest.mark.parametrize("listed", [("ReplicaSet", "Pod"), ("Pod",)])
def test_what_kubectl_lists_beside_a_deployment_is_not_counted_again(listed):
    def made_by(kind, name):
        owner = {"kind": kind, "name": name, "controller": True}
        return {"ownerReferences": [owner], "labels": {"pod-template-hash": "5d"}}

    deployment = workload("Deployment", spec(1), replicas=1)
    made = {
        "ReplicaSet": {**deployment, "kind": "ReplicaSet", "metadata": made_by("Deployment", "job")},
        "Pod": {**pod(spec(1)), "metadata": made_by("ReplicaSet", "job-5d")},
    }
    stranger = {**pod(spec(2)), "metadata": made_by("ReplicaSet", "job-two-5d")}
    items = [*(made[kind] for kind in listed), deployment, stranger]
    assert gpu_fit({"kind": "List", "items": items}, [node()], [])["needs"] == {GPU: 3}


@pytest.mark.parametrize("nodes", [json.dumps({"items": [node()]}), {**node(), "kind": "Node"}], ids=["text", "one"])
def test_nodes_may_be_as_kubectl_prints_them(nodes):
    assert gpu_fit(CLEAN, nodes, []) == gpu_fit(CLEAN, [node()], [])


def test_label_values_without_quotes_are_text():
    assert gpu_fit(pod(spec(nodeSelector={"a": True, "b": 8})), [node(labels={"a": "true", "b": "8"})], [])["fits"]


def test_quantities_are_read_as_kubernetes_reads_them():
    written = {"cpu": 0.1, "a": "4k", "b": "1.5Gi", "c": "12e2", "d": "1E", "e": "1500m"}
    assert amounts(written) == {"cpu": 100, "a": 4000, "b": 3 << 29, "c": 1200, "d": 10**18, "e": 2}


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ("", "The manifest is empty"),
        ("job.yml", "must be a mapping, and is 'job.yml'"),
        ("kind: Pod\n  spec: [", "not valid YAML at line 2"),
        (CLEAN.replace("  ", "\t"), "Look for a tab"),
        ({"spec": {}}, "has no kind"),
        ({"kind": "Service"}, "holds only the kind Service"),
        ([pod(spec()), workload("DaemonSet", spec())], "The kind DaemonSet is not one"),
        ([pod(spec()), {"kind": "Workflow", "spec": {"limits": {GPU: 1}}}], "The kind Workflow is not one"),
        ({"kind": "TFJob"}, "spec.tfReplicaSpecs is missing"),
        (workload("Job", {}), "Job job: spec.template.spec.containers is missing"),
        (workload("Deployment", spec(), replicas=10**6), "spec.replicas is 1000000. Set it to a whole number from 0"),
        (pod(spec(0.5)), "Ask for a whole number"),
        (pod(spec(-1)), f"containers[0].resources.limits.{GPU} is -1"),
        (pod(spec(limits={"memory": "16GB"})), "Set it to a quantity"),
        (pod({"containers": [{"resources": {GPU: 1}}]}), "Amounts go under limits or requests"),
        (pod(spec(tolerations=[{"operator": "Equals"}])), "Set it to one of Equal, Exists"),
        ([pod(spec())] * 51, "the limit is 50"),
        (CLEAN + "#" * 2**20, "larger than the limit"),
        (pod(spec(), annotations={"a": "x" * 2**20}), "larger than the limit"),
        ("[" * 40 + "]" * 40, "32 levels"),
        ("[" * 100_000, "nesting"),
        (ALIASES, "100000 values"),
        (yaml.safe_load(ALIASES), "100000 values"),
        (CLEAN.replace("resources:", "resource:"), "has the key resource, which Kubernetes spells resources"),
        (CLEAN.replace("replicas:", "Replicas:"), "has the key Replicas, which Kubernetes spells replicas"),
        (pod({"containers": [{"resources": None, "limits": {GPU: 1}}]}), "limits belongs under resources"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_manifest_is_refused_with_its_cause(manifest, cause):
    with pytest.raises(AnsibleFilterError, match=re.escape(cause)):
        gpu_fit(manifest, [node()], [])


@pytest.mark.parametrize(("nodes", "pods", "name"), [(["gpu01"], [], "nodes"), ([node()], "none", "pods")])
def test_what_is_no_list_of_objects_is_refused(nodes, pods, name):
    with pytest.raises(AnsibleFilterError, match=f"{name} must be a list of Kubernetes objects"):
        gpu_fit(CLEAN, nodes, pods)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@settings(max_examples=500)
@given(st.data(), st.sampled_from([None, True, False, 0, -1, 1.5, "", "x", "9" * 99, [], [None], [[1]], {}, {"a": {}}]))
def test_any_damaged_field_gives_an_answer_or_a_message(data, junk):
    manifest = copy.deepcopy(RICH)
    holder, key = data.draw(st.sampled_from(list(places(manifest))))
    holder[key] = junk
    try:
        words = gpu_fit(manifest, [node(labels={"zone": "a", "mib": "2"})], [])["reason"]
    except AnsibleFilterError as error:
        words = str(error)
    assert re.search("room|needs|no replicas|manifest|kind|spec", words)
