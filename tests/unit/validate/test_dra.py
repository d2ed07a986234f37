"""A node that someone else's DRA driver serves, held against its cards."""

from copy import deepcopy

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s.resource_slices import pools_of
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.fleet_report import add_claims, node_entry
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.table import row_for
from support.api import over_ssh
from support.claims import allocated, resource_slice
from support.gpu_stacks import GPU, Stack, crashing

from lab.standins.image import slices

CARD = {"name": "NVIDIA A100-PCIE-40GB", "memory_mib": 40960, "compute_capability": "8.0", "mig_capable": True}
MACHINE = {
    "driver_version": "580.95.05",
    "cuda_version": "13.0",
    "machine": "server",
    "gpus": [
        {**CARD, "uuid": "GPU-a", "mig_enabled": False, "mig_devices": []},
        {**CARD, "uuid": "GPU-b", "mig_enabled": True, "mig_devices": [{"profile": "3g.20gb"}, {"profile": "1g.5gb"}]},
    ],
}
HOST = over_ssh(MACHINE, gpus=MACHINE["gpus"])
OFFERS = {"gpu.nvidia.com": 1, "mig.nvidia.com/3g.20gb": 1, "mig.nvidia.com/1g.5gb": 1}


@pytest.fixture
def stack():
    served = Stack()
    served.node(labels={f"{GPU}.present": "true"})
    served.place(served.dra_driver())
    served.add("resourceslices", resource_slice("node1", slices.devices(MACHINE)))
    return served


def published(stack):
    return stack.objects["resourceslices"][0]["spec"]


def test_the_devices_are_predicted_from_the_cards(stack):
    judged = stack.verdicts(HOST)["node1"]
    assert (judged.verdict.findings, judged.capacity, judged.offering.offered()) == ([], OFFERS, OFFERS)


@pytest.mark.parametrize(
    ("device", "attribute", "value", "words"),
    [
        (0, "uuid", {"string": "GPU-z"}, "lack GPU 0, and list GPU-z, which the node does not have"),
        (1, "profile", {"string": "2g.10gb"}, "lack 1 x 3g.20gb of GPU 1, and list 1 x 2g.10gb of GPU 1"),
        (2, "parentUUID", {"string": "GPU-a"}, "lack 1 x 1g.5gb of GPU 1"),
        (0, "driverVersion", {"version": "580.82.7"}, "say driver 580.82.7, and the node has 580.95.05"),
    ],
)
def test_a_slice_from_before_a_change_is_red_though_its_count_is_right(stack, device, attribute, value, words):
    published(stack)["devices"][device]["attributes"][attribute] = value
    error = stack.error(HOST)
    assert (error.id, words in error.message) == ("dra.devices-differ", True), error.message


@pytest.mark.parametrize("surveys", [(), (HOST,)], ids=["kubeconfig", "ssh"])
@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda stack: stack.objects["resourceslices"].clear(), "dra.no-slice"),
        (lambda stack: published(stack).update(devices=[]), "dra.no-devices"),
        (lambda stack: published(stack)["pool"].update(resourceSliceCount=2), "dra.pool-incomplete"),
        (
            lambda stack: published(stack)["devices"][0].update(taints=[{"key": "xid", "effect": "NoSchedule"}]),
            "dra.device-tainted",
        ),
        (lambda stack: stack.objects["nodes"][0]["status"]["allocatable"].update({GPU: "1"}), "plugin.duplicate"),
        (lambda stack: stack.place(stack.static_plugin()), "plugin.duplicate"),
    ],
)
def test_each_fault_has_its_own_finding(stack, surveys, spoil, expected):
    spoil(stack)
    assert stack.error(*surveys).id == expected


def test_a_crashing_pod_is_the_cause_and_not_its_missing_slice(stack):
    stack.objects["resourceslices"].clear()
    stack.objects["pods"].clear()
    stack.place(stack.objects["daemonsets"][0], states={"gpus": crashing()})
    assert stack.error().id == "dra.pod-down"


def test_an_older_generation_is_a_warning_and_its_devices_do_not_count(stack):
    old = deepcopy(stack.objects["resourceslices"][0])
    published(stack)["pool"]["generation"] = 2
    stack.add("resourceslices", old)
    assert {key: found.severity for key, found in stack.findings(HOST).items()} == {"dra.stale-generation": "warning"}


def test_a_taint_without_effect_is_no_fault(stack):
    published(stack)["devices"][0]["taints"] = [{"key": "gpu.nvidia.com/xid", "value": "13", "effect": "None"}]
    assert stack.findings(HOST) == {}


@pytest.mark.parametrize(("cards", "expected"), [("2", []), ("3", ["dra.devices-differ"]), (None, ["dra.not-checked"])])
def test_without_ssh_the_labels_count_the_cards(stack, cards, expected):
    if cards:
        stack.objects["nodes"][0]["metadata"]["labels"][f"{GPU}.count"] = cards
    assert list(stack.findings()) == expected


def test_what_cannot_be_read_or_counted_is_not_passed_as_checked(stack):
    published(stack)["devices"][0]["consumesCounters"] = [{"counterSet": "gpu-0-counter-set"}]
    assert list(stack.findings(HOST)) == ["dra.not-checked"]
    stack.refusals["resourceslices"] = 403
    assert list(stack.findings(HOST)) == ["dra.not-checked"]


def test_a_report_counts_a_shared_claim_once(stack):
    shared = allocated("shared", "node1", "gpu-0", pod="first")
    shared["status"]["reservedFor"].append({"resource": "pods", "name": "second"})
    pods, judged = {}, stack.verdicts(HOST)["node1"]
    add_claims(pods, [shared], pools_of(stack.objects["resourceslices"]))
    entry = node_entry(row_for(judged, [], None), judged, pods, has_claims=True)
    assert (entry["used"], entry["free"]) == ({"gpu.nvidia.com": 1}, OFFERS | {"gpu.nvidia.com": 0})
    assert [pod["name"] for pod in entry["pods"]] == ["default/first", "default/second"]
    assert {offer["unit"] for offer in entry["offers"]} == {"card", "instance"}


@pytest.mark.parametrize("is_capable", [True, False])
def test_an_empty_slice_gets_a_hint_about_mig_only_where_a_card_has_it(stack, is_capable):
    published(stack)["devices"] = []
    stack.objects["nodes"][0]["metadata"]["labels"]["nvidia.com/mig.capable"] = str(is_capable).lower()
    assert ("MIG" in stack.error().next) == is_capable
    assert "MIG" not in stack.error(HOST).next
