"""Whether pods get the cards that they ask for, and no others."""

import json

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._runtime.toolkit_facts import (
    ACCEPTS_MOUNTS,
    ACCEPTS_VARIABLE,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.node_marks import access_annotation
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.sharing import config_name
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.work import PARTS
from support.api import over_ssh, without_ssh
from support.recorded_cluster import SHARED_T4, Cluster

NOTHING = {"needs_class": False, "is_open": False}
OPEN, CLASS, IGNORED = "toolkit.cards-open", "runtime.class-needed", "toolkit.ignores-plugin"


def cluster_with(strategy, is_ours=True, note=None):
    config = {**SHARED_T4["config"], "flags": {"migStrategy": "none", "plugin": {"deviceListStrategy": strategy}}}
    selector = {"gpufleet.cluster/release": "nvdp"} if is_ours else {}
    cluster = Cluster({**SHARED_T4, "config": config}, nodeSelector=selector, runtimeClassName="nvidia")
    if is_ours:
        cluster.gfd["spec"]["template"]["spec"]["nodeSelector"] = selector
        cluster.objects["configmaps"][0]["data"] = {config_name(config): json.dumps(config)}
        cluster.labels |= {**selector, "nvidia.com/device-plugin.config": config_name(config)}
    cluster.node["metadata"]["annotations"] = access_annotation(note) if note else {}
    return cluster


def host(variable=False, mounts=False, default="runc", cdi=True, parts=PARTS, **allowed):
    survey = over_ssh(SHARED_T4)
    survey["facts"]["toolkit"]["settings"] = {
        ACCEPTS_VARIABLE: json.dumps(variable),
        ACCEPTS_MOUNTS: json.dumps(mounts),
    }
    survey["facts"]["runtime"]["live"] |= {"default": default, "cdi": cdi}
    return survey | {"parts": list(parts), "capacity": SHARED_T4["capacity"], "allowed_access": NOTHING | allowed}


def found(cluster, survey):
    findings = cluster.judged(survey).verdict.findings
    assert [finding for finding in findings if finding.severity == "error" and finding.layer == "sharing"] == []
    return {finding.id: finding.severity for finding in findings if finding.id in (OPEN, CLASS, IGNORED)}


@pytest.mark.parametrize(
    ("strategy", "survey", "fault"),
    [
        (["cdi-annotations", "cdi-cri"], host(), None),
        ("volume-mounts", host(mounts=True, default="nvidia"), None),
        ("volume-mounts", host(mounts=True), CLASS),
        ("volume-mounts", host(mounts=True, needs_class=True), None),
        ("cdi-cri", host(variable=True), OPEN),
        ("envvar", host(variable=True, default="nvidia"), OPEN),
        ("envvar", host(variable=True, default="nvidia", is_open=True), None),
    ],
)
@pytest.mark.parametrize("is_ours", [True, False])
def test_what_the_inventory_does_not_ask_for_is_an_error_on_our_nodes_and_a_warning_elsewhere(
    strategy, survey, fault, is_ours
):
    assert found(cluster_with(strategy, is_ours), survey) == (
        {fault: "error" if is_ours else "warning"} if fault else {}
    )


@pytest.mark.parametrize(
    ("strategy", "survey"),
    [("envvar", host(default="nvidia")), ("volume-mounts", host(default="nvidia")), ("cdi-cri", host(cdi=False))],
)
@pytest.mark.parametrize("is_ours", [True, False])
def test_a_node_on_which_no_pod_gets_its_card_fails_whoever_set_it_up(strategy, survey, is_ours):
    assert found(cluster_with(strategy, is_ours), survey) == {IGNORED: "error"}


def test_after_a_reboot_a_node_is_held_to_what_it_had():
    rebooted = host(variable=True, mounts=True, parts=())
    assert found(cluster_with("volume-mounts"), rebooted) == {OPEN: "warning", CLASS: "warning"}
    assert found(cluster_with("volume-mounts", note=NOTHING), rebooted) == {OPEN: "error"}


@pytest.mark.parametrize(
    ("cluster", "wanted"),
    [
        (cluster_with("envvar"), {OPEN: "error"}),
        (cluster_with("envvar", is_ours=False), {OPEN: "warning"}),
        (cluster_with("cdi-cri", is_ours=False), {}),
        (cluster_with("volume-mounts", note=NOTHING), {}),
        (cluster_with("volume-mounts", note=NOTHING | {"needs_class": True}), {CLASS: "error"}),
    ],
)
def test_without_ssh_the_note_or_the_strategy_tells(cluster, wanted):
    assert found(cluster, without_ssh(allowed_access=NOTHING)) == wanted


def test_with_only_a_kubeconfig_what_was_noted_may_have_been_asked_for():
    everywhere = without_ssh(allowed_access=NOTHING, every_gpu_node=True)
    assert found(cluster_with("envvar", note=NOTHING | {"is_open": True}), everywhere) == {OPEN: "warning"}
    assert found(cluster_with("envvar"), everywhere) == {OPEN: "error"}


@pytest.mark.parametrize(("value", "wanted"), [("true", {OPEN: "warning"}), ("false", {})])
def test_a_toolkit_in_a_pod_is_judged_by_that_pod(value, wanted):
    cluster = cluster_with("cdi-cri", is_ours=False)
    setting = {"ACCEPT_NVIDIA_VISIBLE_DEVICES_ENVVAR_WHEN_UNPRIVILEGED": value}
    cluster.pod(cluster.daemonset("nvidia-container-toolkit-ctr", env=setting))
    assert found(cluster, host(variable=True)) == wanted


def test_a_gpu_pod_without_a_class_is_not_blamed_where_it_needs_none():
    def ids(note):
        cluster = cluster_with("volume-mounts", note=note)
        spec = {"nodeName": "node1", "containers": [{"name": "job", "resources": {"limits": {"nvidia.com/gpu": "1"}}}]}
        cluster.add(
            "pods", {"metadata": {"name": "job", "namespace": "a"}, "spec": spec, "status": {"phase": "Running"}}
        )
        return cluster.ids(without_ssh())

    assert ["idle.no-runtime-class" in ids(note) for note in (None, NOTHING)] == [True, False]
