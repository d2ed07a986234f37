import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.files import render_report
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.idle_gpus import idle_gpus
from support.reports import host, pod, report_of, unread_host

GPU = "nvidia.com/gpu"
WORKING = {"processes": [{"pod_uid": "uid"}], "utilization": 90, "idle_samples": 0}
RESTING = {"processes": [{"pod_uid": "uid"}], "utilization": 0, "idle_samples": 5}
EMPTY = {"processes": [], "utilization": 0, "idle_samples": 0}
ANOTHER_S = WORKING | {"processes": [{"pod_uid": "other"}]}
MIG = {"processes": [{"pod_uid": "uid"}], "utilization": None, "mig_enabled": True}


@pytest.mark.parametrize(
    ("gpus", "idle"),
    [
        ([WORKING, WORKING], 0),
        ([WORKING, EMPTY], 1),
        ([WORKING, RESTING], 1),
        ([ANOTHER_S, EMPTY], 2),
        ([MIG], 0),
        ([MIG | {"processes": []}], 2),
        ([EMPTY | {"utilization": 90}], None),
        ([WORKING | {"processes": [{"pod_uid": None}]}], None),
        ([], None),
    ],
)
def test_of_a_pod_s_two_gpus_those_that_do_not_work_for_it_are_idle(gpus, idle):
    found = idle_gpus([{"name": "ml/train", "requests": {GPU: 2}}], {"gpus": gpus}, {"uid": "ml/train"})
    assert found == (None if idle is None else {"ml/train": {GPU: idle}})


def test_the_metrics_add_up_a_namespace_s_pods_on_each_host():
    report = report_of(host("a", cards=4), unread_host("b"), pods=[pod("one", "a"), pod("two", "a", count=2)])
    samples = [line for line in render_report(report, "metrics").splitlines() if line.startswith("gpufleet_namespace")]
    assert [(line.partition("{")[0], line.split()[-1]) for line in samples] == [
        ("gpufleet_namespace_gpus_held", "3"),
        ("gpufleet_namespace_gpus_idle", "3"),
    ]
    assert all('host="a"' in line and 'unit="card"' in line and "namespace=" in line for line in samples)
