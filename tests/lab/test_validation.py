import json
from contextlib import ExitStack, contextmanager
from functools import partial

import pytest
import yaml
from support.cluster import A100, GTX, NAMESPACE, T4, delete_jobs, fault, get, labels, offers, on, run_job
from support.diagnosis import diagnose, diagnose_bundle, diagnose_cluster, settled
from support.playbooks import play, site, validate

from lab import fleet, layout
from lab.cluster import kubectl
from lab.faults import objects
from lab.process import wait_until

RBAC = str(layout.PROJECT / "examples/validate-rbac.yml")
OFFERS = {T4: {"gpu": 8}, GTX: {"gpu": 4}, A100: {"mig-1g.5gb": 8, "mig-2g.10gb": 2, "mig-3g.20gb": 2}}
DIAGNOSES = {
    "sharing-ignored": ("sharing.not-applied", "expected gpu=8, allocatable gpu=1"),
    "gpu-unhealthy": ("health.unhealthy", "unhealthy"),
    "gfd-silent": ("gfd.labels-missing", "GFD labels are missing"),
    "config-label-unknown": ("sharing.config-unknown", "is config0, and the ConfigMap"),
    "plugin-stopped": ("plugin.crashing", "the lab was told to crash the plugin"),
    "node-tainted": ("plugin.taint", "lab/maintenance:NoExecute"),
    "second-plugin": ("plugin.duplicate", "kube-system/nvidia-device-plugin-daemonset"),
    "handler-missing": ("runtime.no-handler", "no nvidia handler"),
    "plugin-image-missing": ("plugin.image", "cannot pull registry.lab/missing:1"),
    "sandbox-refused": ("plugin.sandbox", "Failed to create pod sandbox"),
    "nfd-master-stopped": ("gfd.nfd-master-down", "has no ready pod"),
    "gfd-image-missing": ("gfd.pod-down", "the GFD pod cannot pull"),
    "release-label-missing": ("plugin.label", "gpufleet.cluster/release is missing"),
    "pod-security-enforced": ("plugin.pod-security", 'violates PodSecurity "baseline'),
}
ROUNDS = [
    {T4: "sharing-ignored", GTX: "gpu-unhealthy", A100: "gfd-silent"},
    {T4: "config-label-unknown", GTX: "plugin-stopped", A100: "node-tainted"},
    {T4: "gpu-unhealthy", GTX: "handler-missing", A100: "second-plugin"},
    {T4: "plugin-image-missing", GTX: "sandbox-refused", A100: "nfd-master-stopped"},
    {T4: "gfd-image-missing", GTX: "release-label-missing", A100: "pod-security-enforced"},
]


def is_sound():
    daemonsets = [each["status"] for each in get("daemonsets", "-n", NAMESPACE)["items"]]
    pods = get("pods", "-n", NAMESPACE)["items"]
    return (
        all(each["numberReady"] == each["desiredNumberScheduled"] for each in daemonsets)
        and not any("deletionTimestamp" in pod["metadata"] for pod in pods)
        and all(offers(node) == OFFERS[node] and "nvidia.com/gpu.product" in labels(node) for node in OFFERS)
    )


@pytest.fixture(autouse=True)
def sound(provisioned_once):
    """Each test mends what it broke, which is far quicker than a reset."""
    wait_until(is_sound, "the lab to be sound")


@pytest.fixture(scope="module")
def read_only(provisioned_once, tmp_path_factory):
    """The kubeconfig of the documented account."""
    kubectl("apply", "-f", RBAC)
    yield kubeconfig_for("gpufleet-validate", tmp_path_factory.mktemp("account"))
    kubectl("delete", "-f", RBAC)


def kubeconfig_for(account, folder):
    config = yaml.safe_load(layout.KUBECONFIG.read_text())
    config["users"][0]["user"] = {"token": kubectl("-n", "kube-system", "create", "token", account).strip()}
    (folder / "kubeconfig").write_text(json.dumps(config))
    return str(folder / "kubeconfig")


