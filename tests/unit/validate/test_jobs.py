"""What the users' GPU pods show of a node that offers all its cards. It is 12:00, and the plugin started at 11:00."""

import json

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.validation import validate
from support.api import over_ssh
from support.bundles import bundle_of
from support.gpu_stacks import NOT_YET, RUNNING, crashing, never_started
from support.recorded_cluster import CRASHING, GPU, NOW, SHARED_T4, Cluster, fleet_of

STALE = f"Allocate failed due to requested number of devices unavailable for {GPU}. Requested: 1, Available: 0"
AWAY = f"Allocate failed due to no healthy devices present; cannot allocate unhealthy devices {GPU}"
NO_SPEC = "failed to inject CDI devices: unresolvable CDI devices k8s.device-plugin.nvidia.com/gpu=0"


def at(time):
    return time if "T" in time else f"2026-01-01T{time}:00Z"


def job(cluster, time, phase="Running", gpus=1, container=None, node="node1", **status):
    name = f"job-{len(cluster.objects['pods'])}"
    spec = {"nodeName": node, "containers": [{"name": "main", "resources": {"limits": {GPU: str(gpus)}}}]}
    status |= {"phase": phase, "startTime": at(time), "containerStatuses": [container] if container else []}
    return cluster.add(
        "pods", {"metadata": {"name": name, "namespace": "a", "uid": name}, "spec": spec, "status": status}
    )


def reject(cluster, time="11:50", count=3, message=STALE, reason="UnexpectedAdmissionError", **more):
    for _ in range(count):
        job(cluster, time, "Failed", reason=reason, message=f"Pod was rejected: {message}", **more)
    return cluster


def finding(cluster, wanted="kubelet.rejects-pods"):
    return next((found for found in cluster.judged().verdict.findings if found.id == wanted), None)


def severity(cluster):
    return (found := finding(cluster)) and found.severity


@pytest.mark.parametrize(
    ("rejections", "expected"),
    [
        ({}, "error"),
        ({"reason": f"OutOf{GPU}", "message": f"Node didn't have enough resource: {GPU}"}, "error"),
        ({"count": 2}, "warning"),
        ({"message": AWAY}, "warning"),
        ({"message": AWAY, "time": "11:01"}, None),
        ({"time": "10:59"}, None),
        ({"gpus": 5}, None),
        ({"gpus": 0}, None),
        ({"reason": "Evicted"}, None),
    ],
)
def test_which_rejections_count(rejections, expected):
    assert severity(reject(Cluster(), **rejections)) == expected


@pytest.mark.parametrize(("day", "hour", "expected"), [(1, 13, "warning"), (2, 12, None)])
def test_rejections_fade(day, hour, expected):
    cluster = reject(Cluster())
    cluster.now = cluster.now.replace(day=day, hour=hour)
    assert severity(cluster) == expected


def test_rejections_from_before_the_node_came_back_are_over():
    cluster = reject(Cluster())
    cluster.node["status"]["conditions"] = [{"type": "Ready", "status": "True", "lastTransitionTime": at("11:55")}]
    assert severity(cluster) is None


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ({"time": "11:55"}, None),
        ({"time": "11:10"}, "error"),
        ({"time": "11:10", "gpus": 4}, None),
        ({"time": "11:10", "phase": "Succeeded", "gpus": 4, "ended": "11:55"}, None),
        ({"time": "11:10", "phase": "Succeeded", "gpus": 4, "ended": "11:20"}, "error"),
    ],
)
def test_another_pod_may_show_that_kubelet_was_right_or_has_recovered(other, expected):
    cluster, other = reject(Cluster()), dict(other)
    ended = other.pop("ended", None)
    job(cluster, **other, container=ended and {"state": {"terminated": {"finishedAt": at(ended)}}})
    assert severity(cluster) == expected


