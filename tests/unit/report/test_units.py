"""Whole cards and shares are told apart, and what cannot be told is not guessed."""

import json

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.files import render_report
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.fleet_report import gpu_pods, node_entry
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.table import render, row_for
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.totals import hosts_not_added, totals_of
from support.gpu_stacks import Stack, gfd_labels
from support.judged_reports import mixed_report
from support.reports import A100, H100, host, labelled_host, node_object, pod, report_of, unread_host
from support.variables_page import PROJECT

GPU = "nvidia.com/gpu"
T4_LABELS = {"gpu_product": "Tesla-T4", "gpu_count": 2, "gpu_replicas": 1}
ONE_PROFILE = {**A100, "mig_devices": A100["mig_devices"][1:3]}


def gke_host(offers, **labels):
    labels = {f"cloud.google.com/gke-{key.replace('_', '-')}": value for key, value in labels.items()}
    return unread_host("a", node_object("a", {GPU: offers}, labels))


@pytest.mark.parametrize(
    ("made", "unit", "sharing"),
    [
        (host("a", cards=4), ("card", "Tesla-T4", 1), "none"),
        (host("a", cards=4, offers={GPU: 3}), ("card", "Tesla-T4", 1), "none"),
        (host("a", cards=4, offers={GPU: 12}, gpu_replicas=4), ("time-slice", "Tesla-T4", 4), "time-slicing x4"),
        (host("a", ONE_PROFILE, gpu_mig_strategy="single"), ("instance", "NVIDIA-A100-SXM4-40GB", 1), "MIG single"),
        (labelled_host("a", 2, **T4_LABELS), ("card", "Tesla-T4", 1), "none"),
        (gke_host(2, accelerator="nvidia-l4"), ("card", "nvidia-l4", 1), "none"),
        (gke_host(7, accelerator="nvidia-a100", gpu_partition_size="1g.5gb"), ("instance", "nvidia-a100", 1), "MIG"),
        (
            gke_host(6, accelerator="nvidia-l4", gpu_sharing_strategy="mps", max_shared_clients_per_gpu="3"),
            ("mps-share", "nvidia-l4", 3),
            "mps x3",
        ),
    ],
    ids=["whole", "one lost", "shared, one lost", "single", "labels", "GKE", "GKE's MIG", "GKE's MPS"],
)
def test_what_one_nvidia_com_gpu_is(made, unit, sharing):
    (node,) = report_of(made)["nodes"]
    assert [(offer["unit"], offer["model"], offer["shares"]) for offer in node["offers"]] == [unit]
    assert node["sharing"] == sharing


@pytest.mark.parametrize(
    "made",
    [
        labelled_host("a", 4),
        labelled_host("a", 20, **T4_LABELS),
        host("a", offers={GPU: 4}),
        host("a", cards=4, offers={GPU: 4}, gpu_replicas=4),
    ],
    ids=["no labels", "split by another plugin", "shared against the inventory", "not shared yet"],
)
def test_a_count_that_the_cards_do_not_explain_is_in_no_total(made):
    nodes = report_of(made)["nodes"]
    assert (nodes[0]["offers"][0]["unit"], totals_of(nodes), hosts_not_added(nodes)) == ("unknown", [], ["a"])


def test_cards_that_another_plugin_splits_are_not_called_unshared():
    (node,) = report_of(labelled_host("a", 20, **T4_LABELS))["nodes"]
    assert (node["sharing"], node["state"]) == ("not checked", "partly-checked")
    assert [card["devices"][0]["shares"] for card in node["gpus"]] == [None, None]


def validated(stack, pods=()):
    (judged,) = stack.verdicts().values()
    entry = node_entry(row_for(judged, judged.verdict.findings, None), judged, gpu_pods(pods))
    return entry, " ".join(render([entry], [])[1].split())


def test_hami_s_count_is_not_taken_for_cards_even_where_it_matches_them():
    stack, job = Stack(), pod("job", "node1")
    stack.node(offers=2, labels={"gpu": "on", **gfd_labels(2)})
    stack.place(stack.hami())
    job["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpumem"] = "3000"
    entry, line = validated(stack, [job])
    assert line == "node1 2 x Tesla-T4 - not checked not checked gpu=2 ok"
    assert [(offer["resource"], offer["unit"], offer["free"]) for offer in entry["offers"]] == [(GPU, "unknown", 1)]
    assert (entry["served_by"], entry["state"]) == ("HAMi", "partly-checked")


def test_a_dra_node_s_devices_are_found_and_none_is_called_free_without_its_claims():
    stack = Stack()
    stack.node(labels={f"{GPU}.present": "true"})
    stack.place(stack.dra_driver())
    stack.resource_slice(4)
    entry, line = validated(stack)
    assert line == "node1 - - DRA not checked gpu.nvidia.com=4 ok"
    assert (entry["offering"], entry["used"], entry["free"]) == ("dra", None, None)


def test_one_model_under_dra_and_under_the_plugin_has_a_total_for_each():
    dra = next(node for node in mixed_report()["nodes"] if node["host"] == "dra")
    totals = totals_of([dra, *report_of(host("plain", {"name": A100["name"]}))["nodes"]])
    assert [(total.offer["resource"], total.found) for total in totals[:2]] == [("gpu.nvidia.com", 2), (GPU, 1)]
    assert {device["resource"] for card in dra["gpus"] for device in card["devices"]} == dra["found"].keys()


def test_google_s_plugin_is_not_predicted_and_its_labels_give_the_unit():
    stack = Stack()
    stack.node(offers=2, labels={"cloud.google.com/gke-accelerator": "nvidia-l4"})
    stack.place(stack.google_plugin())
    entry, line = validated(stack)
    assert line.endswith("none not checked gpu=2 ok")
    assert (entry["offers"][0]["unit"], entry["state"]) == ("card", "partly-checked")


def test_only_the_same_unit_of_the_same_model_is_added():
    hosts = (
        *(host("read", cards=1), labelled_host("labelled", 2, **T4_LABELS), host("big", H100, 8)),
        *(host("quarters", gpu_replicas=4), host("more", gpu_replicas=4), host("tenths", gpu_replicas=10)),
    )
    totals = totals_of(report_of(*hosts)["nodes"])
    assert [(total.offer["model"], total.offer["shares"], total.found) for total in totals] == [
        ("NVIDIA-H100-80GB-HBM3", 1, 8),
        ("Tesla-T4", 1, 3),
        ("Tesla-T4", 4, 8),
        ("Tesla-T4", 10, 10),
    ]


def test_format_1_keeps_all_that_it_first_had():
    report = report_of(host("a", A100, gpu_replicas={"1g.5gb": 2}), pods=[pod("one", "a", "mig-1g.5gb", 3)])
    first = json.loads((PROJECT / "tests/data/report-format-1.json").read_text())
    now = json.loads(render_report(report, "json"))
    now["nodes"] = [{key: node[key] for key in first["nodes"][0]} for node in now["nodes"]]
    assert now == first
