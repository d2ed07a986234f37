"""The health of each card, from its own counters and the kernel's log."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ....module_utils._base.record import Gpu, Health, NodeRecord, Xid
from ..._nvidia.xids import NEEDS_RESTART, describe_switch_errors, describe_xids, is_fatal, switch_errors_of, xids_of
from ..finding import Finding
from ..registry.health import RESET

SLOWDOWN_CAUSES = {
    "hw_thermal_slowdown": "heat",
    "sw_thermal_slowdown": "heat",
    "hw_power_brake_slowdown": "the power supply's brake",
    "hw_slowdown": "heat or its power supply",
}
WORKING_STATES = ("P0", "P1", "P2")
SUPERCHIP = re.compile(r"\bG[HB]\d+\b")  # joined to its CPU by NVLink-C2C
ON_BOARD = re.compile(r"SXM|HBM3|\b[HB][23]00\b(?! NVL)")
BOARD_IDS = ("2324", "2329", "232c", "2330", "2335", "2901", "2941", "3182", "31c2", "31c3")  # from H800 to GB300
# For a card whose record has no counters. The kernel's log may still speak of it.
UNREAD: Health = {
    "uncorrectable_ecc": {"volatile": 0, "aggregate": 0},
    "memory_failures": [],
    "pending_repairs": [],
    "pending_modes": [],
    "recovery_action": None,
    "slowdowns": [],
    "performance_state": None,
    "link_width": {"current": None, "max": None},
}


def health_findings(record: NodeRecord) -> list[Finding]:
    """Warnings first, so that an error does not hide them. Only the first error is shown, so it names the others."""
    warnings, errors = _by_severity(record)
    if len(errors) > 1:
        errors[0] = errors[0]._replace(message="; ".join(error.message for error in errors))
    return warnings + errors


def switch_findings(record: NodeRecord) -> Iterator[Finding]:
    """The cards behind a switch fail with it, so its error comes before theirs."""
    if survived := switch_errors_of(record, fatal=False):
        yield Finding("fabric.switch-error", describe_switch_errors(survived), None, [], _codes(survived))
    if fatal := switch_errors_of(record, fatal=True):
        _warnings, errors = _by_severity(record)
        message = "; ".join([describe_switch_errors(fatal), *(error.message for error in errors)])
        yield Finding("fabric.switch-failed", message, None, [], _codes(fatal))


def _by_severity(record: NodeRecord) -> tuple[list[Finding], list[Finding]]:
    """The card that failed first leads the errors, since others may only have waited for it."""
    slots = {card["bus_id"]: card.get("slot_width") for card in record.get("pci", ())}
    logged = list(dict.fromkeys(xid["bus_id"] for xid in xids_of(record)))
    warnings, errors = [], {}
    for position, gpu in enumerate(record["gpus"]):
        bus_id, health = gpu.get("bus_id") or "", gpu.get("health") or UNREAD
        # One memory error shows as a count, a pending remap and several Xids: the gravest speaks for all.
        gravest = next(_damage(health, xids_of(record, bus_id) if bus_id else []), None)
        for finding in (*filter(None, [gravest]), *_conditions(health), *_narrow_link(gpu, health, slots.get(bus_id))):
            named = finding._replace(message=f"{card_name(gpu, position)} {finding.message}")
            if named.severity == "error":
                errors[logged.index(bus_id) if bus_id in logged else len(logged), position] = named
            else:
                warnings.append(named)
    return warnings, [errors[place] for place in sorted(errors)]


def _codes(xids: list[Xid]) -> list[int]:
    return [xid["code"] for xid in xids]


def card_name(gpu: Gpu, position: int = 0) -> str:
    name = f"GPU {gpu.get('index', position)}"
    return f"{name} ({bus_id})" if (bus_id := gpu.get("bus_id")) else name


def _damage(health: Health, xids: list[Xid]) -> Iterator[Finding]:
    logged = f"; the kernel logged {describe_xids(xids)}" if xids else ""
    ecc, action = health.get("uncorrectable_ecc", {}), health.get("recovery_action")
    if failures := health.get("memory_failures"):
        message = f"has failing memory: {', '.join(failures)}{logged}"
        yield Finding("health.memory-failed", message, "Drain the node, and have the card replaced.", [], failures)
    if count := ecc.get("volatile"):
        message = f"has had uncorrectable ECC errors since its last reset: {count}{logged}"
        yield Finding("health.ecc", message, RESET, 0, count)
    if repairs := health.get("pending_repairs"):
        message = f"needs a reset to finish {' and '.join(repairs)}{logged}"
        yield Finding("health.reset-pending", message, RESET, [], repairs)
    if action not in (None, "None"):
        message = f"needs recovery, for which the driver asks: {action}{logged}"
        yield Finding("health.reset-pending", message, RESET, "None", action)
    if xids:
        message, codes = f"logged {describe_xids(xids)}", _codes(xids)
        # The log outlives a reset, so a driver that can say that no recovery is needed is believed.
        if NEEDS_RESTART in codes or (is_fatal(xids[0]) and action != "None"):
            yield Finding("health.xid", message, RESET, [], codes)
        if any(xid.get("is_fatal") for xid in xids):
            yield Finding("health.nvlink-xid", f"{message}, though the driver asks for no recovery", None, [], codes)
        advice = "Watch the card. If the plugin took it out, delete the node's plugin pod to bring it back."
        yield Finding("health.xid-survived", message, advice, [], codes, "warning")
    if count := ecc.get("aggregate"):
        message = f"has had uncorrectable ECC errors before its last reset: {count}"
        yield Finding("health.ecc-history", message, "Have it replaced if the count grows.", 0, count, "warning")


def _conditions(health: Health) -> Iterator[Finding]:
    if slowdowns := health.get("slowdowns"):
        message = f"is throttled by {SLOWDOWN_CAUSES[slowdowns[0]]}"
        yield Finding("health.throttled", message, "Check fans, airflow and power supplies.", [], slowdowns, "warning")
    if modes := health.get("pending_modes"):
        message = f"will change its {' and '.join(modes)} mode at the next reset"
        advice = "Drain and reboot the node, or set the mode back."
        yield Finding("health.mode-pending", message, advice, [], modes, "warning")


def _narrow_link(gpu: Gpu, health: Health, slot_width: int | None) -> Iterator[Finding]:
    widths = health.get("link_width", {})
    lanes, most = widths.get("current"), widths.get("max")
    if not (lanes and most) or _is_link_made_up(gpu, lanes):
        return
    # Healthy cards show half their lanes in cloud machines, and while they rest.
    may_halve = is_in_vm(gpu) or health["performance_state"] not in WORKING_STATES
    expected = min(most, slot_width or most)
    if lanes < min(expected, most // 2 if may_halve else most):
        message = f"has a PCIe link of {lanes} {'lane' if lanes == 1 else 'lanes'}, not {expected}"
        yield Finding("health.narrow-link", message, _link_advice(gpu), expected, lanes)


def _is_link_made_up(gpu: Gpu, lanes: int) -> bool:
    """The driver gives a width even where the GPU's data does not cross a PCIe link that this machine can see."""
    shares_system_memory = "memory_mib" in gpu and gpu["memory_mib"] is None
    if shares_system_memory or gpu.get("virtualization") == "VGPU":
        return True
    return _is_superchip(gpu) and (lanes == 1 or is_in_vm(gpu))


def _link_advice(gpu: Gpu) -> str | None:
    if is_in_vm(gpu):
        return "Check the card's link on the virtual machine's host, or ask the provider for another machine."
    if _is_superchip(gpu) or is_on_board(gpu):
        return "This GPU sits in no slot. Drain the node and power it off and on; if that fails, call the vendor."
    return None


def is_on_board(gpu: Gpu) -> bool:
    return gpu.get("pci_device") in BOARD_IDS or ON_BOARD.search(gpu.get("name") or "") is not None


def _is_superchip(gpu: Gpu) -> bool:
    return gpu.get("c2c", False) or SUPERCHIP.search(gpu.get("name") or "") is not None


def is_in_vm(gpu: Gpu) -> bool:
    return gpu.get("virtualization") in ("Pass-Through", "VGPU")
