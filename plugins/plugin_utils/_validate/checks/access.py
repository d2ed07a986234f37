"""Whether a pod that asks for a card gets it without a RuntimeClass, and whether a pod that asks for none gets none."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._base.record import NodeRecord
from ....module_utils._runtime.toolkit_facts import accepts_mounts, accepts_variable
from ..._cluster.node_marks import noted_access
from ..._cluster.nvidia_workloads import TOOLKIT
from ..._cluster.offerings import DevicePlugin, Dra, Operator
from ..._hostplan.handover import Access, access_of
from ..._hostplan.survey import Survey, Surveyed, WithoutSsh
from ..._k8s.runtime_class import device_list_method, variables_of
from ..._nvidia.device_list import Method, device_list_of
from ..advice import RUN_SITE
from ..cluster_view import ClusterView
from ..expectation import Expectation
from ..finding import Finding

ANYTHING: Access = {"needs_class": True, "is_open": True}
NOTHING: Access = {"needs_class": False, "is_open": False}
OPERATOR_ACCEPTS_VARIABLE = "ACCEPT_NVIDIA_VISIBLE_DEVICES_ENVVAR_WHEN_UNPRIVILEGED"
OPEN = "a pod that asks for no GPU can take every card, by NVIDIA_VISIBLE_DEVICES under NVIDIA's runtime"
NEEDS_CLASS = "a pod that asks for a GPU and names no RuntimeClass holds a card and cannot see it"


def access_findings(survey: Survey, expected: Expectation, view: ClusterView) -> Iterator[Finding]:
    method = _method(expected)
    if method is None or (survey["kind"] != "surveyed" and survey["kind"] != "without-ssh"):
        return
    toolkit_pods = [variables_of({"spec": toolkit.spec}) for toolkit in view.on_node(TOOLKIT, expected.offering.node)]
    if toolkit_pods:  # the host's own settings are then not those in use
        found: Access = {"needs_class": False, "is_open": toolkit_pods[0].get(OPERATOR_ACCEPTS_VARIABLE) != "false"}
    elif survey["kind"] == "surveyed" and survey["facts"]["toolkit"]["runtime"]:
        found = access_of(survey["facts"], method)
        if fault := _why_no_pod_gets_a_card(survey["facts"], method):
            advice = RUN_SITE if expected.is_managed else None
            yield Finding("toolkit.ignores-plugin", f"no pod gets its card, as {fault}", advice)
    else:
        # A plugin that names the cards in the variable works only with a toolkit that takes it from anyone.
        found = noted_access(expected.offering.node) or {"needs_class": False, "is_open": method == "envvar"}
    allowed, tolerated = survey["allowed_access"], _tolerated(survey, expected)
    if found["is_open"] and not allowed["is_open"]:
        yield _finding("toolkit.cards-open", OPEN, expected, is_error=not tolerated["is_open"])
    # A plugin that works with no class shows that the default runtime is NVIDIA's, whatever it is called.
    if found["needs_class"] and expected.runtime_class and not allowed["needs_class"]:
        yield _finding("runtime.class-needed", NEEDS_CLASS, expected, is_error=not tolerated["needs_class"])


def _method(expected: Expectation) -> Method | None:
    if isinstance(expected.offering, Dra):
        return "cdi"
    if not isinstance(expected.offering, DevicePlugin) or expected.plugin is None or expected.document is None:
        return None
    return device_list_method({"spec": expected.plugin.spec}, device_list_of(expected.document))


def _why_no_pod_gets_a_card(facts: NodeRecord, method: Method) -> str | None:
    toolkit, live = facts["toolkit"], facts["runtime"]["live"]
    if method == "volume-mounts" and not accepts_mounts(toolkit):
        return "the plugin names the cards by mounts, which the toolkit does not accept"
    if method == "envvar" and not accepts_variable(toolkit):
        return "the plugin names the cards in NVIDIA_VISIBLE_DEVICES, which the toolkit ignores"
    return None if method != "cdi" or not live or live["cdi"] else "the plugin names the cards by CDI, which is off"


def _tolerated(survey: Surveyed | WithoutSsh, expected: Expectation) -> Access:
    """What is only a warning.

    A run that cannot isolate a node, such as a patch night, holds a node to what it last had. Otherwise a node of
    an earlier release would never come back from it.
    """
    if not expected.is_managed or isinstance(expected.offering, Operator):
        return ANYTHING
    noted = noted_access(expected.offering.node)
    if survey["kind"] == "surveyed":
        could_isolate = {"toolkit", "plugin"} <= set(survey["parts"]) and not survey["keeps_releases"]
        return NOTHING if could_isolate else noted or ANYTHING
    return (noted or NOTHING) if survey["every_gpu_node"] else NOTHING  # with no inventory, what it asks is not known


def _finding(finding_id: str, message: str, expected: Expectation, is_error: bool) -> Finding:
    is_ours_to_mend = expected.is_managed and not isinstance(expected.offering, Operator)
    advice = RUN_SITE if is_ours_to_mend else None
    return Finding(finding_id, message, advice, severity="error" if is_error else "warning")
