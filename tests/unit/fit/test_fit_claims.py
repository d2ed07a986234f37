"""Claims in job fit. tests/light/test_claim_agreement.py holds the answers against the real scheduler."""

import sys

import pytest
from ansible_collections.gpufleet.cluster.plugins.filter.fit import gpu_fit
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._fit.dra import selectors
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._fit.report import render_verdict
from support.claims import CLASSES, allocated, claim, claiming_pod, devices, request, resource_slice, template
from support.workloads import custom, node

IS_A100 = "device.attributes['gpu.nvidia.com'].productName == 'NVIDIA A100'"
NODES = [node("one", 0), node("two", 0)]
SLICES = [resource_slice("one", devices("A100", "T4")), resource_slice("two", devices("T4", ["1g.5gb", "1g.5gb"]))]


def deployment(replicas, **source):
    spec = {"replicas": replicas, "template": {"spec": claiming_pod("job", **source)["spec"]}}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "job"}, "spec": spec}


def ask(*requests, replicas=1, live=()):
    return gpu_fit(
        [template("t", *requests), deployment(replicas, template="t")], NODES, [], [*CLASSES, *SLICES, *live]
    )


@pytest.mark.parametrize(
    ("requests", "replicas", "fits"),
    [
        ([request()], 3, True),
        ([request()], 4, False),
        ([request(count=2)], 2, False),
        ([request("mig.nvidia.com")], 2, True),
        ([request(), request("gpu.nvidia.com", 1, IS_A100, name="big")], 1, True),
        ([request(count=2), request("gpu.nvidia.com", 1, IS_A100, name="big")], 1, False),
    ],
)
def test_each_pod_of_a_template_takes_its_own_devices(requests, replicas, fits):
    verdict = ask(*requests, replicas=replicas)
    assert (verdict["fits"], verdict["unknown"]) == (fits, [])


def test_the_holder_of_the_only_matching_card_is_named():
    verdict = ask(request("gpu.nvidia.com", 1, IS_A100), live=[allocated("theirs", "one", "gpu-0", pod="training")])
    assert (verdict["fits"], verdict["fits_empty"], verdict["held_by"]) == (False, True, ["default/training"])
    assert "one: 0 of 1 gpu.nvidia.com devices that match" in verdict["reason"]


def test_an_allocated_claim_takes_nothing_more_and_fixes_the_node():
    verdict = gpu_fit([deployment(5, claim="c")], NODES, [], [*CLASSES, *SLICES, allocated("c", "two", "gpu-0")])
    assert verdict["placement"][0]["nodes"] == {"two": 5}


def test_a_name_that_does_not_exist_is_a_plain_no():
    assert "there is no DeviceClass gpu.nvidia.org" in ask(request("gpu.nvidia.org"))["reason"]
    verdict = gpu_fit([deployment(1, template="t")], NODES, [], [*CLASSES, *SLICES])
    assert (verdict["fits"], verdict["reason"]) == (
        False,
        "there is no ResourceClaimTemplate t in the namespace default",
    )


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        (request(allocationMode="All"), "all devices that match"),
        (request(adminAccess=True), "admin access"),
        ({"name": "gpu", "firstAvailable": [{"name": "a"}]}, "firstAvailable"),
        (request("gpu.nvidia.com", 1, "device.attributes['gpu.nvidia.com'].colour == 'red'"), "cannot be evaluated"),
        (request("gpu.nvidia.com", 1, "device.driver ="), "cannot be evaluated"),
        (request("gpu.nvidia.com", 1, "device.driver"), "neither true nor false"),
    ],
)
def test_what_is_not_counted_makes_the_answer_unknown_and_never_yes(asked, words):
    verdict = ask(asked)
    assert (verdict["fits"], words in verdict["unknown"][0]) == (False, True), verdict["unknown"]
    assert render_verdict(verdict)[0].startswith("Fits now: unknown.")


def test_so_do_a_shared_claim_and_a_cluster_whose_devices_were_not_given():
    shared = [claim("c", request()), deployment(2, claim="c")]
    assert "share the ResourceClaim default/c" in gpu_fit(shared, NODES, [], [*CLASSES, *SLICES])["reason"]
    assert "none were given" in gpu_fit(shared, NODES)["unknown"][0]


SAME_CARD = {"matchAttribute": "gpu.nvidia.com/parentUUID"}
SMALL, LARGE = (f"device.attributes['gpu.nvidia.com'].profile == '{profile}'" for profile in ("1g.5gb", "3g.20gb"))
PAIR = [request("mig.nvidia.com", 1, SMALL, name="small"), request("mig.nvidia.com", 1, LARGE, name="large")]
MIXED, SMALLS = ["1g.5gb", "3g.20gb"], ["1g.5gb", "1g.5gb"]


def ask_bound(cards, requests, constraint=SAME_CARD, replicas=1, held=()):
    wanted, listed = template("t", *requests), devices(*cards)
    wanted["spec"]["spec"]["devices"]["constraints"] = [constraint]
    live = [allocated("theirs", "one", *(listed[index]["name"] for index in held))]
    return gpu_fit(
        [wanted, deployment(replicas, template="t")], NODES, [], [*CLASSES, resource_slice("one", listed), *live]
    )


@pytest.mark.parametrize(
    ("cards", "requests", "more", "answer"),
    [
        ([MIXED], PAIR, {}, "yes"),
        ([SMALLS, ["3g.20gb"]], PAIR, {}, "no"),
        ([MIXED, MIXED], PAIR, {"replicas": 2}, "yes"),
        ([MIXED, MIXED], PAIR, {"held": [0, 3]}, "no"),
        ([MIXED, MIXED], [request("mig.nvidia.com", 2, SMALL)], {}, "no"),
        ([["1g.5gb"], ["3g.20gb"]], [PAIR[0], request("mig.nvidia.com")], {}, "no"),
        ([MIXED, "T4"], [*PAIR, request()], {"constraint": {**SAME_CARD, "requests": ["small", "large"]}}, "yes"),
        ([MIXED, "T4"], [*PAIR, request()], {}, "no"),  # a whole card has no parent
        (
            [MIXED, SMALLS],
            [*PAIR, request("mig.nvidia.com")],
            {"constraint": {**SAME_CARD, "requests": ["small", "large"]}},
            "unknown",
        ),
        ([MIXED], PAIR, {"constraint": {"distinctAttribute": "gpu.nvidia.com/parentUUID"}}, "unknown"),
        ([MIXED], PAIR, {"constraint": {**SAME_CARD, "requests": ["tiny"]}}, "no"),
    ],
)
def test_devices_that_must_match_come_from_one_card(cards, requests, more, answer):
    assert render_verdict(ask_bound(cards, requests, **more))[0].startswith(f"Fits now: {answer}.")


def test_a_compute_domain_makes_its_template_only_in_its_own_namespace():
    domain = custom("resource.nvidia.com/v1beta1", "ComputeDomain", channel={"resourceClaimTemplate": {"name": "t"}})

    def reason():
        return gpu_fit([domain, deployment(1, template="t")], NODES, [], [*CLASSES, *SLICES])["reason"]

    assert reason() == "there is no DeviceClass compute-domain-default-channel.nvidia.com"
    domain["metadata"]["namespace"] = "other"
    assert reason() == "there is no ResourceClaimTemplate t in the namespace default"


def test_without_the_library_the_answer_names_the_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "celpy", None)
    selectors._library.cache_clear()
    assert "pip install cel-python" in ask(request())["unknown"][0]
