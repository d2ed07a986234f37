"""The variables that describe a node as it runs now."""

from __future__ import annotations

from contextlib import suppress

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import NodeRecord
from ...module_utils._base.values import Document
from ...module_utils._mig.solver import DISABLED
from .._cluster.node_marks import noted_access
from .._cluster.offerings import DevicePlugin, Dra, Offering, Operator, OwnPlugin
from .._hostplan.handover import choose_handover, handover_flags_in
from .._hostplan.mig_plan import known_gpus
from .._hostplan.sharing import config_for
from .._intent.settings import read_intent, read_settings
from .._k8s.objects import KubeObject
from .._nvidia.device_list import device_list_of, method_of
from .._nvidia.plugin_config import GPU, PREFIX, ConfigDocument, Version, parse_config
from .._nvidia.stacks import Stack

Variables = dict[str, object]

# Whatever the source inventory says of these, the node's own state counts.
DISCOVERED = (
    "gpu_count",
    "gpu_stack",
    "gpu_replicas",
    "gpu_sharing",
    "gpu_mig",
    "gpu_mig_strategy",
    "nvidia_mig_config_file",
    "nvidia_device_plugin_rename_by_default",
    "nvidia_device_plugin_fail_requests_greater_than_one",
    "nvidia_device_plugin_config",
    "nvidia_device_plugin_config_file",
    "nvidia_device_plugin_config_key",
)


def host_variables(facts: NodeRecord) -> Variables:
    """MIG instances that the collection did not make are left unmanaged, and so as they are."""
    gpus = known_gpus(facts)
    variables: Variables = {"gpu_count": len(gpus)}
    layouts = {gpu["index"]: layout for gpu in gpus if (layout := facts["mig_at_boot"].get(gpu["bus_id"]))}
    first = next(iter(layouts.values()), None)
    if len(layouts) == len(gpus) and all(layout == first for layout in layouts.values()):
        variables["gpu_mig"] = first
    elif len(layouts) == len(gpus):
        variables["gpu_mig"] = list(layouts.values())
    elif layouts:
        variables["gpu_mig"] = [_entry(index, layout) for index, layout in layouts.items()]
    return variables


def stack_variables(offering: Offering, live: ConfigDocument | None, facts: NodeRecord, version: Version) -> Variables:
    if isinstance(offering, Dra):
        return {"gpu_stack": Stack.DRA.value}
    variables: Variables = {"gpu_stack": Stack.OPERATOR.value} if isinstance(offering, Operator) else {}
    if not isinstance(offering, DevicePlugin) or live is None or not facts["gpus"]:
        return variables
    sharing = _sharing_variables(live, facts, version)
    if isinstance(offering, OwnPlugin) and not _gives(sharing, live, facts, version):
        sharing = {"nvidia_device_plugin_config": live}
    if isinstance(offering, OwnPlugin):
        sharing |= _handover_variables(offering.node, live, facts)
    return variables | sharing


def release_variables(values: Document, chart_version: str) -> Variables:
    """From the Helm values of the collection's own release."""
    variables: Variables = {"nvidia_device_plugin_version": chart_version}
    for name, holder in (("nvidia_device_plugin_image", values), ("nvidia_device_plugin_nfd_image", values.get("nfd"))):
        if repository := (image := (holder or {}).get("image") or {}).get("repository"):
            variables[name] = f"{repository}:{image['tag']}" if image.get("tag") else repository
    return variables


def _entry(index: int, layout: object) -> Document:
    instances = {"mig-devices": layout} if isinstance(layout, dict) else {}
    return {"devices": [index], "mig-enabled": layout != DISABLED, **instances}


def _sharing_variables(live: ConfigDocument, facts: NodeRecord, version: Version) -> Variables:
    config, variables = parse_config(live, version), Variables()
    has_mig = any(gpu["mig_enabled"] for gpu in facts["gpus"])
    if has_mig and config.strategy != "mixed":
        variables["gpu_mig_strategy"] = config.strategy
    replicas = {name.removeprefix(PREFIX).removeprefix("mig-"): count for name, count in config.sharing.entries}
    if not replicas:
        return variables
    is_whole_cards = [name for name, _count in config.sharing.entries] == [GPU] and not has_mig
    variables["gpu_replicas"] = replicas["gpu"] if is_whole_cards else replicas
    if config.sharing.method == "mps":
        variables["gpu_sharing"] = "mps"
    if config.sharing.rename:
        variables["nvidia_device_plugin_rename_by_default"] = True
    block: Document = next(iter(filter(None, (live.get("sharing") or {}).values())), {})
    if "failRequestsGreaterThanOne" in block:
        variables["nvidia_device_plugin_fail_requests_greater_than_one"] = block["failRequestsGreaterThanOne"]
    return variables


def _handover_variables(node: KubeObject, live: ConfigDocument, facts: NodeRecord) -> Variables:
    """A node of an earlier release has no note, and is open without anyone having asked for that."""
    method, variables = method_of(device_list_of(live)), Variables()
    access = noted_access(node)
    if access and access["is_open"]:
        variables["gpu_isolation"] = False
    if access and access["needs_class"]:
        variables["nvidia_container_toolkit_default_runtime"] = False
    if access or method == "cdi":
        with suppress(GpuError):  # the notes on the host say why site.yml would refuse it
            intent = read_intent(read_settings(variables.get))
            by_default = choose_handover(facts, intent, facts["packages"], changes_toolkit=True, can_drain=True)
            if (by_default.method == "cdi") != (method == "cdi"):
                variables["gpu_cdi"] = method == "cdi"
    return variables


def _gives(variables: Variables, live: ConfigDocument, facts: NodeRecord, version: Version) -> bool:
    """Another text would have another name, and restart the plugin."""
    with suppress(GpuError):
        sharing = read_intent(read_settings(variables.get)).sharing
        return config_for(facts, sharing, version, handover_flags_in(live)) == live
    return False
