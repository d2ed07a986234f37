"""Clusters that the collection did not provision, in a real API server."""

import json

import pytest
import yaml
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s.client import Kube
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.validation import validate
from support.api import without_ssh
from support.cases import settings
from support.gpu_stacks import GPU, NAMESPACE, WORKING, Stack, container, crashing, gfd_labels
from support.light_fleet import IMAGE, light_fleet
from support.playbooks import play

from lab import layout
from lab.light import NODES
from lab.process import wait_until

DAEMONSETS = "/apis/apps/v1/namespaces/kube-system/daemonsets"
SLICES = "/apis/resource.k8s.io/v1/resourceslices"
RBAC = "/apis/rbac.authorization.k8s.io/v1"
ACCOUNTS = "/api/v1/namespaces/kube-system/serviceaccounts"


def load(cluster, stack):
    cluster.call("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
    cluster.create("/apis/node.k8s.io/v1/runtimeclasses", stack.objects["runtimeclasses"])
    cluster.create(NODES, stack.objects["nodes"])
    cluster.create(SLICES, stack.objects["resourceslices"])
    daemonsets, pods = f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets", f"/api/v1/namespaces/{NAMESPACE}/pods"
    cluster.create(daemonsets, stack.objects["daemonsets"])
    uids = {daemonset["metadata"]["name"]: daemonset["metadata"]["uid"] for daemonset in cluster.items(daemonsets)}
    for pod in stack.objects["pods"]:
        for reference in pod["metadata"].get("ownerReferences", ()):
            reference["uid"] = uids[reference["name"]]
        name = cluster.call("POST", pods, pod)["metadata"]["name"]
        cluster.call("PATCH", f"{pods}/{name}/status", {"status": pod["status"]})


def read_only_kubeconfig(cluster, path):
    account, role, binding = yaml.safe_load_all((layout.PROJECT / "examples/validate-rbac.yml").read_text())
    cluster.call("POST", ACCOUNTS, account)
    cluster.call("POST", f"{RBAC}/clusterroles", role)
    cluster.call("POST", f"{RBAC}/clusterrolebindings", binding)
    token = cluster.call("POST", f"{ACCOUNTS}/{account['metadata']['name']}/token", {"spec": {}})["status"]["token"]
    cluster.write_kubeconfig(path, token)
    return str(path)


def test_each_way_of_offering_cards_is_judged_with_only_the_documented_account(cluster, tmp_path):
    stack, gke = Stack(), {"cloud.google.com/gke-accelerator": "nvidia-l4"}
    stack.operator(stack.node(offers=8, labels=gfd_labels(8)), validator={"cuda-validation": WORKING})
    stack.operator_test("nvidia-cuda-validator", "cuda-validation", crashing(message="system not yet initialized"))
    stack.node("google", 1, gke)
    stack.place(stack.google_plugin(), "google")
    stack.node("hami", 20, {"gpu": "on"})
    stack.place(stack.hami(), "hami")
    stack.node("service", {f"{GPU}.shared": 32})
    stack.node("dra")
    stack.resource_slice(2, "dra")
    stack.node("unregistered", osImage="Bottlerocket OS 1.40.0 (aws-k8s-1.32-nvidia)")
    stack.node("cpu")
    stack.node("rejects", 1)
    for app in ("one", "two", "three"):
        spec = {"containers": [container("main", resources={"limits": {GPU: "1"}})]}
        status = {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": f"devices unavailable for {GPU}"}
        stack.bare_pod(app, spec, "rejects")["status"] = status
    load(cluster, stack)
    kubeconfig, report = read_only_kubeconfig(cluster, tmp_path / "kubeconfig"), tmp_path / "report.json"
    variables = {"gpu_kubeconfig": kubeconfig, "gpu_validate_timeout": 0, "gpu_validate_report_json": str(report)}
    play("validate.yml", inventory=False, **variables).failed("3 of 7 GPU nodes have an error", "Fabric Manager")
    findings = json.loads(report.read_text())["findings"]
    assert {finding["node"]: finding["id"] for finding in findings if finding["id"] != "host.not-checked"} == {
        "node1": "operator.cuda-test-failed",
        "google": "plugin.not-checked",
        "hami": "plugin.not-checked",
        "service": "plugin.not-checked",
        "dra": "dra.not-checked",
        "unregistered": "plugin.not-registered",
        "rejects": "kubelet.rejects-pods",
    }


@pytest.fixture(scope="module")
def fleet():
    """NVIDIA's static manifest serves both nodes."""
    with light_fleet("a", "b") as started:
        plugin = {"name": "nvidia-device-plugin-ctr", "image": IMAGE, "command": ["nvidia-device-plugin"]}
        template = {"metadata": {"labels": {"app": "plugin"}}, "spec": {"containers": [plugin]}}
        template["spec"]["nodeSelector"] = {"pool": "gpu"}
        spec = {"selector": {"matchLabels": {"app": "plugin"}}, "template": template}
        for name in started.hosts:
            started.cluster.call("PATCH", f"{NODES}/{name}", {"metadata": {"labels": {"pool": "gpu"}}})
        started.cluster.call("POST", DAEMONSETS, {"metadata": {"name": "plugin"}, "spec": spec})
        wait_until(lambda: all(started.offers().values()), "the plugin")
        yield started


def test_a_change_that_is_taken_back_leaves_no_pod_out_of_date(fleet):
    def out_of_date():
        kube, surveys = Kube(str(fleet.cluster.kubeconfig), None), [without_ssh("a"), without_ssh("b")]
        judged = validate(kube, settings(gpu_validate_timeout=0), surveys, False)
        found = [(host.survey["host"], finding.id) for host in judged for finding in host.verdict.findings]
        return [host for host, finding_id in found if finding_id == "plugin.out-of-date"]

    def set_template(note):
        spec = {"updateStrategy": {"type": "OnDelete"}, "template": {"metadata": {"annotations": note}}}
        path = f"{DAEMONSETS}/plugin"
        generation = fleet.cluster.call("PATCH", path, {"spec": spec})["metadata"]["generation"]
        wait_until(lambda: fleet.cluster.call("GET", path)["status"]["observedGeneration"] == generation, "the change")

    def replace_pod_on_a():
        (old,) = [pod["metadata"] for pod in fleet.pods("kube-system") if pod["spec"].get("nodeName") == "a"]
        fleet.cluster.call("DELETE", f"/api/v1/namespaces/kube-system/pods/{old['name']}")

        def is_replaced():
            pods = fleet.pods("kube-system")
            ready = [pod["metadata"]["uid"] for pod in pods if pod["status"]["phase"] == "Running"]
            return len(ready) == 2 and old["uid"] not in ready

        wait_until(is_replaced, "a new pod")

    set_template({"change": "bad"})
    replace_pod_on_a()
    assert out_of_date() == ["b"]
    set_template(None)
    assert out_of_date() == ["a"]
    replace_pod_on_a()
    assert out_of_date() == []


def test_under_serial_a_host_whose_turn_has_not_come_has_not_failed(fleet):
    run = fleet.role("gpu_validate", play={"serial": 1}).passed()
    assert "FAILED" not in run.output


def test_a_run_refuses_nodes_that_dra_or_a_plugin_with_no_pod_serves(fleet):
    fleet.add("claimed")
    fleet.cluster.call("POST", SLICES, Stack().resource_slice(1, "claimed"))
    fleet.add("managed")
    fleet.kubelets.set_down("managed")
    fleet.cluster.call("PATCH", f"{NODES}/managed/status", {"status": {"allocatable": {GPU: "1"}}})
    fleet.site("--limit", "claimed,managed").failed(
        "claimed: the Node already offers gpu.nvidia.com=1, from NVIDIA's DRA driver",
        "managed: the Node already offers gpu=1",
        "Nothing was changed",
    )
