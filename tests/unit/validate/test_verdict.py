"""One fault at a time on a sound node of the collection, and the one finding that each must give."""

import json

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._mig_boot import LAYOUT_FILE
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.sharing import config_name
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.summary import summarise
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.checks.health import UNREAD
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.validation import validate
from support.api import over_ssh, without_ssh
from support.cases import CASES
from support.recorded_cluster import CRASHING, GPU, NOW, SHARED_T4, Cluster

RELEASE, CONFIG = "gpufleet.cluster/release", "nvidia.com/device-plugin.config"
FENCE = {"format": 1, "fault": "x", "reason": "it is sick", "evidence": [], "tried": [], "given_up": None}
ROLL = {"format": 1, "cordoned": True, "reason": "why"}
MPS = next(
    case for name, case in CASES.items() if name.startswith("v0.20.0/1xt4/off/none/mps") and case.get("capacity")
)


def managed(case=SHARED_T4):
    name = config_name(case["config"])
    selector = {RELEASE: f"nvdp-{name}" if name.startswith("mps") else "nvdp"}
    cluster = Cluster(case, nodeSelector=selector)
    cluster.gfd["spec"]["template"]["spec"]["nodeSelector"] = selector
    cluster.objects["configmaps"][0]["data"] = {name: json.dumps(case["config"])}
    cluster.labels |= {**selector, CONFIG: name}
    cluster.node.setdefault("spec", {})
    return cluster, {**over_ssh(case), "config": case["config"], "capacity": case["capacity"]}


def noted(name, value):
    text = value if isinstance(value, str) else json.dumps(value)
    return lambda cluster, _survey: cluster.node["metadata"].update(annotations={f"gpufleet.cluster/{name}": text})


def planned(part, **work):
    return lambda _cluster, survey: survey["work"][part].update(work)


def refused(part):
    return lambda _cluster, survey: survey["refusals"].update({part: "it does not fit"})


def crashing(container):
    def crash(cluster, _survey):
        cluster.pod(cluster.daemonset(container), **CRASHING)
        cluster.offers(0)

    return crash


def gfd_is(**status):
    def change(cluster, _survey):
        cluster.objects["pods"].pop()
        cluster.pod(cluster.gfd, **status)
        del cluster.labels[f"{GPU}.product"]

    return change


def bound_to_vfio(_cluster, survey):
    survey["facts"]["pci"][0]["driver"] = "vfio-pci"


def another_machine(cluster, survey):
    survey["host"] = survey["facts"]["system"]["hostname"] = "elsewhere"


PULLING = {"ready": False, "state": {"waiting": {"reason": "ImagePullBackOff"}}}
FAULTS = [
    ("burn-in.failed-earlier", noted("burn-in-failed", "1:closed:a wrong word")),
    ("repair.fenced", noted("fence", FENCE)),
    ("roll.unfinished", noted("roll", ROLL)),
    ("roll.maintenance", noted("roll", ROLL | {"maintenance": "a swap"})),
    ("bus.count", noted("cards", {"format": 1, "count": 2, "models": 1})),
    ("bus.count", lambda _cluster, survey: survey.update(count=2)),
    ("toolkit.missing", lambda _cluster, survey: survey["facts"]["toolkit"].update(runtime=None)),
    ("bus.vfio", bound_to_vfio),
    ("driver.inventory-refused", refused("driver")),
    ("toolkit.inventory-refused", refused("toolkit")),
    ("mig.inventory-refused", refused("mig")),
    ("sharing.inventory-refused", refused("plugin")),
    ("driver.not-as-asked", planned("driver", disrupts=["change the driver"])),
    ("driver.key-not-enrolled", planned("driver", steps={"enrol": "stage an enrolment"})),
    ("driver.settings-differ", planned("driver", steps={"settings": "set a power limit"})),
    ("toolkit.isolation-differs", planned("toolkit", steps={"isolation": "isolate"})),
    ("mig.layout-differs", planned("mig", steps={"layout": "partition"})),
    ("mig.lost-at-boot", planned("mig", steps={"enable": "enable the unit"})),
    ("mig.lost-at-boot", planned("mig", steps={"forget": "forget the layout"})),
    ("mig.lost-at-boot", planned("mig", files={LAYOUT_FILE: "{}"})),
    ("mig.no-instances", lambda _cluster, survey: survey["facts"]["gpus"][0].update(mig_enabled=True)),
    ("kubelet.stopped", lambda _cluster, survey: survey["facts"]["kubelet"].update(is_running=False)),
    ("runtime.broken", lambda _cluster, survey: survey["facts"]["runtime"].update(live=None)),
    (
        "runtime.handler-not-saved",
        lambda _cluster, survey: survey["facts"]["runtime"]["configured"].update(handlers=[]),
    ),
    ("runtime.class-missing", lambda cluster, _survey: cluster.objects["runtimeclasses"].clear()),
    ("kubelet.not-a-node", another_machine),
    ("plugin.label", lambda cluster, _survey: cluster.labels.update({RELEASE: "paused"})),
    ("plugin.stack-differs", lambda _cluster, survey: survey.update(stack="dra", parts=["plugin"])),
    ("plugin.image", lambda cluster, _survey: cluster.plugin_is(**PULLING)),
    ("gfd.pod-down", gfd_is(**CRASHING)),
    ("gfd.nfd-missing", gfd_is()),
]


