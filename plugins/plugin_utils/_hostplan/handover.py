"""How a node hands cards to pods, so that a pod gets those that it asks for, and no pod gets any other.

CDI does that where the node's software allows it. Elsewhere NVIDIA's runtime becomes the default, and takes its orders
from mounts that only the plugin adds. Either way, the toolkit ignores a pod's own NVIDIA_VISIBLE_DEVICES.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple, TypedDict

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import NodeRecord, RuntimeFacts
from ...module_utils._base.values import Document
from ...module_utils._runtime.programs import release_in
from ...module_utils._runtime.runtimes import HANDLER, CriO, runtime_named
from ...module_utils._runtime.toolkit_facts import accepts_mounts, accepts_variable
from .._intent.intent import Intent
from .._nvidia.device_list import Method, device_list_of, method_of
from .._nvidia.plugin_config import ConfigDocument
from .debian_driver import hides_libraries

DEFAULT_TOOLKIT = "1.20.1"
FIRST_PLUGIN_WITH_CDI = (0, 15, 0)
# The plugin's specification names the hooks of its own release. An earlier toolkit fails on one that it does not know.
FIRST_TOOLKIT_WITH_CDI = [1, 18, 0]
# From this plugin on, a node with /dev/dri gets a specification of version 0.7, which an earlier runtime cannot read.
FIRST_PLUGIN_WITH_CDI_0_7 = (0, 19, 0)
FIRST_CONTAINERD_WITH_CDI_0_7, FIRST_CRIO_WITH_CDI_0_7 = [1, 7, 16], [1, 30, 0]
PLUGIN_FLAGS: dict[Method, Document] = {
    # kubelet passes on the CRI's own field only from 1.29, and until then the annotations carry the request.
    "cdi": {"deviceListStrategy": ["cdi-annotations", "cdi-cri"], "deviceIDStrategy": "uuid"},
    # Devices that runc is not told of are lost at the next `systemctl daemon-reload`.
    "volume-mounts": {"deviceListStrategy": "volume-mounts", "passDeviceSpecs": True},
    "envvar": {},
}


class Handover(NamedTuple):
    method: Method
    isolation: bool | None  # None leaves the toolkit as it is
    default_runtime: bool  # False leaves the runtime's default as it is


class Access(TypedDict):
    """Where a node falls short of that."""

    needs_class: bool  # a pod that does not name the RuntimeClass gets no card
    is_open: bool  # a pod that asks for no card can get one


def handover_flags_in(config: ConfigDocument) -> Document:
    """Those of a config's flags that the collection may have added."""
    flags = (config.get("flags") or {}).get("plugin") or {}
    return {key: flags[key] for key in PLUGIN_FLAGS[method_of(device_list_of(config))] if key in flags}


def allowed_access(intent: Intent) -> Access:
    """The shortcomings that the inventory asks for."""
    return {"needs_class": intent.toolkit.default_runtime is False, "is_open": intent.toolkit.isolation is False}


def access_of(facts: NodeRecord, method: Method) -> Access:
    return {
        "needs_class": method != "cdi" and not has_nvidia_as_default(facts["runtime"]),
        "is_open": accepts_variable(facts["toolkit"]),
    }


def has_nvidia_as_default(runtime: RuntimeFacts) -> bool:
    return HANDLER in ((runtime["live"] and runtime["live"]["default"]) or "")


def choose_handover(
    facts: NodeRecord, intent: Intent, debian_packages: Collection[str], changes_toolkit: bool, can_drain: bool
) -> Handover:
    """The answer is the same after the work that it leads to, since a host is surveyed again then."""
    asked, isolation = intent.toolkit, _isolation(facts, intent, changes_toolkit, can_drain)
    can_use_cdi = _can_use_cdi(facts, intent, changes_toolkit) and not hides_libraries(debian_packages)
    method = _method(facts, intent, isolation, changes_toolkit, can_use_cdi)
    if method == "cdi" and intent.stack.runs_own_plugin:
        if hides_libraries(debian_packages):
            raise GpuError(
                "Under CDI the plugin cannot find a driver from Debian's tesla packages. Unset gpu_cdi and any "
                "deviceListStrategy, and run site.yml with the tag toolkit too."
            )
        _require_readable_specification(facts["runtime"], intent)
    # Without isolation, NVIDIA's runtime as the default would give every card to any pod of a CUDA image.
    needs_default = method != "cdi" and isolation is not None and intent.stack.runs_own_plugin
    return Handover(method, isolation, needs_default if asked.default_runtime is None else asked.default_runtime)


