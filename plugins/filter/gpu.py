"""The collection's filters. Each has its documentation in a YAML file beside this one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ..module_utils._base.errors import GpuError
from ..module_utils._base.record import NodeRecord
from ..module_utils._base.values import switch
from ..module_utils._mig.intent import parse_layout
from ..module_utils._mig.solver import solve
from ..module_utils._smi.xml_report import parse_report
from ..plugin_utils._ansible.filter import as_filter
from ..plugin_utils._hostplan.containerd_toml import with_nvidia
from ..plugin_utils._intent.config_files import config_in
from ..plugin_utils._intent.documents import check_limits
from ..plugin_utils._intent.own_config import MAX_REPLICAS
from ..plugin_utils._intent.variable_types import structured
from ..plugin_utils._k8s.objects import KubeObject
from ..plugin_utils._nvidia import capacity, labels
from ..plugin_utils._nvidia import driver_choice as choices
from ..plugin_utils._nvidia.mig_catalogue import profiles_of
from ..plugin_utils._nvidia.plugin_config import PluginConfig, Version, parse_config, parse_version
from ..plugin_utils._validate.checks.node import node_findings
from ..plugin_utils._validate.finding import NodeFinding


def _plugin(config: object, version: object) -> tuple[PluginConfig, Version]:
    parsed_version = parse_version(version)
    try:
        check_limits(config)
        config = config_in(config, "The config") if config else None
    except GpuError as error:
        raise GpuError(f"The config cannot be read. {error}") from error
    parsed = parse_config(config, parsed_version)
    for resource, count in parsed.sharing.entries:
        if count > MAX_REPLICAS:
            raise GpuError(f"The replicas of {resource} are past the limit of {MAX_REPLICAS}.")
    return parsed, parsed_version


def _record(record: NodeRecord) -> NodeRecord:
    gpus = record.get("gpus") if isinstance(record, Mapping) else None
    if not isinstance(gpus, list) or not all(isinstance(gpu, Mapping) for gpu in gpus):
        raise GpuError("A node record is a mapping with a list of gpus, as gpu_facts and from_nvidia_smi return it.")
    return record


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise GpuError(f"The input must be text, not {type(value).__name__}.")
    return value


@as_filter
def from_nvidia_smi(xml: str) -> NodeRecord:
    return parse_report(_text(xml))


@as_filter
def expected_capacity(record: NodeRecord, config: object, version: str) -> dict[str, int]:
    return capacity.expected_capacity(_record(record), *_plugin(config, version))


@as_filter
def expected_labels(record: NodeRecord, config: object, version: str) -> list[dict[str, str]]:
    return labels.expected_labels(_record(record), *_plugin(config, version))


@as_filter
def gpu_findings(record: NodeRecord, node: KubeObject, config: object, version: str) -> list[NodeFinding]:
    if not isinstance(node, Mapping):
        raise GpuError("node must be a Node object, as a mapping. Pass the text of one through from_json.")
    name = node.get("metadata", {}).get("name")
    return [finding.of(name) for finding in node_findings(_record(record), node, *_plugin(config, version))]


@as_filter
def mig_placements(layout: object, product: str) -> list[dict[str, str | int]]:
    wanted = parse_layout(structured("gpu_mig", layout))
    return [placement._asdict() for placement in solve(wanted, profiles_of(_text(product)))]


@as_filter
def containerd_with_nvidia(toml: str, default: object = False) -> str:
    return with_nvidia(_text(toml), switch(default, "default"))


@as_filter
def driver_choice(pci_device_ids: object) -> dict[str, str]:
    return choices.driver_choice(pci_device_ids)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        functions = (
            from_nvidia_smi,
            expected_capacity,
            expected_labels,
            gpu_findings,
            mig_placements,
            containerd_with_nvidia,
            driver_choice,
        )
        return {function.__name__: function for function in functions}