@contextmanager
def run_by(install, name):
    """Hand a node over to a stand-in for another install."""
    node = fleet.running(name)
    objects.set_aside(node, "labels", dict.fromkeys(("gpufleet.cluster/release", "nvidia.com/device-plugin.config")))
    objects.set_aside(node, "annotations", {"gpufleet.cluster/hardware": None})
    try:
        objects.replace_pods(node, objects.PLUGIN, objects.GFD)
        objects.install(node, install)
        yield
    finally:
        objects.uninstall(node, install)
        objects.put_back(node)


@pytest.mark.core
@pytest.mark.parametrize("faults", ROUNDS, ids=lambda faults: "+".join(faults.values()))
def test_each_fault_gets_its_id_and_no_other_error_under_the_read_only_account(faults, read_only, tmp_path):
    with ExitStack() as mend:
        for node, name in faults.items():
            mend.enter_context(fault(node, name))
        errors = {node: DIAGNOSES[name][0] for node, name in faults.items()}
        found = settled(errors, partial(diagnose, gpu_kubeconfig=read_only))
        kept = settled(errors, partial(diagnose_bundle, tmp_path, gpu_kubeconfig=read_only))
    assert kept.ids("warning") == found.ids("warning")
    for node, name in faults.items():
        assert DIAGNOSES[name][1] in found.message(node)
        assert DIAGNOSES[name][1] in kept.message(node)


def test_a_stopped_kubelet_is_red_while_the_node_is_still_ready():
    on(T4, "systemctl stop kubelet")
    try:
        found = diagnose("-l", T4)
    finally:
        on(T4, "systemctl start kubelet")
    assert found.ids() == [(T4, "kubelet.stopped")]
    settled({}, partial(diagnose, "-l", T4))


def test_a_missing_runtime_class_is_red_with_only_a_kubeconfig(tmp_path):
    with fault(T4, "runtime-class-missing"):
        found = diagnose_cluster()
        kept = diagnose_bundle(tmp_path, inventory=False, gpu_kubeconfig=str(layout.KUBECONFIG))
    assert kept.result["findings"] == found.result["findings"]
    found.run.failed("no RuntimeClass nvidia")
    assert dict(found.ids()) == dict.fromkeys(OFFERS, "runtime.class-missing")


@pytest.mark.core
def test_a_read_only_kubeconfig_is_enough_and_the_run_says_what_it_left_out(read_only):
    found = settled({}, partial(diagnose_cluster, gpu_kubeconfig=read_only))
    assert found.ids("warning") == [(node, "host.not-checked") for node in sorted(OFFERS)]
    assert found.row(T4)["expected"] == {"nvidia.com/gpu": 8}


@pytest.mark.core
def test_a_missing_permission_is_named(tmp_path):
    run = validate(inventory=False, gpu_kubeconfig=kubeconfig_for("default", tmp_path))
    run.failed("answered 403", "permission to list daemonsets.apps")
    assert "eyJ" not in run.output  # how a token begins


def test_without_ssh_the_inventory_still_rules():
    closed = {"ansible_port": 1}
    hosts = {T4: {**closed, "gpu_replicas": 4}, GTX: {**closed, "gpu_count": 5}, A100: closed}
    errors = {T4: "sharing.config-differs", GTX: "bus.labelled-count"}
    found = settled(errors, partial(diagnose, "-e", "gpu_validate_ssh=false", hosts=hosts))
    assert "must have 5 cards" in found.message(GTX)


def test_a_plugin_installed_by_hand_is_held_to_its_own_config():
    with run_by("static", T4):
        # NVIDIA's manifest names the cards in a variable, which this node's toolkit does not take.
        found = settled({T4: "toolkit.ignores-plugin"}, partial(diagnose, "-l", T4))
    assert found.row(T4)["expected"] == {"nvidia.com/gpu": 1}
    assert (T4, "sharing.inventory-ignored") in found.ids("warning")


