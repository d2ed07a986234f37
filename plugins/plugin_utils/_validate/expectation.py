"""What a node is held to: the inventory where the collection manages it, and else the plugin's live config."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import NodeRecord, usable_cards
from ...module_utils._runtime.runtimes import HANDLER
from .._cluster.gpu_nodes import record_from_labels
from .._cluster.node_marks import HARDWARE_ANNOTATION, RELEASE_LABEL
from .._cluster.nvidia_workloads import DRIVER, PLUGIN, Workload
from .._hostplan.sharing import config_for, config_name, device_list_of
from .._hostplan.survey import Survey, facts_of, stated_count
from .._intent.intent import SharingIntent
from .._k8s.objects import KubeObject, annotations_of, labels_of
from .._nvidia.capacity import expected_capacity
from .._nvidia.plugin_config import OLDEST_VERSION, ConfigDocument, PluginConfig, Version, parse_config
from .advice import RUN_SITE
from .checks.plugin import daemonset_for, selection_findings, serves
from .cluster_view import ClusterView
from .finding import Finding
from .live_config import HiddenConfig, InvalidConfig, NoSuchConfig, live_config


class Expectation(NamedTuple):
    is_managed: bool
    is_from_labels: bool  # the host's own nvidia-smi could not be asked
    record: NodeRecord | None
    cards: int | None  # known from elsewhere than the labels
    plugin: Workload | None
    runtime_class: str | None
    version: Version
    document: ConfigDocument | None
    config: PluginConfig | None
    capacity: Mapping[str, int] | None
    findings: list[Finding]  # about the config and its choice


def expectation_for(survey: Survey, node: KubeObject, view: ClusterView) -> Expectation:
    facts = facts_of(survey)
    has_marks = RELEASE_LABEL in labels_of(node) or HARDWARE_ANNOTATION in annotations_of(node)
    owners = {each.is_own for each in view.running(PLUGIN)}
    has_driver_pod = serves(DRIVER, node, view)
    # Where nothing else could serve it, a node without marks is one that site.yml has still to provision.
    is_managed = has_marks or (all(owners) and not has_driver_pod and bool(facts or owners))
    is_from_labels = not facts or (has_driver_pod and facts["driver"]["state"] == "absent")
    record = record_from_labels(node) if is_from_labels else facts
    plugin = daemonset_for(PLUGIN, node, view, is_managed)
    version = max((plugin and plugin.version) or view.version, OLDEST_VERSION)
    document, findings = _live(plugin, node, view, version)
    if is_managed:
        try:
            wanted = _inventory_config(survey, record, version, document)
        except GpuError as error:
            wanted, findings = (
                None,
                [Finding("sharing.inventory-refused", "the inventory does not fit the node", str(error))],
            )
        if wanted is not None:
            document, findings = wanted, list(_against_inventory(wanted, document, findings, node, view))
    config = None if document is None else parse_config(document, version)
    capacity = None
    planned = survey if survey["kind"] == "surveyed" and "plugin" in survey["parts"] else None
    if is_managed and planned and (planned["steps"] or version == view.version):
        capacity = planned["capacity"]  # as planned, whatever state the cards are in
    elif record and record["gpus"] and config:
        with suppress(GpuError):  # capacity_findings says why
            capacity = expected_capacity(record, config, version)
    if plugin and not is_managed:
        findings = [*_unmanaged_warnings(survey, plugin, version, capacity), *findings]
    return Expectation(
        is_managed=is_managed,
        is_from_labels=is_from_labels,
        record=record,
        cards=len(usable_cards(facts)) if facts else stated_count(survey),
        plugin=plugin,
        runtime_class=HANDLER if is_managed else plugin.spec.get("runtimeClassName") if plugin else None,
        version=version,
        document=document,
        config=config,
        capacity=capacity,
        findings=findings,
    )


def _live(plugin: Workload | None, node: KubeObject, view: ClusterView, version: Version) -> tuple[Any, list[Finding]]:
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
            Finding("sharing.config-invalid", f"the plugin's config is invalid: {error}", "Mend it in its ConfigMap.")
        ]


def _inventory_config(
    survey: Survey, record: NodeRecord | None, version: Version, live: ConfigDocument | None
) -> ConfigDocument | None:
    if record and survey["kind"] == "without-ssh" and survey["sharing"]:
        # It follows the toolkit's isolation, which cannot be read without SSH.
        return config_for(record, SharingIntent(**survey["sharing"]), version, device_list_of(live or {}))
    return survey["config"] if survey["kind"] == "surveyed" else None


def _against_inventory(
    wanted: ConfigDocument, live: Any, about_live: list[Finding], node: KubeObject, view: ClusterView
) -> Iterator[Finding]:
    selection = list(selection_findings(node, config_name(wanted), view.release))
    yield from (finding for finding in selection[:1] if finding.found is None)
    yield from about_live
    yield from selection
    if live is not None and live != wanted:
        message = f"the config {config_name(wanted)} was edited in the cluster"
        yield Finding("sharing.config-edited", message, RUN_SITE)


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
