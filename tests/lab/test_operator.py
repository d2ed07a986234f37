"""Nodes under the GPU Operator. These tests share one lab, and run in order.

LAB_OPERATOR may hold more arguments for `helm install`, starting with the chart, to run them on NVIDIA's own Operator.
"""

import os
import shlex
from threading import Event, Thread

import pytest
import yaml
from support.cluster import A100, T4, apply, cordoned, delete_jobs, get, labels, offers, on, run_job, running_jobs
from support.playbooks import play, site

from lab import layout
from lab.process import run, wait_until

NODES = f"{T4},{A100}"
VALUES = layout.PROJECT / "tests/data/operator-values.yml"
CHART = shlex.split(os.environ.get("LAB_OPERATOR", "")) or [layout.STANDINS / "operator-chart"]
FLEET = {"gpu_stack": "operator", "nvidia_driver_source": "nvidia", "nvidia_driver_version": "580.95.05"}
UPGRADED = {**FLEET, "nvidia_driver_version": "580.105.08", "gpu_allow_disruption": True}
SHARED = {T4: {"gpu_replicas": 3}, A100: {"gpu_mig": "all-3g.20gb", "gpu_replicas": 1}}
WITHOUT_CDI = {"runtimeClassName": "nvidia"}
THEIRS = {"default": "version: v1\n", "theirs": "version: v1\nflags: {migStrategy: none}\n"}


def install_operator(*options):
    target = ["--kubeconfig", layout.KUBECONFIG, "--namespace", "gpu-operator", "--create-namespace"]
    values = ["--values", VALUES, "--set", "cdi.enabled=false", *options]  # the T4's containerd has no CDI
    run(layout.VENV_BIN / "helm", "upgrade", "--install", "gpu-operator", *CHART, *target, *values)
    wait_until(lambda: get("clusterpolicy", "cluster-policy").get("status"), "the Operator", 120)


def configmap(name):
    return get("configmap", "-n", "gpu-operator", name)["data"]


@pytest.fixture(scope="module")
def operator(lab):
    lab.start(layout.SOURCE / "stacks.yml")
    install_operator("--set", "toolkit.enabled=true")
    metadata = {"name": "gpu-sharing", "namespace": "gpu-operator"}
    apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": THEIRS})


@pytest.fixture
def most_out():
    """The most nodes that were cordoned at once."""
    counts, is_over = [0], Event()

    def watch():
        while not is_over.wait(0.5):
            counts.append(len(cordoned()))

    Thread(target=watch, daemon=True).start()
    yield lambda: max(counts)
    is_over.set()


def test_a_part_that_the_operator_owns_is_refused_and_the_rest_is_provisioned(operator):
    site("-l", NODES, **FLEET).failed("Set toolkit.enabled=false").changed_nothing()
    install_operator()
    assert "runtime.class-needed" in site("-l", NODES, **FLEET).passed().output
    assert (offers(T4), offers(A100)) == ({"gpu": 8}, {"mig-1g.5gb": 8, "mig-2g.10gb": 2, "mig-3g.20gb": 2})
    assert labels(A100)["nvidia.com/mig.config.state"] == "success"
    site("-l", NODES, **FLEET).passed().changed_nothing()


def test_a_sharing_change_keeps_the_job_and_the_keys_of_others(operator):
    run_job("bystander", T4, **WITHOUT_CDI)
    site("-l", NODES, hosts={T4: SHARED[T4]}, **FLEET).passed()
    assert (offers(T4), running_jobs(), cordoned()) == ({"gpu": 3}, ["bystander"], [])
    sharing = configmap("gpu-sharing")
    assert THEIRS.items() <= sharing.items()
    assert sharing.keys() - THEIRS.keys() == {labels(node)["nvidia.com/device-plugin.config"] for node in (T4, A100)}


def test_a_mig_change_needs_consent_and_goes_through_the_manager(operator):
    run_job("small", A100, "mig-1g.5gb", **WITHOUT_CDI)
    site("-l", NODES, hosts=SHARED, **FLEET).failed("destroy the MIG instances").changed_nothing()
    changed = site("-l", NODES, hosts=SHARED, gpu_allow_disruption=True, **FLEET).passed()
    assert "Have the GPU Operator's MIG manager set the layouts" in changed.output
    assert (offers(A100), running_jobs()) == ({"mig-3g.20gb": 4}, ["bystander"])
    layouts = yaml.safe_load(configmap("gpu-layouts")["config.yaml"])["mig-configs"]
    assert layouts.keys() == {"all-disabled", labels(A100)["nvidia.com/mig.config"]}


def test_a_driver_change_rolls_one_node_at_a_time(operator, most_out):
    site("-l", NODES, hosts=SHARED, **UPGRADED).passed()
    assert {on(node, "cat /sys/module/nvidia/version") for node in (T4, A100)} == {"580.105.08"}
    assert (offers(T4), offers(A100), most_out()) == ({"gpu": 3}, {"mig-3g.20gb": 4}, 1)


def test_a_reboot_and_a_burn_in_bring_the_node_back(operator):
    play("gpufleet.cluster.maintain", "-l", A100, hosts=SHARED, gpu_maintenance="reboot", **UPGRADED).passed()
    run_job("in-the-way", A100, "mig-3g.20gb", **WITHOUT_CDI)
    play("gpufleet.cluster.burn_in", "-l", A100, hosts=SHARED, **UPGRADED).passed()
    assert (offers(A100), running_jobs(), cordoned()) == ({"mig-3g.20gb": 4}, [], [])


def test_a_memory_error_is_repaired(operator):
    on(T4, "echo 1 > /var/lib/gpu-sim/gpu0/ecc_errors")
    play("gpufleet.cluster.repair", "-l", T4, hosts=SHARED, **UPGRADED).passed()
    assert (offers(T4), get("node", T4)["spec"].get("taints")) == ({"gpu": 3}, None)


def test_uninstall_gives_the_nodes_back_to_the_operator(operator):
    delete_jobs()
    play("uninstall.yml", "-l", NODES, hosts=SHARED, **UPGRADED).passed()
    assert configmap("gpu-sharing") == THEIRS
    for node in (T4, A100):
        metadata = get("node", node)["metadata"]
        assert not [key for key in (*metadata["labels"], *metadata["annotations"]) if key.startswith("gpufleet")]
        assert metadata["labels"]["nvidia.com/gpu.deploy.device-plugin"] == "true"