def test_a_stand_in_for_the_operator_passes_with_no_nvidia_smi_on_the_host():
    with run_by("operator", T4):
        wait_until(lambda: labels(T4).get("nvidia.com/gpu.replicas") == "3" and offers(T4) == {"gpu": 3}, "its plugin")
        smi = on(T4, "command -v nvidia-smi")
        on(T4, f"mv {smi} /root/nvidia-smi")
        try:
            found = settled({}, partial(diagnose, "-l", T4))
        finally:
            on(T4, f"mv /root/nvidia-smi {smi}")
    assert found.row(T4)["expected"] == {"nvidia.com/gpu": 3}
    assert (T4, "host.not-checked") in found.ids("warning")
    assert (T4, "plugin.version-assumed") not in found.ids("warning")


def test_a_node_that_differs_from_the_inventory_is_red():
    hosts = {A100: {"gpu_mig": "all-1g.5gb"}, T4: {"gpu_replicas": 4}, GTX: {"gpu_node_name": "gone"}}
    found = diagnose(hosts=hosts)
    found.run.failed("not a Node of this cluster")
    assert dict(found.ids()) == {A100: "mig.layout-differs", T4: "sharing.config-differs", GTX: "kubelet.not-a-node"}


def test_no_gpu_node_is_an_error():
    play("site.yml", inventory=False, gpu_kubeconfig=str(layout.KUBECONFIG)).failed("gpu_nodes is empty")
    validate("-i", "typo,", inventory=False, gpu_kubeconfig=str(layout.KUBECONFIG)).failed("gpu_nodes is empty")
    validate(inventory=False).failed("gpu_nodes is empty")
    validate("-l", "control", gpu_validate_ssh=False).failed("--limit leaves none")


def test_an_ini_inventory_of_k3s_ansible_s_shape_with_other_names_and_a_borrowed_kubeconfig(tmp_path):
    inventory = tmp_path / "hosts.ini"
    inventory.write_text(
        f"""
[k3s_cluster:children]
server
[server]
head ansible_port=22210
[gpu_nodes]
gpu-1080ti ansible_port=22211 gpu_replicas=" 8" gpu_sharing=Time-Slicing
second ansible_port=22212 gpu_replica=2
third ansible_port=22213 gpu_mig=All-Balanced gpu_replicas="{{'1g.5gb': '2'}}"
[all:vars]
ansible_host=127.0.0.1
ansible_user=root
ansible_ssh_private_key_file={layout.SSH_KEY}
ansible_ssh_common_args=-o UserKnownHostsFile={layout.KNOWN_HOSTS}
""".replace("\n", "\r\n")
    )
    run = validate("-i", inventory, "-vvv", inventory=False).passed()
    assert "gpu-1080ti (gpu-t4)" in run.output
    assert "second (gpu-1080ti)" in run.output
    assert "Did you mean gpu_replicas?" in run.text
    assert "client-key-data" not in run.output
    assert "YXBpVmVyc2lvbjog" not in run.output  # a kubeconfig's first bytes in base64


def test_the_smoke_test_runs_a_pod_where_a_gpu_is_free():
    try:
        run_job("all-four", GTX, count=4)
        found = diagnose(gpu_validate_smoke_test=True, gpu_validate_timeout=90)
        wait_until(lambda: len(get("pods")["items"]) == 1, "the smoke pods to go", 30)
    finally:
        delete_jobs()
    found.run.passed()
    assert [found.row(node)["smoke_test"] for node in (GTX, T4, A100)] == ["busy, not run", "passed", "passed"]


def test_a_smoke_pod_that_fails_is_red():
    smoke = {"gpu_validate_smoke_test": True, "gpu_validate_smoke_command": ["sh", "-c", "echo no CUDA; exit 3"]}
    found = diagnose("-l", T4, gpu_validate_timeout=90, **smoke)
    found.run.failed("no CUDA")
    assert found.ids() == [(T4, "workload.failed")]


def test_an_unreachable_host_fails_the_run_and_the_others_are_served():
    """Last, as it leaves another sharing behind."""
    site(hosts={GTX: {"ansible_port": 1}, T4: {"gpu_replicas": 3}}).failed("unreachable")
    assert (offers(T4), offers(GTX)) == ({"gpu": 3}, {"gpu": 4})