def test_the_node_is_sound_without_a_fault():
    cluster, survey = managed()
    assert cluster.ids(survey) == []


@pytest.mark.parametrize(("finding", "fault"), FAULTS)
def test_a_fault_is_one_error(finding, fault):
    cluster, survey = managed()
    fault(cluster, survey)
    assert cluster.error(survey).id == finding


@pytest.mark.parametrize("fault", [noted("burn-in-failed", "1:closed:a wrong word"), noted("roll", ROLL)])
def test_in_its_own_turn_a_node_is_not_failed_for_the_marks_that_keep_it_closed(fault):
    cluster, survey = managed()
    fault(cluster, survey)
    assert validate(cluster, NOW, [survey], is_rolling=True)[0].verdict.findings == []


@pytest.mark.parametrize(
    ("finding", "container"),
    [("driver.pod-down", "nvidia-driver-ctr"), ("toolkit.pod-down", "nvidia-container-toolkit-ctr")],
)
def test_a_pod_that_the_plugin_needs_is_named(finding, container):
    cluster = Cluster()
    crashing(container)(cluster, None)
    assert cluster.error(without_ssh()).id == finding


def test_a_dead_mps_daemon_is_named():
    cluster, survey = managed(MPS)
    daemon = cluster.daemonset("mps-control-daemon-ctr", nodeSelector={RELEASE: cluster.labels[RELEASE]})
    cluster.pod(daemon, **CRASHING)
    assert cluster.error(survey).id == "plugin.mps-daemon-down"


def test_a_dead_exporter_is_named():
    cluster, survey = managed()
    daemonset = cluster.daemonset("exporter")
    daemonset["metadata"]["labels"] = {"app.kubernetes.io/name": "dcgm-exporter"}
    cluster.pod(daemonset, **CRASHING)
    (judged,) = validate(cluster, {**NOW, "dcgm_exporter_enabled": True}, [survey], is_rolling=False)
    assert [finding.id for finding in judged.verdict.findings] == ["exporter.pod-down"]


def test_a_lost_card_is_an_error_until_gpu_count_accepts_it_and_without_ssh_too():
    cluster, survey = managed()
    noted("cards", {"format": 1, "count": 2, "models": 1})(cluster, survey)
    assert "set gpu_count: 1" in cluster.error(survey).next
    assert cluster.error(without_ssh()).id == "bus.count"
    assert cluster.ids(survey | {"count": 1}) == []
    noted("cards", {"format": 1, "count": 2, "models": 2})(cluster, survey)  # GFD counts only one of them
    assert "bus.count" not in cluster.ids(without_ssh())


def test_a_host_that_is_no_node_is_still_held_to_gpu_count():
    cluster, survey = managed()
    another_machine(cluster, survey)
    assert cluster.error(survey | {"count": 2}).id == "bus.count"


@pytest.mark.parametrize(("cause", "finding"), [({}, "host.unreachable"), ({"cause": "task"}, "host.task-failed")])
@pytest.mark.parametrize("host", ["node1", "elsewhere"])
def test_a_host_that_was_not_read_is_an_error(host, cause, finding):
    error = managed()[0].error({"kind": "unreachable", "host": host, "reason": "why", **cause})
    assert (error.id, error.message) == (finding, "why")


def test_gfd_s_count_is_held_to_gpu_count():
    assert Cluster().error(without_ssh(count=2)).id == "bus.labelled-count"


