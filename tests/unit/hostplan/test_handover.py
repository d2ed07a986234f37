"""How each node hands its cards to pods."""

import itertools

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._runtime.toolkit_facts import (
    ACCEPTS_MOUNTS,
    ACCEPTS_VARIABLE,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.node_plan import survey_node
from support.cases import bare_facts, intent, package, survey, working_facts
from support.records import add_toolkit

CDI = {"deviceListStrategy": ["cdi-annotations", "cdi-cri"], "deviceIDStrategy": "uuid"}
MOUNTS = {"deviceListStrategy": "volume-mounts", "passDeviceSpecs": True}
OPEN = {ACCEPTS_VARIABLE: "true", ACCEPTS_MOUNTS: "false"}
CLOSED = {ACCEPTS_VARIABLE: "false", ACCEPTS_MOUNTS: "false"}
BY_MOUNTS = {ACCEPTS_VARIABLE: "false", ACCEPTS_MOUNTS: "true"}
RUNTIMES = {
    "containerd 1.6": ("containerd", [1, 6, 20], None),
    "containerd 1.7.15": ("containerd", [1, 7, 15], False),
    "containerd 1.7.16": ("containerd", [1, 7, 16], False),
    "containerd 2": ("containerd", [2, 1, 4], True),
    "old k3s": ("k3s", [1, 7, 23], False),
    "k3s": ("k3s", [2, 0, 2], True),
    "CRI-O 1.29": ("CRI-O", [1, 29, 9], True),
    "CRI-O 1.30": ("CRI-O", [1, 30, 0], True),
    "Docker": ("Docker", [], None),
}


def node(runtime="containerd 2", settings=None, toolkit="1.20.1-1"):
    """Without `settings` it has no toolkit yet."""
    facts = working_facts("1eb8")
    if settings:
        add_toolkit(facts, toolkit)
        facts["toolkit"]["settings"] = dict(settings)
    name, release, cdi = RUNTIMES[runtime]
    facts["runtime"]["name"] = name
    facts["runtime"]["live"] |= {"release": release, "cdi": cdi}
    return facts


def changed(facts, planned):
    details = planned["work"]["toolkit"]["details"]
    settings, before = facts["toolkit"]["settings"] | details["settings"], facts["runtime"]["live"]
    add_toolkit(facts)
    facts["toolkit"]["settings"] = settings
    for side in ("live", "configured"):
        facts["runtime"][side] |= {
            "release": before["release"],
            "cdi": details["cdi"] or before["cdi"],
            "default": "nvidia" if details["default_runtime"] else "runc",
        }
    return facts


def outcome(facts, **variables):
    """The plugin's flags, the toolkit's settings and the default runtime, once the work is done."""
    planned = survey(facts, **variables)
    assert planned["refusals"] == {}
    changed(facts, planned)
    return planned["config"]["flags"].get("plugin"), facts["toolkit"]["settings"], facts["runtime"]["live"]["default"]


@pytest.mark.parametrize("found", [None, OPEN])
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_by_default_a_node_uses_cdi_where_it_can_and_else_the_default_runtime(runtime, found):
    has_cdi = runtime in ("containerd 1.7.16", "containerd 2", "k3s", "CRI-O 1.30")
    assert outcome(node(runtime, found)) == ((CDI, CLOSED, "runc") if has_cdi else (MOUNTS, BY_MOUNTS, "nvidia"))


@pytest.mark.parametrize(
    ("facts", "variables"),
    [
        (node(settings=OPEN, toolkit="1.17.8-1"), {}),
        (node(settings=OPEN, toolkit=None), {}),
        (node(), {"nvidia_container_toolkit_version": "1.17.8"}),
        (node(), {"nvidia_device_plugin_version": "0.14.5"}),
        (node(), {"gpu_cdi": "no"}),
        (node(settings=BY_MOUNTS), {}),
    ],
)
def test_what_else_keeps_a_node_from_cdi(facts, variables):
    assert outcome(facts, **variables) == (MOUNTS, BY_MOUNTS, "nvidia")


@pytest.mark.parametrize(
    ("runtime", "found", "variables", "wanted"),
    [
        ("containerd 2", BY_MOUNTS, {"gpu_cdi": True}, (CDI, CLOSED, "runc")),
        ("containerd 2", CLOSED, {"gpu_isolation": False}, (CDI, OPEN, "runc")),
        ("containerd 1.6", BY_MOUNTS, {"gpu_isolation": False}, (None, OPEN, "nvidia")),
        ("containerd 2", OPEN, {"nvidia_container_toolkit_default_runtime": True}, (CDI, CLOSED, "nvidia")),
        ("containerd 1.6", OPEN, {"nvidia_container_toolkit_default_runtime": False}, (MOUNTS, BY_MOUNTS, "runc")),
        ("containerd 2", OPEN, {"gpu_stack": "operator"}, (None, OPEN, "runc")),
        ("containerd 2", OPEN, {"gpu_stack": "operator", "gpu_isolation": True}, (MOUNTS, BY_MOUNTS, "runc")),
    ],
)
def test_the_variables_keep_their_meaning(runtime, found, variables, wanted):
    assert outcome(node(runtime, found), **variables) == wanted


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_whatever_is_asked_one_run_settles_it_and_only_what_was_asked_falls_short(runtime):
    names = ("gpu_isolation", "gpu_cdi", "nvidia_container_toolkit_default_runtime")
    for found, *values in itertools.product((None, OPEN, CLOSED, BY_MOUNTS), *[(None, True, False)] * 3):
        facts, variables = node(runtime, found), dict(zip(names, values, strict=True))
        first = survey(facts, **variables)
        if first["refusals"]:
            assert variables["gpu_cdi"]
            continue
        again = survey(changed(facts, first), **variables)
        assert (again["work"]["toolkit"]["steps"], again["config"]) == ({}, first["config"])
        assert again["access"]["is_open"] == (variables["gpu_isolation"] is False)
        assert not again["access"]["needs_class"] or variables["nvidia_container_toolkit_default_runtime"] is False
        assert survey_node("node1", facts, intent(**variables), ["plugin"], {})["config"] == first["config"]


def test_only_a_toolkit_that_may_be_in_use_needs_idle_gpus():
    assert [survey(node(settings=found))["needs_idle_gpus"] for found in (None, OPEN, CLOSED)] == [False, True, False]


@pytest.mark.parametrize(
    ("found", "variables", "closes"),
    [(None, {}, True), (OPEN, {}, False), (OPEN, {"nvidia_container_toolkit_default_runtime": True}, True)],
)
def test_a_role_that_cannot_drain_leaves_a_toolkit_in_use_open_unless_that_would_open_more(found, variables, closes):
    work = survey_node("node1", node("containerd 1.6", found), intent(**variables), ["toolkit"], {})["work"]["toolkit"]
    assert ("isolation" in work["steps"], work["details"]["default_runtime"]) == (closes, closes)


def test_the_plugin_alone_follows_the_toolkit_that_is_there():
    def flags(found):
        return survey_node("node1", node(settings=found), intent(), ["plugin"], {})["config"]["flags"].get("plugin")

    assert [flags(found) for found in (OPEN, CLOSED, BY_MOUNTS)] == [None, CDI, MOUNTS]


def own(strategy):
    return {"nvidia_device_plugin_config": {"version": "v1", "flags": {"plugin": {"deviceListStrategy": strategy}}}}


@pytest.mark.parametrize(
    ("variables", "wanted"),
    [
        (own("volume-mounts"), ({"deviceListStrategy": "volume-mounts"}, BY_MOUNTS, "nvidia")),
        (own(["cdi-cri"]), ({"deviceListStrategy": ["cdi-cri"]}, CLOSED, "runc")),
        (own("envvar") | {"gpu_isolation": False}, ({"deviceListStrategy": "envvar"}, OPEN, "nvidia")),
        ({"nvidia_device_plugin_values": {"deviceListStrategy": "volume-mounts"}}, (None, BY_MOUNTS, "nvidia")),
    ],
)
def test_the_node_follows_a_strategy_of_the_user_s_own(variables, wanted):
    assert outcome(node(), **variables) == wanted


@pytest.mark.parametrize(
    ("runtime", "variables", "words"),
    [
        ("containerd 1.6", {"gpu_cdi": True}, "This containerd cannot serve CDI"),
        ("containerd 1.7.15", {"gpu_cdi": True}, "is 1.7.15, and needs to be 1.7.16"),
        ("CRI-O 1.29", {"gpu_cdi": True}, "needs to be 1.30.0"),
        ("containerd 2", own("envvar"), "or set gpu_isolation: false"),
        ("containerd 2", own("volume-mounts") | {"gpu_cdi": True}, "gpu_cdi cannot work with"),
    ],
)
def test_what_cannot_work_is_refused(runtime, variables, words):
    assert words in survey(node(runtime), **variables)["refusals"]["toolkit"]


def test_a_node_that_gets_debian_s_tesla_driver_does_without_cdi():
    facts = bare_facts("1eb8") | {"runtime": node()["runtime"]}
    assert survey(facts)["config"]["flags"]["plugin"] == CDI
    assert survey(facts, nvidia_driver_branch=470)["config"]["flags"]["plugin"] == MOUNTS
    assert "tesla packages" in survey(facts, nvidia_driver_branch=470, gpu_cdi=True)["refusals"]["toolkit"]


def test_under_cdi_debian_s_nvidia_smi_gets_a_link_that_holds_in_a_container():
    def link(facts):
        facts["packages"]["nvidia-smi"] = package("580.95.05-1")
        planned = survey_node("node1", facts, intent(), ["toolkit"], {})
        return planned["work"]["toolkit"]["details"]["links"].get("/usr/local/sbin/nvidia-smi")

    with_a_wrapper = node() | {"files": {"/usr/local/sbin/nvidia-smi": "theirs"}}
    assert link(node()) == "../../lib/nvidia/current/nvidia-smi"
    assert [link(node("containerd 1.6")), link(with_a_wrapper)] == [None, None]
