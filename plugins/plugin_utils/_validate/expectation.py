"""What a node is held to: the inventory where the collection manages it, and else the plugin's live config."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import NodeRecord, usable_cards
from ...module_utils._base.values import merged
from ...module_utils._runtime.runtimes import HANDLER
from .._cluster.cloud_labels import counted_cards
from .._cluster.gpu_nodes import record_from_labels
from .._cluster.node_marks import changes_stack, config_key, release_for, stack_of
from .._cluster.nvidia_workloads import DRIVER, PLUGIN, TOOLKIT, Workload
from .._cluster.offerings import DevicePlugin, Dra, Offering, Operator, OwnPlugin, ProviderPlugin, Unserved, is_marked
from .._hostplan.handover import handover_flags_in
from .._hostplan.sharing import config_for
from .._hostplan.survey import Survey, facts_of, stated_count, wanted_stack
from .._intent.intent import SharingIntent
from .._k8s.objects import KubeObject, gpu_resources, labels_of
from .._nvidia.gfd_labels import GfdLabels
from .._nvidia.plugin_config import OLDEST_VERSION, ConfigDocument, PluginConfig, Version, parse_config
from .._nvidia.visible_devices import listed_cards, listed_devices
from .advice import RUN_SITE
from .checks.plugin import daemonset_for, selection_findings, serves
from .cluster_view import ClusterView
from .finding import Finding
from .live_config import HiddenConfig, InvalidConfig, NoSuchConfig, live_config

VISIBLE_DEVICES = "NVIDIA_VISIBLE_DEVICES"


class Expectation(NamedTuple):
    offering: Offering
    is_from_labels: bool  # the host's own nvidia-smi could not be asked
    record: NodeRecord | None
    offered_record: NodeRecord | None  # with only the cards that the plugin is given; None if those are not known
    cards: int | None  # known from elsewhere than GFD's labels
    version: Version
    document: ConfigDocument | None
    config: PluginConfig | None
    capacity: Mapping[str, int] | None
    findings: list[Finding]  # about the config and its choice

    @property
    def is_managed(self) -> bool:
        """Whether the node is held to the inventory."""
        return _is_managed(self.offering)

    @property
    def has_own_plugin(self) -> bool:
        return isinstance(self.offering, OwnPlugin)

    @property
    def plugin(self) -> Workload | None:
        return self.offering.daemonset

    @property
    def runtime_class(self) -> str | None:
        if self.has_own_plugin:
            return HANDLER
        return self.plugin.spec.get("runtimeClassName") if self.plugin else None

    @property
    def hides_cards(self) -> bool:
        return bool(self.plugin and not self.has_own_plugin and _listed_devices(self.plugin))

    @property
    def labelled_cards(self) -> int | None:
        return GfdLabels(labels_of(self.offering.node)).cards


def expectation_for(survey: Survey, node: KubeObject, view: ClusterView) -> Expectation:
    facts = facts_of(survey)
    offering = _offering(survey, node, view)
    is_managed = _is_managed(offering)
    driver_is_elsewhere = serves(DRIVER, node, view) or (isinstance(offering, ProviderPlugin) and offering.offered())
    is_from_labels = not facts or (bool(driver_is_elsewhere) and facts["driver"]["state"] == "absent")
    record = record_from_labels(node) if is_from_labels else facts
    if is_from_labels and isinstance(offering, Dra):
        record = None  # GFD describes what a plugin would offer, and not under every strategy all that there is
    plugin = offering.daemonset if isinstance(offering, DevicePlugin) else None
    version = max((plugin and plugin.version) or view.version, OLDEST_VERSION)
    document, findings = _live(plugin, node, view, version)
    if survey["kind"] == "surveyed" and changes_stack(survey, node):
        message = f"gpu_stack is {survey['stack']}, and the node is set up with {stack_of(node)}"
        findings = [Finding("plugin.stack-differs", message, None, survey["stack"], stack_of(node))]
    elif is_managed and isinstance(offering, DevicePlugin):
        try:
            wanted = _inventory_config(survey, record, version, document)
        except GpuError as error:
            findings = [Finding("sharing.inventory-refused", "the inventory does not fit the node", str(error))]
        else:
            if wanted is not None:
                findings = list(_against_inventory(wanted, document, findings, offering, view))
                document = _as_operator_runs_it(wanted, document) if isinstance(offering, Operator) else wanted
    config = None if document is None else parse_config(document, version)
    offered_record = record
    if plugin and record and not isinstance(offering, OwnPlugin):
        offered_record = _cards_offered_by(plugin, record, node, config, version)
    capacity: Mapping[str, int] | None
    planned = survey if survey["kind"] == "surveyed" and "plugin" in survey["parts"] else None
    if is_managed and planned and (planned["steps"] or version == view.version):
        capacity = planned["capacity"]  # as planned, whatever state the cards are in
    else:
        capacity = _predicted(offering, offered_record, config, version)
    if plugin and not is_managed:
        hidden = _hidden_cards_warnings(plugin, record, offered_record)
        findings = [*_unmanaged_warnings(survey, plugin, version, capacity), *hidden, *findings]
    cards = len(usable_cards(facts)) if facts else stated_count(survey) or counted_cards(node)
    return Expectation(
        offering, is_from_labels, record, offered_record, cards, version, document, config, capacity, findings
    )


def cards_given_to(daemonset: Workload, record: NodeRecord) -> NodeRecord | None:
    """None if that cannot be told. A privileged container may see the cards that its list leaves out."""
    entries = _listed_devices(daemonset)
    if entries is None:
        return record
    return None if _is_privileged(daemonset) else listed_cards(entries, record)


def _is_managed(offering: Offering) -> bool:
    return isinstance(offering, OwnPlugin) or is_marked(offering.node)


def _offering(survey: Survey, node: KubeObject, view: ClusterView) -> Offering:
    offering, has_facts = view.offering(node), survey["kind"] == "surveyed"
    if isinstance(offering, Unserved) and survey["kind"] == "surveyed" and not wanted_stack(survey).runs_own_plugin:
        return Dra(node) if wanted_stack(survey).uses_claims else Operator(node)
    if isinstance(offering, Unserved) and not serves(DRIVER, node, view) and not serves(TOOLKIT, node, view):
        # Where nothing else could serve it, this is a node that site.yml has still to provision.
        offering = OwnPlugin(node) if has_facts or view.running(PLUGIN) else offering
    if isinstance(offering, OwnPlugin):
        return OwnPlugin(node, daemonset_for(PLUGIN, node, view, is_own=True))
    return offering


def _predicted(
    offering: Offering, record: NodeRecord | None, config: PluginConfig | None, version: Version
) -> dict[str, int] | None:
    with suppress(GpuError):  # capacity_findings says why
        return offering.expected(record, config, version)
    return None


def _listed_devices(daemonset: Workload) -> list[str] | None:
    values = {variable["name"]: variable.get("value", "") for variable in daemonset.container.get("env") or ()}
    return listed_devices(values.get(VISIBLE_DEVICES, ""))


def _is_privileged(daemonset: Workload) -> bool:
    return bool((daemonset.container.get("securityContext") or {}).get("privileged"))


def _cards_offered_by(
    plugin: Workload, record: NodeRecord, node: KubeObject, config: PluginConfig | None, version: Version
) -> NodeRecord | None:
    entries = _listed_devices(plugin)
    if entries is None:
        return record
    of_all_cards = _predicted(DevicePlugin(node), record, config, version)
    if _is_privileged(plugin) and gpu_resources(node, "allocatable") == of_all_cards:
        return record
    return listed_cards(entries, record)


def _hidden_cards_warnings(
    plugin: Workload, record: NodeRecord | None, offered_record: NodeRecord | None
) -> Iterator[Finding]:
    if record and offered_record != record:
        setting = f"the plugin's {VISIBLE_DEVICES} is {','.join(_listed_devices(plugin) or ())[:100]}"
        if offered_record:
            effect = f"it offers {len(offered_record['gpus'])} of the node's {len(record['gpus'])} cards"
        else:
            effect = "the counts were not predicted"
        yield Finding("plugin.cards-hidden", f"{setting}, so {effect}")


def _live(
    plugin: Workload | None, node: KubeObject, view: ClusterView, version: Version
) -> tuple[ConfigDocument | None, list[Finding]]:
    if plugin is None:
        return None, []
    try:
        return live_config(plugin, node, view, version), []
    except NoSuchConfig as error:
        advice = RUN_SITE if plugin.is_own else "Name a config that exists, or add this one."
        return None, [Finding("sharing.config-unknown", str(error), advice)]
    except HiddenConfig as error:
        message = f"the counts were not predicted: {error}"
        return None, [Finding("sharing.config-hidden", message, "Keep the config in a ConfigMap.", severity="warning")]
    except InvalidConfig as error:
        return None, [
            Finding(
                "sharing.config-invalid", f"the plugin's config is invalid: {error}", "Correct it in its ConfigMap."
            )
        ]


def _inventory_config(
    survey: Survey, record: NodeRecord | None, version: Version, live: ConfigDocument | None
) -> ConfigDocument | None:
    if record and survey["kind"] == "without-ssh" and survey["sharing"]:
        # They follow the toolkit and the runtime, which cannot be read without SSH.
        return config_for(record, SharingIntent(**survey["sharing"]), version, handover_flags_in(live or {}))
    return survey["config"] if survey["kind"] == "surveyed" else None


def _against_inventory(
    wanted: ConfigDocument,
    live: ConfigDocument | None,
    about_live: list[Finding],
    offering: Offering,
    view: ClusterView,
) -> Iterator[Finding]:
    stack = stack_of(offering.node)
    name = config_key(wanted, stack)
    selection = list(selection_findings(offering.node, name, release_for(view.release, name, stack)))
    yield from (finding for finding in selection[:1] if finding.found is None)
    yield from about_live
    yield from selection
    if live is None:
        return
    # The GPU Operator sets its plugin's flags itself, and needs no ConfigMap where nothing is shared.
    is_as_wanted = live.get("sharing") == wanted.get("sharing") if stack.is_operated else live == wanted
    if not is_as_wanted:
        yield Finding("sharing.config-edited", f"the config {name} was edited in the cluster", RUN_SITE)


def _as_operator_runs_it(wanted: ConfigDocument, live: ConfigDocument | None) -> ConfigDocument:
    """Its ClusterPolicy gives all nodes one MIG strategy, which shows in GFD's labels even where MIG is off."""
    strategy = ((live or {}).get("flags") or {}).get("migStrategy")
    return merged(wanted, {"flags": {"migStrategy": strategy}}) if strategy else wanted


