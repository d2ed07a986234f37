import json
import re

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.sharing import config_name
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.validation import validate
from support.api import JUST_NOW, LONG_AGO, Api, metadata, over_ssh, without_ssh
from support.cases import CASES, bare_facts
from support.recorded_cluster import CRASHING, EXITED, GPU, NOW, SHARED_T4, Cluster, fleet_of

CONFIG_LABEL = "nvidia.com/device-plugin.config"
FOUR_CARDS = CASES["v0.20.0/4xgtx1080ti/off/none/ts4-absent-resource"]
TWO_MODELS = CASES["v0.14.3/2xt4+1xl40s/off/none/ts2"]
REBOOTED = {"terminated": {"exitCode": 255, "reason": "Unknown"}}
NO_NVML = """I0101 11:59:00.000001       1 main.go:235] Starting FS watcher.
E0101 11:59:00.000002       1 factory.go:115] Incompatible platform detected
E0101 11:59:00.000003       1 main.go:123] error starting plugins
"""
CHART_AFFINITY = {
    "nodeAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": {
            "nodeSelectorTerms": [
                {"matchExpressions": [{"key": key, "operator": "In", "values": ["true"]}]}
                for key in ("feature.node.kubernetes.io/pci-10de.present", f"{GPU}.present")
            ]
        }
    }
}


def runtime(*handlers, **more):
    found = {"handlers": ["runc", *handlers], "default": "runc"}
    return {**bare_facts()["runtime"], "live": found, "configured": found, **more}


def managed():
    cluster, name = Cluster(nodeSelector={"gpufleet.cluster/release": "nvdp"}), config_name(SHARED_T4["config"])
    cluster.gfd["spec"]["template"]["spec"]["nodeSelector"] = {"gpufleet.cluster/release": "nvdp"}
    cluster.objects["configmaps"][0]["data"] = {name: json.dumps(SHARED_T4["config"])}
    cluster.labels |= {"gpufleet.cluster/release": "nvdp", CONFIG_LABEL: name}
    planned = {"config": SHARED_T4["config"], "capacity": SHARED_T4["capacity"]}
    return cluster, {**over_ssh(SHARED_T4), **planned, "allowed_access": {"needs_class": True, "is_open": True}}


@pytest.mark.parametrize("has_ssh", [True, False])
def test_every_recorded_node_passes_by_its_live_config_and_version(has_ssh):
    healthy = [case for case in CASES.values() if case.get("capacity") and "labels" in case]
    assert len(healthy) > 400
    wrong = {}
    for case in healthy:
        cluster = Cluster(case)
        cluster.pod(cluster.daemonset("mps-control-daemon-ctr"))
        judged = cluster.judged(over_ssh(case) if has_ssh else without_ssh())
        verdict = judged.verdict
        errors = [finding.message for finding in verdict.findings if finding.severity == "error"]
        is_unsure = not has_ssh and "gfd.mixed-models" in (finding.id for finding in verdict.findings)
        if errors or (judged.capacity != case["capacity"] and not is_unsure):
            wrong[case["id"]] = errors or judged.capacity
        assert judged.plugin_version == tuple(map(int, case["plugin_version"][1:].split(".")))
    # No label shows a card with MIG on and no instances, so without SSH it counts as one that is not offered.
    assert wrong.keys() == {
        case["id"] for case in healthy if not has_ssh and "one-empty-one-off/mixed" in case["id"]
    }, wrong


def test_a_plugin_on_the_wrong_runtime_is_told_from_one_that_crashes_otherwise():
    cluster = Cluster()
    cluster.plugin_is(**CRASHING)
    cluster.log = NO_NVML
    error = cluster.error(over_ssh(SHARED_T4, runtime=runtime("nvidia")))
    assert error.id == "runtime.not-default"
    assert "the default runtime is runc" in error.message
    error = cluster.error(without_ssh())
    assert error.id == "plugin.crashing"
    assert error.message.endswith("was given no driver. It says: Incompatible platform detected")


