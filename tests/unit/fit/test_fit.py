"""The verdict of gpu_fit, and its words. tests/light compares its yes and no with the real scheduler."""

from pathlib import Path

import pytest
from ansible_collections.gpufleet.cluster.plugins.filter.fit import gpu_fit
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._fit.nodes import read_cluster
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._fit.report import free_rows, largest_pods, render_free
from support.workloads import GPU, affinity, container, node, pod, sliced_node, spec, training_job, workload

PYTORCH_JOB = (Path(__file__).parents[3] / "examples/pytorch-job.yml").read_text()
TAINT = {"key": "team", "value": "a", "effect": "NoSchedule"}


def warnings(manifest, *nodes, pods=()):
    return " ".join(gpu_fit(manifest, nodes, pods)["warnings"])


def test_a_master_of_one_and_a_worker_of_four_need_five():
    verdict = gpu_fit(PYTORCH_JOB, [node()], [])
    assert (verdict["fits"], verdict["fits_empty"], verdict["needs"]) == (False, False, {GPU: 5})
    assert verdict["reason"] == (
        f"{GPU}: needs 5, the cluster has 4; a master and three workers of 1 would fit, or a master and a worker of 3"
    )
    smaller = gpu_fit(training_job(Master=(1, spec(1)), Worker=(3, spec(1))), [node()], [])
    assert (smaller["fits"], smaller["depends_on_order"], smaller["warnings"]) == (True, False, [])


@pytest.mark.parametrize(
    ("manifest", "gpus"),
    [
        (pod(spec(2)), 2),
        (workload("Deployment", spec(2)), 2),
        (workload("StatefulSet", spec(2), replicas=3), 6),
        (workload("ReplicaSet", spec(2), replicas=0), 0),
        (workload("Job", spec(2), completions=9), 2),
        (workload("Job", spec(2), parallelism=4, completions=3), 6),
        ({"kind": "CronJob", "spec": {"jobTemplate": workload("Job", spec(2), parallelism=2)}}, 4),
        (training_job("TFJob", PS=(2, spec(0)), Worker=(None, spec(2))), 2),
        (training_job("MPIJob", Launcher=(None, spec(1)), Worker=(None, spec(2))), 1),
        ({"kind": "List", "items": [pod(spec(2)), {"kind": "Service"}, workload("Job", spec(1))]}, 3),
    ],
)
def test_each_kind_counts_the_pods_that_run_at_once(manifest, gpus):
    verdict = gpu_fit(manifest, [node()], [])
    assert (verdict["needs"].get(GPU, 0), verdict["fits"]) == (gpus, gpus <= 4)


