"""Inputs rebuilt from public reports. Each file has its right answer, which is model-labelled."""

import tomllib
from pathlib import Path

import pytest
import yaml
from ansible.errors import AnsibleError
from ansible_collections.gpufleet.cluster.plugins.filter.gpu import FilterModule, from_nvidia_smi
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.kernel_log import parse_kernel_log
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.checks.host import host_findings
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.checks.setup import HARDWARE_ONLY
from support.api import JUST_NOW, KINDS, without_ssh
from support.bundles import from_a_bundle
from support.gpu_stacks import Stack
from support.records import working_record

FOLDER = Path(__file__).parents[2] / "data/field-cases/validation"
PASSES = None
# The one node that fails, the finding's id, and words that its message and next step must have, or after ! must not.
CLUSTERS = {
    "dra-empty-slice": ("fresh-1", "dra.no-devices", "nvidia-smi", "delete the node's DRA driver pod", "!MIG"),
    "dra-healthy": PASSES,
    "driver-image-missing": (
        *("rack-a1", "driver.pod-down", "not found", "no driver image", "debian13"),
        *("driver.version", "driver.enabled=false", "!pull secret"),
    ),
    "driver-pod-fabric-version": (
        *("hgx-4", "operator.cuda-test-failed", "575.57.08", "570.172.08", "driver.version", "!Install Fabric"),
    ),
    "gb10-old-plugin-2": (..., "plugin.crashing", "0.17.4 or later"),
    "known-crash-no-remedy": (..., "toolkit.pod-down", "RKE2", "CONTAINERD_SOCKET to /run/k3s/containerd/"),
    "known-crash-no-remedy-2": (..., "plugin.crashing", "hook failed", "has no log", "cdi generate", "mode to cdi"),
    "mig-permissions": (..., "plugin.crashing", "NVIDIA_MIG_MONITOR_DEVICES", "SYS_ADMIN"),
    "node-rejects-pods": ("batch-2", "kubelet.rejects-pods", "4 GPU pods", "UnexpectedAdmission", "Restart kubelet"),
    "operator-cuda-validator": ("hgx-1", "operator.cuda-test-failed", "system not yet initialized", "Fabric Manager"),
    "operator-init-blocked": (..., "operator.validator-down", "toolkit-validation", "executable file not found"),
    "plugin-sees-no-driver": ("solo-1", "plugin.not-registered", "given no driver", "has no runtimeClassName"),
    "provider-plugin": PASSES,
    "rdma-resource-gone": ("ib-2", "rdma.not-offered", "rdma/ib_pool", "delete that pod"),
    "unregistered-cloud-node": ("pool-2", "plugin.no-daemonset"),
    "visible-devices-subset": PASSES,
}
DRIVERS = {
    "no-module-for-kernel": ("6.14.0-35-generic", "has no NVIDIA module", "runfile", "earlier kernel", "!Secure Boot"),
    "secure-boot-module": ("Secure Boot", "not enrolled", "mokutil", "signed modules", "!no NVIDIA module"),
}


def documents(name):
    return list(yaml.safe_load_all((FOLDER / f"{name}.yml").read_text()))


def unmet(text, words):
    return [word for word in words if (word.removeprefix("!") in text) == word.startswith("!")]


def cluster_of(name):
    stack = Stack()
    stack.objects["runtimeclasses"].clear()
    for item in documents(name)[1:]:
        if item["kind"] == "Log":
            stack.says(item | {"metadata": {"name": item["pod"]}}, item["container"], item["text"])
            continue
        item["metadata"]["creationTimestamp"] = JUST_NOW
        for named in (item["metadata"], *item["metadata"].get("ownerReferences", ())):
            named["uid"] = named["name"]
        for kind in KINDS:
            if kind.startswith(item["kind"].lower()):
                stack.add(kind, item)
    return stack


def filtered(name):
    (case,) = documents(name)
    given = from_nvidia_smi(case["input"]) if case.get("xml") else case["input"]
    return FilterModule().filters()[case["filter"]](given, *case["args"])


def findings_of_host(name, device, bus_ids, asks_for_reset=()):
    record = working_record([device] * 8, "580.95.05")
    record["fabric"] |= {"kind": "nvswitch", "is_running": True, "version": "580.95.05"}
    record["kernel_log"] = parse_kernel_log(documents(name)[0]["commands"]["dmesg"])
    for index, gpu in enumerate(record["gpus"]):
        gpu["bus_id"] = record["pci"][index]["bus_id"] = bus_ids.get(index, gpu["bus_id"])
        gpu["health"]["recovery_action"] = "Reset" if index in asks_for_reset else "None"
    return list(host_findings(record, scope=HARDWARE_ONLY))


@pytest.mark.parametrize("name", CLUSTERS)
def test_a_cluster_gets_its_answer_live_and_from_a_bundle(name):
    stack = cluster_of(name)
    findings = {node: judged.verdict.findings for node, judged in stack.verdicts().items()}
    assert len(findings) == len(stack.objects["nodes"])
    assert from_a_bundle(stack, [without_ssh(every_gpu_node=True)]) == list(findings.values())
    errors = [(node, finding) for node in findings for finding in findings[node] if finding.severity == "error"]
    if CLUSTERS[name] is PASSES:
        assert errors == []
        assert not any("site.yml" in finding.next for found in findings.values() for finding in found)
        return
    ((node, error),), (failing, finding_id, *words) = errors, CLUSTERS[name]
    assert (failing in (node, ...), error.id) == (True, finding_id)
    assert unmet(f"{error.message} {error.next}", words) == []


@pytest.mark.parametrize("name", DRIVERS)
def test_a_driver_that_is_not_loaded_gets_its_cause(name):
    (error,) = filtered(name)
    assert (error["id"], unmet(f"{error['message']} {error['next']}", DRIVERS[name])) == ("driver.not-loaded", [])


def test_a_gb10_has_no_narrow_link_and_needs_a_plugin_that_knows_it():
    assert filtered("gb10-narrow-link") == []
    with pytest.raises(AnsibleError, match=r"0\.17\.4"):
        filtered("gb10-old-plugin")


def test_a_handler_copied_from_lower_case_options_has_one_program():
    config = tomllib.loads(filtered("containerd-lowercase-options"))
    options = config["plugins"]["io.containerd.cri.v1.runtime"]["containerd"]["runtimes"]["nvidia"]["options"]
    programs = [value for key, value in options.items() if key.lower() == "binaryname"]
    assert programs == ["/usr/bin/nvidia-container-runtime"]


def test_a_switch_s_fatal_error_is_named_with_the_cards_in_the_order_in_which_they_failed():
    (error,) = findings_of_host("switch-error", "20b2", {1: "0000:0f:00.0", 6: "0000:b7:00.0"}, (1, 6))
    places = [error.message.index(word) for word in ("0000:c7:00.0", "SXid 24007", "b7:00.0", "Xid 74", "0f:00.0")]
    assert (error.severity, places) == ("error", sorted(places))


def test_a_fatal_error_of_an_nvlink_is_told_from_one_that_is_not():
    mild, fatal = findings_of_host("nvlink-xid-fatal", "2901", {2: "0000:43:00.0", 5: "0000:9d:00.0"})
    assert unmet(f"{fatal.message} {fatal.next}", ("9d:00.0", "Xid 149", "link 7", "fatal", "reset", "!Watch")) == []
    assert unmet(f"{mild.message} {mild.next}", ("43:00.0", "Xid 144", "Watch", "!fatal", "!reset")) == []
    assert mild.severity == "warning"