@pytest.mark.parametrize("survey", [None, without_ssh()])
def test_an_invalid_mig_layout_is_red_though_the_mig_manager_says_success(survey):
    cluster = Cluster()
    cluster.labels |= {
        f"{GPU}.product": "A100-MIG-INVALID",
        f"{GPU}.count": "0",
        "nvidia.com/mig.config.state": "success",
    }
    cluster.plugin_is(**CRASHING)
    assert cluster.error(survey).id == "gfd.mig-invalid"


def test_a_label_that_names_no_config_is_red():
    cluster = Cluster()
    cluster.labels[CONFIG_LABEL] = "config0"
    error = cluster.error()
    assert error.id == "sharing.config-unknown"
    assert error.message.endswith("is config0, and the ConfigMap gpu/configs has shared")


def test_mps_without_its_daemon_names_the_label_that_it_needs():
    case = next(case for case in CASES.values() if case.get("mps_daemon_commands") and case.get("capacity"))
    cluster = Cluster(case)
    cluster.daemonset("mps-control-daemon-ctr", nodeSelector={"nvidia.com/mps.capable": "true"})
    del cluster.labels["nvidia.com/mps.capable"]
    error = cluster.error()
    assert error.id == "plugin.mps-daemon-down"
    assert "nvidia.com/mps.capable=true" in error.message


def test_a_chart_whose_affinity_selects_no_node_is_red():
    cluster = Cluster(affinity=CHART_AFFINITY)
    cluster.plugin_is()
    error = cluster.error()
    assert error.id == "plugin.not-selected"
    assert error.message.endswith(f"pci-10de.present=true or {GPU}.present=true")


@pytest.mark.parametrize("survey", [None, without_ssh()])
def test_gfd_with_another_config_than_the_plugin_is_red(survey):
    cluster = Cluster()
    cluster.labels[f"{GPU}.replicas"] = "1"
    error = cluster.error(survey)
    assert (error.id, error.message) == ("gfd.labels-differ", "labels differ: gpu.replicas is 1, not 4")


@pytest.mark.parametrize("survey", [None, without_ssh()])
def test_a_node_that_mixes_models_gets_a_warning(survey):
    findings = Cluster(TWO_MODELS).judged(survey).verdict.findings
    # The recorded plugin is below the security floor, which is a warning too.
    assert [(each.id, each.severity) for each in findings[-2:]] == [
        ("gfd.mixed-models", "warning"),
        ("plugin.insecure", "warning"),
    ]


def test_a_crashing_nfd_worker_is_the_cause_of_a_plugin_that_is_not_scheduled():
    cluster = Cluster(affinity=CHART_AFFINITY)
    cluster.pod(cluster.daemonset("nfd-worker"), **CRASHING)
    assert [(each.id, each.severity) for each in cluster.judged().verdict.findings] == [
        ("gfd.nfd-worker-down", "warning")
    ]
    cluster.plugin_is()
    assert cluster.error().id == "gfd.nfd-worker-down"


def test_labels_that_nothing_can_publish_are_put_down_to_nfd():
    cluster = Cluster()
    cluster.labels.clear()
    assert cluster.error().id == cluster.error(without_ssh()).id == "gfd.nfd-missing"
    template = {"spec": {"containers": [{"name": "master", "command": ["nfd-master"]}]}}
    master = cluster.add("deployments", {"metadata": metadata("nfd"), "spec": {"template": template}})
    assert cluster.error().id == "gfd.nfd-master-down"
    master["status"] = {"readyReplicas": 1}
    assert cluster.error().id == "gfd.labels-missing"


