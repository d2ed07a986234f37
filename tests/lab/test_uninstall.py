import json
import tomllib

import pytest
from support.cluster import (
    A100,
    GTX,
    NAMESPACE,
    T4,
    apply,
    cordoned,
    get,
    labels,
    offers,
    on,
    run_job,
    running_jobs,
)
from support.playbooks import play, site, validate

from lab import layout
from lab.cluster import helm, kubectl

pytestmark = pytest.mark.usefixtures("provisioned")

CONFIG = "/etc/containerd/config.toml"
RECORD = "/var/lib/gpufleet/runtime.json"
ORIGINAL = (layout.STANDINS / "kubernetes" / CONFIG[1:]).read_text().strip()


def uninstall(*options, **keywords):
    return play("uninstall.yml", *options, **keywords)


@pytest.mark.core
def test_one_node_can_leave_and_keeps_later_edits():
    on(GTX, f"echo '# added later' >> {CONFIG} && apt-mark hold sudo")
    uninstall("-l", GTX, gpu_allow_disruption=True).passed()
    left, expected = on(GTX, f"cat {CONFIG}"), tomllib.loads(ORIGINAL)
    expected["plugins"]["io.containerd.grpc.v1.cri"]["containerd"]["default_runtime_name"] = "runc"
    assert (tomllib.loads(left), "# added later" in left) == (expected, True)
    assert on(GTX, "apt-mark showhold") == "sudo"
    assert (offers(GTX), offers(T4)) == ({}, {"gpu": 8})
    validate("-l", f"{T4},{A100}").passed()
    on(GTX, f"apt-mark unhold sudo && cp /dev/stdin {CONFIG} << 'END'\n{ORIGINAL}\nEND")


def test_everything_goes_and_site_provisions_again():
    run_job("job", T4)
    kubectl("label", "node", T4, "team=vision")
    uninstall().failed(
        "gpu-t4: the run would evict 1 running pod", "gpu-a100: the run would turn MIG off"
    ).changed_nothing()
    uninstall("--check", gpu_allow_disruption=True).passed()
    assert (running_jobs(), offers(T4)) == (["job"], {"gpu": 8})

    # The A100 has containerd 2, whose config the forming of the cluster has added to.
    originals = {T4: ORIGINAL, GTX: ORIGINAL, A100: json.loads(on(A100, f"cat {RECORD}"))["original"].strip()}
    run = uninstall(gpu_allow_disruption=True).passed()
    assert "NFD's CRDs" in run.output.split("WHAT REMAINS")[1]
    assert "gpu-t4: the loaded driver" in run.output.split("WHAT REMAINS")[1]
    for node in (T4, GTX, A100):
        config = on(node, f"cat {CONFIG}")
        assert (config, "nvidia" in config) == (originals[node], False)
        assert (
            on(
                node,
                "apt-mark showhold; find /etc /var/lib /usr/local -xdev -name '*gpufleet*' ! -path '*kube*'",
            )
            == ""
        )
        assert not [label for label in labels(node) if "nvidia" in label or "gpufleet" in label or "feature" in label]
        assert "gpufleet" not in str(get("node", node)["metadata"]["annotations"])
    assert labels(T4)["team"] == "vision"
    assert "MIG" not in on(A100, "nvidia-smi -L")
    assert (get("runtimeclasses")["items"], helm("list", "-Aq"), cordoned()) == ([], "", [])
    assert NAMESPACE not in kubectl("get", "namespaces")
    uninstall().passed().changed_nothing()

    site().passed()
    run_job("job", A100, "mig-1g.5gb")


def test_what_others_installed_is_used_and_left_alone(lab):
    """The cluster has an NFD, a RuntimeClass, a label, and a release under the collection's name."""
    uninstall(gpu_allow_disruption=True).passed()
    lab.is_standard = False
    nfd = layout.STANDINS / "chart/charts/nfd"
    image = ("--set", "image.repository=registry.lab/standin-nfd,image.tag=1")
    apply({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "nvidia"}, "handler": "nvidia"})
    kubectl("label", "node", T4, "nvidia.com/gpu.present=true")
    helm("install", "nvdp", nfd, "-n", NAMESPACE, "--create-namespace", *image)
    site().failed(
        "nvidia-device-plugin/nvdp is not this collection's", "nvidia_device_plugin_take_over"
    ).changed_nothing()
    helm("uninstall", "nvdp", "-n", NAMESPACE)
    helm("install", "theirs", nfd, "-n", "kube-system", *image)

    site().passed()
    assert "node-feature-discovery" not in kubectl("get", "daemonsets,deployments", "-n", NAMESPACE)
    uninstall(gpu_allow_disruption=True).passed()
    assert helm("list", "-Aq").split() == ["theirs"]
    assert labels(T4)["nvidia.com/gpu.present"] == "true"
    assert get("runtimeclass", "nvidia")["handler"] == "nvidia"
    assert "pod-security" not in str(get("namespace", NAMESPACE)["metadata"])