def _isolation(facts: NodeRecord, intent: Intent, changes_toolkit: bool, can_drain: bool) -> bool | None:
    asked, toolkit = intent.toolkit, facts["toolkit"]
    if not changes_toolkit:
        return True if not accepts_variable(toolkit) else False if asked.isolation is False else None
    if asked.isolation is not None:
        return asked.isolation
    if intent.stack.is_operated:  # its ClusterPolicy decides how its plugin names the cards
        return None
    # Jobs may depend on a toolkit that is there, and only a roll can close it without harm to them.
    may_be_in_use = bool(toolkit["runtime"]) and accepts_variable(toolkit)
    would_open_cards = asked.default_runtime and not has_nvidia_as_default(facts["runtime"])
    return True if can_drain or would_open_cards or not may_be_in_use else None


def _method(
    facts: NodeRecord, intent: Intent, isolation: bool | None, changes_toolkit: bool, can_use_cdi: bool
) -> Method:
    asked, toolkit = intent.toolkit, facts["toolkit"]
    if asked.device_list and intent.stack.runs_own_plugin:
        return _own_method(intent, isolation)
    if asked.cdi:
        return "cdi"
    is_closed = not accepts_variable(toolkit)
    # It serves as well as CDI, and leaving it would cost a drain.
    if is_closed and accepts_mounts(toolkit) and isolation is not False:
        return "volume-mounts"
    if is_closed and not changes_toolkit:
        return "cdi"
    is_free_to_choose = asked.cdi is None and isolation is not None and intent.stack.runs_own_plugin
    if is_free_to_choose and can_use_cdi:
        return "cdi"
    return "volume-mounts" if isolation else "envvar"


def _own_method(intent: Intent, isolation: bool | None) -> Method:
    method = method_of(intent.toolkit.device_list)
    take_it_out = "Take deviceListStrategy out of nvidia_device_plugin_config and nvidia_device_plugin_values"
    if intent.toolkit.cdi and method != "cdi":
        raise GpuError(f"gpu_cdi cannot work with the deviceListStrategy {method}. {take_it_out}.")
    if isolation and method == "envvar":
        raise GpuError(
            f"With the deviceListStrategy envvar, a pod that asks for no GPU can take every card. {take_it_out}, "
            "or set gpu_isolation: false to allow that."
        )
    return method


def _can_use_cdi(facts: NodeRecord, intent: Intent, changes_toolkit: bool) -> bool:
    runtime = facts["runtime"]
    if runtime["live"] is None or runtime["live"]["cdi"] is None:
        return False
    has_it_on = runtime["live"]["cdi"] or (changes_toolkit and runtime_named(runtime["name"]).can_turn_cdi_on)
    installed = (facts["toolkit"]["version"] or "") if facts["toolkit"]["runtime"] else DEFAULT_TOOLKIT
    toolkit = (changes_toolkit and intent.toolkit.version) or installed
    return (
        has_it_on
        and runtime["live"].get("release", []) >= _first_with_cdi_0_7(runtime)
        and release_in(toolkit) >= FIRST_TOOLKIT_WITH_CDI
        and intent.plugin_version >= FIRST_PLUGIN_WITH_CDI
    )


def _require_readable_specification(runtime: RuntimeFacts, intent: Intent) -> None:
    """A runtime that has no CDI at all is refused with the plan of its handler."""
    live, first = runtime["live"], _first_with_cdi_0_7(runtime)
    if live is None or live["cdi"] is None or intent.plugin_version < FIRST_PLUGIN_WITH_CDI_0_7:
        return
    if live.get("release") and live["release"] < first:
        found, needed = (".".join(map(str, release)) for release in (live["release"], first))
        raise GpuError(
            f"The container runtime is {found}, and needs to be {needed} to read what the plugin writes for CDI. "
            "Upgrade it, or unset gpu_cdi and any deviceListStrategy: pods then get their cards without CDI."
        )


def _first_with_cdi_0_7(runtime: RuntimeFacts) -> list[int]:
    return FIRST_CRIO_WITH_CDI_0_7 if runtime["name"] == CriO.name else FIRST_CONTAINERD_WITH_CDI_0_7