@pytest.mark.parametrize(
    ("started", "last_run", "wanted"),
    [
        (LONG_AGO, EXITED, "health.unhealthy"),
        (JUST_NOW, REBOOTED, "health.unhealthy"),
        (JUST_NOW, EXITED, "plugin.crashing"),
    ],
)
def test_an_earlier_crash_does_not_hide_an_unhealthy_card(started, last_run, wanted):
    cluster = Cluster()
    cluster.plugin_is(state={"running": {"startedAt": started}}, lastState=last_run)
    cluster.offers(0, 4)
    assert cluster.error().id == wanted


@pytest.mark.parametrize(
    ("tolerations", "event", "wanted"),
    [
        ([], "", "plugin.taint"),
        ([{"key": "team", "value": "b"}], "", "plugin.taint"),
        ([{"operator": "Exists", "effect": "NoExecute"}], "", "plugin.taint"),
        ([{"key": "team", "value": "a"}], "exceeded quota", "plugin.no-pod"),
        ([{"operator": "Exists"}], 'violates PodSecurity "baseline:latest"', "plugin.pod-security"),
    ],
)
def test_an_absent_pod_gets_its_reason(tolerations, event, wanted):
    cluster = Cluster(tolerations=tolerations)
    cluster.node["spec"]["taints"] = [{"key": "team", "value": "a", "effect": "NoSchedule"}]
    cluster.warn(
        cluster.plugin, f'(combined from similar events): Error creating: pods "plugin-x1y2z" is forbidden: {event}'
    )
    cluster.plugin_is()
    error = cluster.error()
    assert error.id == wanted
    assert event in error.message
    assert "x1y2z" not in error.message