@pytest.mark.parametrize(
    ("message", "cure"),
    [
        ("Allocate failed due to rpc error: code = Unavailable desc = EOF", "plugin pod"),
        ("GetPreferredAllocation rpc failed with err: nvml: GPU is lost", "reboot"),
    ],
)
def test_a_rejection_for_the_plugin_s_error_quotes_it(message, cure):
    found = finding(reject(Cluster(), message=message))
    assert (found.message.endswith(message), cure in found.next) == (True, True)


def test_a_roll_does_not_stop_for_rejections_and_another_error_comes_first():
    cluster = reject(Cluster())
    (judged,) = validate(cluster, NOW, [{**over_ssh(SHARED_T4), "node_name": "node1"}], True)
    assert judged.verdict.findings == []
    cluster.plugin_is(**CRASHING)
    assert cluster.ids() == ["plugin.crashing"]


def test_rejections_cost_a_fleet_no_request():
    surveys, sound, sick = [over_ssh(SHARED_T4, f"node{n + 1}") for n in range(20)], fleet_of(20), fleet_of(20)
    for survey in surveys:
        reject(sick, node=survey["host"])
    validate(sound, NOW, surveys, False)
    assert [len(host.verdict.findings) for host in validate(sick, NOW, surveys, False)] == [1] * 20
    assert sick.requests == sound.requests


@pytest.mark.parametrize(
    ("container", "is_reported"),
    [
        (never_started(NO_SPEC), True),
        ({"state": {"waiting": {"reason": "CreateContainerError", "message": NO_SPEC}}}, True),
        ({**never_started(NO_SPEC), **RUNNING}, False),
        (never_started('exec: "train-hunter2": executable file not found'), False),
        (crashing(message=f"hunter2 {NO_SPEC}"), False),
    ],
)
def test_a_job_that_cannot_start_counts_only_for_a_fault_of_the_gpu_stack(container, is_reported):
    cluster = Cluster()
    job(cluster, "10:00", container=container)
    found = finding(cluster, "workload.cannot-start")
    assert bool(found and "nvidia-ctk cdi" in found.next) == is_reported
    assert "hunter2" not in json.dumps(bundle_of(cluster, [over_ssh(SHARED_T4)]))


def test_a_job_that_failed_to_start_is_over_once_another_has_run():
    cluster = Cluster()
    job(cluster, "11:30", "Failed", container={"state": never_started(NO_SPEC)["lastState"]})
    assert finding(cluster, "workload.cannot-start")
    job(cluster, "11:40")
    assert not finding(cluster, "workload.cannot-start")


@pytest.mark.parametrize(
    ("event", "container", "is_reported"),
    [
        ("prepare dynamic resources: DRA driver compute-domain.nvidia.com is not registered", NOT_YET, True),
        ("plugin name gpu.nvidia.com not found in the list of registered DRA plugins", NOT_YET, True),
        ("DRA driver gpu.nvidia.com is not registered", RUNNING, False),
        ("DRA driver nic.example.org is not registered", NOT_YET, False),
    ],
)
def test_a_waiting_pod_shows_a_dra_driver_that_kubelet_does_not_know(event, container, is_reported):
    cluster = Cluster()
    pod = job(cluster, "11:50", "Pending", container=container)
    pod["spec"]["resourceClaims"] = [{"name": "channel"}]
    cluster.warn(pod, event)
    assert bool(finding(cluster, "dra.not-registered")) == is_reported
    cluster.refusals["events"] = 403
    assert not finding(cluster, "dra.not-registered")


def test_a_bundle_has_neither_a_job_s_other_warnings_nor_jobs_that_ended_long_ago():
    cluster = Cluster()
    cluster.warn(job(cluster, "11:50", container=RUNNING), "Exec lifecycle hook ([login hunter2]) failed")
    job(cluster, "2025-12-30T12:00:00Z", "Succeeded")["metadata"]["name"] = "hunter2"
    assert "hunter2" not in json.dumps(bundle_of(cluster, [over_ssh(SHARED_T4)]))
