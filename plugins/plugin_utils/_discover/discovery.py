"""What the hosts have and could offer, and the variables that would keep them as they are."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, TypedDict

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import usable_cards
from .._cluster.fleet import Fleet
from .._cluster.installation import Installation
from .._cluster.nvidia_workloads import PLUGIN
from .._cluster.offerings import Offering, Operator, Unserved, is_marked
from .._cluster.releases import MARKER
from .._hostplan.mig_plan import boot_program
from .._hostplan.node_plan import survey_node
from .._hostplan.sharing import describe_sharing
from .._hostplan.survey import Survey, Surveyed
from .._hostplan.work import PARTS
from .._intent.setting_types import ClusterSettings
from .._intent.settings import OPTIONS, read_intent, read_settings
from .._k8s.client import NODES, Kube
from .._nvidia.plugin_config import OLDEST_VERSION, ConfigDocument, Version
from .._validate.cluster_reader import read_view
from .._validate.live_config import live_config
from .hardware import Hardware, group_name, hardware_of
from .in_use import Variables, host_variables, release_variables, stack_variables


class Serving(NamedTuple):
    offering: Offering
    config: ConfigDocument | None
    version: Version


class ClusterState(NamedTuple):
    serving: Mapping[str, Serving]  # by host
    variables: Variables  # for all hosts


class DiscoveredHost(Hardware):
    host: str
    group: str
    offered_by: str | None  # None where no cluster was read
    variables: Variables
    notes: list[str]  # what site.yml would still do, or refuse, with those variables


class LeftOut(TypedDict):
    host: str
    reason: str


def read_cluster(kube: Kube, settings: ClusterSettings, surveys: Sequence[Survey]) -> ClusterState:
    fleet, view = Fleet(surveys, kube.items(NODES)), read_view(kube, settings, None)
    serving = {}
    for host, node in fleet.node_of.items():
        offering, config = view.offering(node), None
        plugin = offering.daemonset or next(iter(view.on_node(PLUGIN, node)), None)
        version = max((plugin and plugin.version) or view.version, OLDEST_VERSION)
        if plugin and plugin.program == PLUGIN:
            with suppress(GpuError):  # validation says what is wrong with it
                config = live_config(plugin, node, view, version)
        serving[host] = Serving(offering, config, version)
    variables: Variables = {}
    if any(found.offering.kind == "collection" for found in serving.values()):
        installation = Installation(kube, settings)
        if installation.owns(installation.main_release):
            values = installation.releases[installation.main_release].current.values
            variables = release_variables(values, values[MARKER]["chart"].rpartition("-")[0])
    return ClusterState(
        serving, {name: value for name, value in variables.items() if value != OPTIONS[name].get("default")}
    )


def discover_host(survey: Surveyed, cluster: ClusterState | None, given: Variables) -> DiscoveredHost:
    """`given` are the variables of the source inventory that are kept."""
    facts, serving = survey["facts"], cluster.serving.get(survey["host"]) if cluster else None
    variables = {**given, **(cluster.variables if cluster else {}), **host_variables(facts)}
    if serving:
        variables |= stack_variables(serving.offering, serving.config, facts, serving.version)
    notes = []
    if survey["count"] and survey["count"] > (found := len(usable_cards(facts))):
        variables["gpu_count"] = survey["count"]
        notes.append(f"A card is missing: the bus has {found}, and gpu_count stays {survey['count']}.")
    offered_by = None
    if cluster:
        offered_by = _describe(serving) if serving else "nothing, as it is no Node of the cluster"
    return {
        "host": survey["host"],
        "group": group_name(facts),
        **hardware_of(survey),
        "offered_by": offered_by,
        "variables": variables,
        "notes": [*notes, *_notes(survey, variables, serving)],
    }


def _describe(serving: Serving) -> str:
    if serving.config is None:
        return serving.offering.title
    return f"{serving.offering.title}, with the sharing: {describe_sharing(serving.config, serving.version)}"


def _notes(survey: Surveyed, variables: Variables, serving: Serving | None) -> Iterator[str]:
    """For a node that works. On any other, the plan of site.yml tells the steps."""
    if serving is None or isinstance(serving.offering, Unserved):
        return
    if not is_marked(serving.offering.node) and not isinstance(serving.offering, Operator):
        yield f"site.yml would refuse it, as {serving.offering.title} already serves it. validate.yml works on it."
        return
    try:
        intent = read_intent(read_settings(variables.get))
    except GpuError as error:
        yield f"site.yml would refuse it: {error}"
        return
    planned = survey_node(survey["host"], survey["facts"], intent, PARTS, boot_program())
    yield from (f"site.yml would refuse it: {reason}" for reason in planned["refusals"].values())
    if planned["steps"]:
        yield f"site.yml would still {'; '.join(planned['steps'])}."


def describe_hosts(hosts: Sequence[DiscoveredHost], left_out: Sequence[LeftOut]) -> Iterator[str]:
    """Hosts that are alike in all that is said share one entry."""
    alike: dict[tuple[str, ...], list[str]] = {}
    for host in hosts:
        alike.setdefault(tuple(_facts_of(host)), []).append(host["host"])
    for lines, names in alike.items():
        yield f"{', '.join(names)}:"
        yield from (f"  {line}" for line in lines)
    yield from (f"{entry['host']}: left out: {entry['reason']}" for entry in left_out)


def describe_cards(host: Hardware) -> str:
    return ", ".join(f"{count} x {model}" for model, count in host["cards"].items())


def describe_mig_choices(host: Hardware) -> str:
    return ", ".join(f"{most} x {profile}" for profile, most in host["mig_choices"].items())


def _facts_of(host: DiscoveredHost) -> Iterator[str]:
    yield f"cards: {describe_cards(host)}"
    yield f"driver: {host['driver']}"
    yield (
        f"MIG choices, at most for one card: {describe_mig_choices(host)}"
        if host["mig_choices"]
        else "MIG choices: none"
    )
    if host["mig_now"]:
        yield f"MIG now: {'; '.join(host['mig_now'])}"
    if host["offered_by"]:
        yield f"offered by: {host['offered_by']}"
    yield from (f"note: {note}" for note in host["notes"])