def test_what_is_worth_only_a_warning():
    cluster, survey = managed()
    cluster.node["spec"]["unschedulable"] = True
    survey["facts"]["gpus"][0]["health"] = UNREAD | {"pending_modes": ["ECC"]}
    sharing = {"replicas": {"*": 2}, "method": "time-slicing"}
    findings = cluster.judged(survey).verdict.findings + Cluster().judged(without_ssh(sharing=sharing)).verdict.findings
    assert {finding.id for finding in findings} >= {
        "kubelet.cordoned",
        "health.mode-pending",
        "sharing.inventory-ignored",
    }
    assert {finding.severity for finding in findings} == {"warning"}


@pytest.mark.parametrize(
    ("finding", "config"),
    [
        ("sharing.cannot-serve", {"sharing": {"mps": {"resources": [{"name": GPU, "replicas": 500}]}}}),
        ("gfd.cannot-run", None),
    ],
)
def test_a_config_that_the_cards_cannot_have(finding, config):
    fails_in_gfd = (case for case in CASES.values() if case.get("capacity") and "labels" not in case)
    cluster = Cluster(
        {**SHARED_T4, "config": {"version": "v1", **config}} if config else {"labels": {}, **next(fails_in_gfd)}
    )
    cluster.pod(cluster.daemonset("mps-control-daemon-ctr"))
    assert cluster.error().id == finding


def unmanaged():
    return Cluster(), over_ssh(SHARED_T4)


@pytest.mark.parametrize("install", [managed, unmanaged])
@pytest.mark.parametrize("is_in_a_pod", [False, True])
def test_a_host_needs_the_toolkit_unless_a_pod_brings_it(install, is_in_a_pod):
    cluster, survey = install()
    survey["facts"]["toolkit"]["runtime"] = None
    if is_in_a_pod:
        survey["facts"]["runtime"]["configured"]["handlers"] = []
        cluster.pod(cluster.daemonset("nvidia-container-toolkit-ctr"))
    assert cluster.ids(survey) == ([] if is_in_a_pod else ["toolkit.missing"])


def test_another_s_install_needs_no_handler_and_is_held_to_gpu_count():
    cluster, survey = unmanaged()
    survey["facts"]["runtime"]["configured"]["handlers"] = []
    assert (cluster.ids(survey), cluster.error(survey | {"count": 2}).id) == ([], "bus.count")


def test_beside_its_fault_a_fence_is_a_warning():
    cluster, survey = managed()
    noted("fence", FENCE)(cluster, survey)
    findings = cluster.judged(survey | {"count": 2}).verdict.findings
    assert [(found.id, found.severity) for found in findings] == [("bus.count", "error"), ("repair.fenced", "warning")]


def test_what_was_not_checked_without_ssh_is_a_warning():
    (finding,) = Cluster().judged(without_ssh()).verdict.findings
    assert (finding.id, finding.severity) == ("host.not-checked", "warning")


def test_what_a_driver_in_a_container_hides_is_a_warning():
    cluster, survey = unmanaged()
    cluster.pod(cluster.daemonset("nvidia-driver-ctr"))
    survey["facts"]["driver"]["state"] = "absent"
    assert [(found.id, found.severity) for found in cluster.judged(survey).verdict.findings] == [
        ("host.not-checked", "warning")
    ]


def test_gfd_must_run_beside_a_provider_s_plugin_too():
    cluster = Cluster()
    cluster.objects["pods"].clear()
    cluster.objects["daemonsets"].remove(cluster.plugin)
    cluster.pod(cluster.gfd, **CRASHING)
    assert cluster.error(without_ssh()).id == "gfd.pod-down"


def test_a_node_that_a_killed_roll_left_closed_does_not_pass():
    cluster, survey = managed()
    cluster.node["spec"]["taints"] = [{"key": "gpufleet.cluster/unchanged", "effect": "NoSchedule"}]
    (judged,) = validate(cluster, NOW, [survey], is_rolling=False)
    assert [found.id for found in judged.verdict.findings if found.severity == "error"] == ["roll.closed"]


def test_a_host_that_is_declared_out_has_no_error_and_has_not_passed():
    declared = {
        "kind": "out-of-service",
        "host": "node1",
        "reason": "RMA 7",
        "node_name": None,
        "address": None,
        "of": 2,
    }
    result = summarise(validate(managed()[0], NOW, [declared], is_rolling=False), {})
    assert (result["errors"], result["passed"], result["nodes"][0]["verdict"]) == ({}, [], "out of service")
    assert [(found["id"], "RMA 7" in found["message"]) for found in result["findings"]] == [
        ("host.out-of-service", True)
    ]