@pytest.mark.parametrize(
    ("pod_spec", "only", "cause"),
    [
        (spec(), node(unschedulable=True), "cordoned"),
        (spec(), node(taints=[TAINT]), "taint team=a:NoSchedule"),
        (
            spec(),
            node() | {"status": node()["status"] | {"conditions": [{"type": "Ready", "status": "False"}]}},
            "not Ready",
        ),
        (spec(nodeSelector={"zone": "a"}), node(), "no label zone=a"),
        (spec(nodeName="other"), node(), "not the nodeName other"),
        (
            spec(
                affinity=affinity({"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["gpu01"]}]})
            ),
            node(),
            "outside the node affinity",
        ),
        (spec(limits={GPU: 1, "memory": "200Gi"}), node(), "128Gi of 128Gi memory free and a pod asks for 200Gi"),
    ],
)
def test_a_no_names_the_node_and_its_cause(pod_spec, only, cause):
    verdict = gpu_fit(pod(pod_spec), [only, node("no-gpu", 0)], [])
    assert (verdict["fits"], verdict["reason"]) == (False, f"a pod of 1 {GPU}: there is room for none (gpu01: {cause})")


def test_a_pod_that_names_its_node_minds_only_no_execute():
    named = pod(spec(nodeName="gpu01"))
    assert gpu_fit(named, [node(unschedulable=True, taints=[TAINT])], [])["fits"]
    assert not gpu_fit(named, [node(taints=[TAINT | {"effect": "NoExecute"}])], [])["fits"]


def test_free_gpus_on_many_nodes_do_not_make_one_pod():
    nodes = [node(f"gpu{number:02}") for number in range(50)]
    running = [pod(spec(2, nodeName=each["metadata"]["name"]), "other", namespace="ml") for each in nodes]
    verdict = gpu_fit(pod(spec(4)), nodes, running)
    assert verdict["reason"].endswith(f"(gpu00, gpu01, gpu02 and 47 more: 2 of 4 {GPU} free); a pod of 2 would fit")
    assert (verdict["fits"], verdict["fits_empty"], verdict["held_by"]) == (False, True, ["ml/other"] * 50)
    assert "a pod needs 5 on one node, the largest has 4" in gpu_fit(pod(spec(5)), nodes, [])["reason"]


def test_an_answer_that_depends_on_the_order_says_so():
    verdict = gpu_fit(PYTORCH_JOB, [node("four"), node("one", 1)], [])
    assert (verdict["fits"], verdict["depends_on_order"]) == (True, True)
    assert "depends on the order of placement: if the others go first, a worker may be left" in verdict["reason"]
    assert [each["nodes"] for each in verdict["placement"]] == [{"one": 1}, {"four": 1}]


def test_a_large_job_on_a_large_cluster_gets_a_firm_answer():
    nodes = [node(f"gpu{number}", 8) for number in range(1000)]
    for workers, fits in ((999, True), (1000, False)):
        verdict = gpu_fit(training_job(Master=(1, spec(1)), Worker=(workers, spec(8))), nodes, [])
        assert (verdict["fits"], verdict["depends_on_order"]) == (fits, False)
    assert "a master and 999 workers of 8" in verdict["would_fit"]


@pytest.mark.parametrize(
    ("manifest", "kind", "name"),
    [
        (workload("Deployment", spec(2), replicas=2), "ReplicaSet", "job-5d4f"),
        (training_job(Master=(1, spec(2)), Worker=(1, spec(2))), "PyTorchJob", "job"),
    ],
)
def test_a_job_that_is_already_applied_does_not_count_twice(manifest, kind, name):
    metadata = {
        "labels": {"pod-template-hash": "5d4f"},
        "ownerReferences": [{"kind": kind, "name": name, "controller": True}],
    }
    own, namesake = (pod(spec(2, nodeName="gpu01"), namespace=each, **metadata) for each in ("default", "other"))
    assert gpu_fit(manifest, [node()], [own])["fits"]
    assert "already applied" in warnings(manifest, node(), pods=[own])
    assert not gpu_fit(manifest, [node()], [namesake])["fits"]


def test_two_time_slices_are_not_two_cards():
    assert "are 2 time-slices, not 2 cards" in warnings(pod(spec(2)), sliced_node())
    assert "are 2 MPS shares, not 2 cards" in warnings(pod(spec(2)), sliced_node(method="mps"))
    assert warnings(pod(spec(2)), node()) == ""
    assert warnings(pod({"containers": [container({GPU: 1}), container({GPU: 1})]}), sliced_node()) == ""
    assert warnings(pod(spec(2, nodeName="gpu01")), node(), sliced_node()) == ""


def test_more_time_slices_than_cards_share_memory_without_a_limit():
    assert warnings(workload("Job", spec(), parallelism=4), sliced_node(cards=4)) == ""
    found = warnings(workload("Job", spec(), parallelism=5), sliced_node(cards=4))
    assert "no limit is enforced. An even share is 4096 MiB" in found


@pytest.mark.parametrize(
    ("asked", "offered", "advice"),
    [
        (GPU, f"{GPU}.shared", f"was renamed. Ask for {GPU}.shared"),
        (f"{GPU}.shared", GPU, f"Ask for {GPU} to"),
        (GPU, "nvidia.com/mig-1g.5gb", "The nodes offer nvidia.com/mig-1g.5gb"),
        (GPU, "example.com/other", "run validate.yml"),
    ],
)
def test_a_resource_under_another_name_is_pointed_out(asked, offered, advice):
    verdict = gpu_fit(pod(spec(limits={asked: 1})), [node(gpus=0, offers={offered: "8"})], [])
    assert not verdict["fits"]
    assert advice in verdict["warnings"][0]


@pytest.mark.parametrize(
    ("pod_spec", "warning"),
    [
        (spec(0), "asks for no GPU"),
        ({"containers": [{"resources": {"requests": {GPU: 1}}}]}, "needs a limit equal to its request"),
        (spec(schedulerName="volcano", volumes=[{"ephemeral": {"a": 1}}]), "volume claims, the scheduler volcano"),
        (spec(), f"wait for a node ask for 3 {GPU}"),
    ],
)
def test_what_may_still_go_wrong_is_a_warning(pod_spec, warning):
    assert warning in warnings(pod(pod_spec), node(), pods=[pod(spec(3), "rival")])


def test_the_largest_pod_is_on_a_node_that_is_open_to_it():
    nodes = [node("a"), node("b", 8, taints=[TAINT]), node("c", 8, offers={"pods": "1"}), node("d", 0)]
    rows = free_rows(read_cluster(nodes, [pod(spec(nodeName=name)) for name in "ac"]).nodes)
    assert [(row["node"], row["free"]) for row in rows] == [("a", 3), ("b", 8), ("c", 7)]
    assert largest_pods(rows) == [{"resource": GPU, "is_shared": False, "count": 3, "node": "a"}]


def test_the_table_tells_slices_from_cards_and_gives_each_one_s_memory():
    lines = render_free(free_rows(read_cluster([sliced_node(cards=4, replicas=4)], []).nodes))
    assert " ".join(lines[1].split()) == f"sliced {GPU} 16 16 time-slices of four cards, 4096 MiB each, not enforced"
