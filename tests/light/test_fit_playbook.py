import json
import re
from contextlib import suppress

import pytest
import yaml
from support.playbooks import play
from support.workloads import GPU, node, pod, sliced_node, spec, workload

from lab import layout
from lab.light import NODES, PODS
from lab.process import LabError, wait_until

JINJA = "{{ 7 * 191 }}"


@pytest.fixture(scope="module", autouse=True)
def fleet(cluster):
    cluster.create(NODES, [node("four"), node("closed", 8, unschedulable=True), sliced_node(), node("cpu", 0)])
    cluster.create("/apis/node.k8s.io/v1/runtimeclasses", [{"metadata": {"name": "nvidia"}, "handler": "nvidia"}])
    cluster.create(PODS, [pod(spec(1, nodeName="four"), "notebook"), pod(spec(2, nodeName="four"), "done")])
    cluster.call("PATCH", f"{PODS}/done/status", {"status": {"phase": "Succeeded"}})


@pytest.fixture
def fit(cluster, tmp_path):
    def run(manifest=None, **variables):
        if manifest:
            (tmp_path / "job.yml").write_text(json.dumps(manifest))
            variables["gpu_fit_manifest"] = "job.yml"
        variables.setdefault("gpu_kubeconfig", str(cluster.kubeconfig))
        return play(layout.PROJECT / "fit.yml", inventory=False, cwd=tmp_path, **variables)

    return run


def create_with_its_definition(cluster, item):
    (group, version), plural = item["apiVersion"].split("/"), f"{item['kind'].lower()}s"
    namespace = item["metadata"].get("namespace")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    definition = {
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced" if namespace else "Cluster",
            "names": {"kind": item["kind"], "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }
    cluster.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", [definition])
    api = f"/apis/{item['apiVersion']}"

    def is_served():
        with suppress(LabError):
            return cluster.call("GET", f"{api}/{plural}")

    wait_until(is_served, plural, 30)
    cluster.create(f"{api}/namespaces/{namespace}/{plural}" if namespace else f"{api}/{plural}", [item])


def test_it_lists_what_is_free_and_checks_everything_under_the_documented_role(cluster, fit, tmp_path):
    role = yaml.safe_load(re.search(r"(?s)```yaml\n(.*?)```", (layout.PROJECT / "docs/fit.md").read_text())[1])
    rbac, name = "/apis/rbac.authorization.k8s.io/v1", role["metadata"]["name"]
    accounts = "/api/v1/namespaces/default/serviceaccounts"
    cluster.create(accounts, [{"metadata": {"name": name}}])
    token = cluster.call("POST", f"{accounts}/{name}/token", {"spec": {}})["status"]["token"]
    cluster.write_kubeconfig(tmp_path / "reader", token)
    fit(gpu_kubeconfig="reader").failed('cannot list resource "nodes"')

    cluster.create(f"{rbac}/clusterroles", [role])
    subjects = [{"kind": "ServiceAccount", "namespace": "default", "name": name}]
    binding = {"metadata": {"name": name}, "roleRef": {"kind": "ClusterRole", "name": name}, "subjects": subjects}
    cluster.create(f"{rbac}/clusterrolebindings", [binding])
    text = fit(pod(spec()), gpu_kubeconfig="reader").passed().changed_nothing().text
    assert "needs the permission" not in text
    assert f"closed {GPU} 8 8 cordoned four {GPU} 3 4 default/notebook sliced" in text
    assert "16 16 time-slices of four cards, 4096 MiB each, not enforced" in text
    assert f"{GPU}: 3, on four {GPU} (shares, not cards): 16, on sliced" in text

    case, *objects = yaml.safe_load_all((layout.PROJECT / "tests/data/field-cases/fit/kueue-quota.yml").read_text())
    cluster.create("/api/v1/namespaces", [{"metadata": {"name": "lab"}}])
    for item in objects:
        if item["kind"] != "Node":
            create_with_its_definition(cluster, item)
    fit(case["manifest"], gpu_kubeconfig="reader").failed("Fits now: no", "ClusterQueue research has 4")


def test_the_inventory_s_kubeconfig_is_used_and_no_host_is_contacted(cluster, tmp_path):
    (tmp_path / "hosts.ini").write_text(
        "[control_plane]\ncontrol\n[gpu_nodes]\ngpu01\ngpu02\n[all:vars]\nansible_host=127.0.0.1\n"
        f"ansible_ssh_executable=/bin/false\n[gpu_nodes:vars]\ngpu_kubeconfig={cluster.kubeconfig}\n"
    )
    options = "-i", tmp_path / "hosts.ini", "-e", "gpu_fit_manifest=examples/pytorch-job.yml"
    for limit in ((), ("--limit", "gpu02", "--check")):
        run = play("fit.yml", *options, *limit, inventory=False).passed()
        assert run.text.count("Fits now: yes") == 1
        assert "4 time-slices, not 4 cards" in run.text


def test_a_job_that_does_not_fit_fails_the_run_unless_told_not_to(fit):
    job = workload("Job", spec(4, nodeName="four"))
    fit(job).failed("Fits now: no", "held by default/notebook", "a pod of 3 would fit", "on an empty cluster: yes")
    assert "Fits now: no" in fit(job, gpu_fit_required="No").passed().text


def test_a_jinja_expression_in_a_manifest_stays_text(fit):
    run = fit(pod(spec(nodeSelector={"zone": JINJA}))).failed(f"no label zone={JINJA}")
    assert "zone=1337" not in run.text


def test_a_bad_manifest_is_named_before_the_cluster_is_asked(fit):
    fit({"kind": "Pood"}, gpu_kubeconfig="absent").failed("gpu_fit_manifest: The manifest holds only the kind Pood")


def test_a_pod_that_is_not_there_is_named_with_those_like_it(fit):
    fit(gpu_fit_pod="default/note").failed("the namespace default has no pod note. It has notebook.")


def test_the_filter_takes_text_and_the_api_server_s_lists(cluster, tmp_path):
    (tmp_path / "job.yml").write_text(yaml.safe_dump(pod(spec(4, nodeName="four"))))
    question = "{{ (lookup('file', 'job.yml') | gpufleet.cluster.gpu_fit(nodes, pods)).reason }}"
    lists = {"nodes": cluster.items(NODES), "pods": cluster.call("GET", PODS)}
    tasks = [{"debug": {"msg": question}, "vars": lists}]
    (tmp_path / "play.yml").write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))
    collections = {"ANSIBLE_COLLECTIONS_PATH": str(layout.PROJECT / "collections")}
    assert f"four: 3 of 4 {GPU} free" in play(tmp_path / "play.yml", inventory=False, env=collections).passed().text