def test_a_pod_that_the_scheduler_refuses_is_found_by_its_affinity():
    cluster = Cluster()
    term = {"matchFields": [{"values": [cluster.plugin_pod["spec"].pop("nodeName")]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    cluster.plugin_pod["spec"]["affinity"] = {"nodeAffinity": required}
    cluster.plugin_pod["status"] = {
        "conditions": [{"type": "PodScheduled", "status": "False", "message": "Too many pods"}]
    }
    assert cluster.error()[:2] == ("plugin.unschedulable", "the device plugin pod cannot be scheduled: Too many pods")


def test_a_sandbox_that_fails_for_want_of_a_handler_blames_the_runtime():
    cluster = Cluster(runtimeClassName="nvidia")
    cluster.plugin_is(ready=False, state={"waiting": {"reason": "ContainerCreating"}})
    cluster.warn(cluster.plugin_pod, f"Failed to create pod sandbox {'a' * 64}: {'failed: ' * 99}no such runtime")
    error = cluster.error()
    assert error.id == "plugin.sandbox"
    assert re.fullmatch(".* sandbox ID: .{,300} no such runtime", error.message)
    assert cluster.error(over_ssh(SHARED_T4, runtime=runtime())).id == "runtime.class-handler"


def test_a_static_manifest_needs_no_label_gfd_or_runtime_class():
    cluster = Cluster(FOUR_CARDS, has_gfd=False)
    del cluster.plugin["spec"]["template"]["spec"]["containers"][0]
    cluster.labels.clear()
    cluster.objects["runtimeclasses"].clear()
    assert cluster.ids(over_ssh(FOUR_CARDS, runtime=runtime())) == []
    assert cluster.ids(without_ssh()) == ["host.not-checked", "gfd.not-installed"]
    cluster.offers(3, 4)
    assert cluster.error().id == cluster.error(without_ssh()).id == "health.unhealthy"
    cluster.offers(0)
    assert cluster.error().id == cluster.error(without_ssh()).id == "plugin.not-registered"
    cluster.objects["daemonsets"].clear()
    assert cluster.error(without_ssh()).id == "plugin.no-daemonset"


@pytest.mark.parametrize(
    ("mount", "volume", "wanted"),
    [
        ({"mountPath": "/etc/nvidia/"}, {"configMap": {"name": "configs"}}, []),
        ({"mountPath": "/etc/nvidia/shared", "subPath": "shared"}, {"configMap": {"name": "configs"}}, []),
        ({"mountPath": "/etc/nvidia"}, {"configMap": {"name": "gone"}}, ["sharing.config-unknown"]),
        ({"mountPath": "/etc/nvidia"}, {"hostPath": {"path": "/etc"}}, ["sharing.config-hidden"]),
    ],
)
def test_a_config_file_that_is_mounted_by_hand(mount, volume, wanted):
    cluster = Cluster(args=["--config-file=/etc/nvidia/shared"])
    spec = cluster.plugin["spec"]["template"]["spec"]
    spec["containers"] = [{**spec["containers"][1], "volumeMounts": [{"name": "own", **mount}]}]
    spec["volumes"] = [{"name": "own", **volume}]
    assert cluster.ids() == wanted


@pytest.mark.parametrize("text", ["{", "- a list", "flags: 3", "sharing: {timeSlicing: {}}"])
def test_a_config_that_the_plugin_would_exit_on_is_red(text):
    cluster = Cluster()
    cluster.objects["configmaps"][0]["data"]["shared"] = text
    assert cluster.error().id == "sharing.config-invalid"


def test_the_operator_s_driver_and_mig_manager_come_before_its_plugin():
    cluster = Cluster()
    driver = cluster.daemonset("nvidia-driver-ctr")
    pod = cluster.pod(driver)
    bare = over_ssh(SHARED_T4, gpus=[], driver={"state": "absent", "message": ""}, toolkit={"runtime": None})
    assert cluster.ids(bare) == ["host.not-checked"]
    cluster.plugin_is(ready=False)
    cluster.labels["nvidia.com/mig.config.state"] = "failed"
    assert cluster.error(bare).id == "mig.manager"
    cluster.objects["pods"].remove(pod)
    cluster.pod(driver, **CRASHING)
    assert cluster.error(bare).id == "driver.pod-down"


def test_a_version_that_cannot_be_read_is_said_to_be_assumed():
    cluster = Cluster()
    cluster.plugin["spec"]["template"]["spec"]["containers"][1]["image"] = "mirror:5000/plugin@sha256:0"
    assert cluster.ids() == ["plugin.version-assumed"]


def test_a_managed_node_is_held_to_the_inventory_and_to_its_own_handler():
    cluster, survey = managed()
    assert cluster.ids(survey) == []
    assert cluster.error({**survey, "config": {"version": "v1"}}).id == "sharing.config-differs"
    cluster.objects["runtimeclasses"][0]["handler"] = "nvidia-container-runtime"
    assert cluster.error(survey).id == "runtime.class-handler"
    survey["facts"]["runtime"] = runtime("nvidia-container-runtime", handler="nvidia-container-runtime")
    assert cluster.ids(survey) == []
    cluster.objects["configmaps"][0]["data"][cluster.labels[CONFIG_LABEL]] = "version: v1"
    assert cluster.error(survey).id == "sharing.config-edited"


def test_the_node_s_own_pods_are_searched_for_idle_gpus():
    cluster = fleet_of(2)
    job = {"name": "job", "env": [{"name": "CUDA_VISIBLE_DEVICES", "value": ""}], "resources": {"limits": {GPU: "1"}}}
    cluster.add("pods", {"metadata": metadata("job"), "spec": {"nodeName": "node2", "containers": [job]}})
    judged = validate(cluster, NOW, [over_ssh(SHARED_T4), over_ssh(SHARED_T4, "node2")], False)
    assert [[finding.id for finding in each.verdict.findings] for each in judged] == [[], ["idle.hidden-in-pod"]]


def test_a_cluster_with_no_gpu_node_is_never_green():
    api = Api()
    api.add("nodes", {"metadata": {"name": "cpu", "labels": {f"{GPU}.present": "false"}}})
    with pytest.raises(GpuError, match="No Node"):
        validate(api, NOW, [without_ssh(every_gpu_node=True)], False)