def _unmanaged_warnings(
    survey: Survey, plugin: Workload, version: Version, capacity: Mapping[str, int] | None
) -> Iterator[Finding]:
    if plugin.version != version:
        found = ".".join(map(str, plugin.version)) if plugin.version else "not in its image's tag"
        assumed = ".".join(map(str, version))
        message = f"the plugin's version is {found}, so the rules of {assumed} were used"
        advice = "Upgrade the plugin." if plugin.version else "Set nvidia_device_plugin_version to it."
        yield Finding("plugin.version-assumed", message, advice, severity="warning")
    if _asks_for_more(survey, capacity):
        message = "the collection does not manage this node, so it was not held to the inventory's sharing and MIG"
        advice = "Set those where the plugin was installed."
        planned = survey["capacity"] if survey["kind"] == "surveyed" else None
        yield Finding("sharing.inventory-ignored", message, advice, planned, capacity, "warning")


def _asks_for_more(survey: Survey, capacity: Mapping[str, int] | None) -> bool:
    """Whether the inventory states a sharing or a MIG layout that the node may not have."""
    if survey["kind"] == "surveyed":
        sharing_differs = (survey["config"] or {}).get("sharing") and survey["capacity"] != capacity
        return bool(sharing_differs) or "layout" in survey["work"]["mig"]["steps"]
    return survey["kind"] == "without-ssh" and survey["sharing"] is not None
