"""The node record in the text of `nvidia-smi -q -x`, of any schema from v7 on."""

from __future__ import annotations

import re
from xml.etree import ElementTree

from .._base.errors import GpuError
from .._base.record import FabricHealth, Gpu, Health, MigDevice, NodeRecord, PowerLimits, Process

MAX_CHARACTERS = 16_000_000  # eight B200s take 360,000
ENGINES = {"copy": "copy_engine", "decoder": "decoder", "encoder": "encoder", "jpeg": "jpg", "ofa": "ofa"}
# The other reasons for a lower clock, such as idleness and the power cap, are normal.
SLOWDOWNS = ("hw_thermal_slowdown", "sw_thermal_slowdown", "hw_power_brake_slowdown", "hw_slowdown")
PENDING_REPAIRS = {
    "remapped_rows/remapped_row_pending": "a row remap",
    "retired_pages/pending_retirement": "a page retirement",
    "retired_pages/pending_blacklist": "a page retirement",
    "ecc_errors/channel_repair_pending": "a channel repair",
    "ecc_errors/tpc_repair_pending": "a TPC repair",
}
MEMORY_FAILURES = {
    "remapped_rows/remapped_row_failure": "a row remap failed",
    "ecc_errors/aggregate/sram_threshold_exceeded": "its SRAM errors passed NVIDIA's threshold",
    "ecc_errors/unrepairable_memory": "it has memory that cannot be repaired",
}
MODES = {"ECC": "ecc_mode/{}_ecc", "MIG": "mig_mode/{}_mig"}


def parse_report(text: str) -> NodeRecord:
    """Elements change within one schema number, so each value is looked for and none is assumed."""
    root = _document(text)
    return {
        "gpus": [_gpu(index, element) for index, element in enumerate(root.findall("gpu"))],
        "driver_version": _version(root, "kmd_version") or _version(root, "driver_version"),
        "cuda_version": _version(root, "cuda_umd_version") or _version(root, "cuda_version"),
    }


def sysfs_bus_id(bus_id: str) -> str:
    domain, __, rest = bus_id.lower().partition(":")
    return f"{domain.lstrip('0').rjust(4, '0')}:{rest}"


def _document(text: str) -> ElementTree.Element:
    if len(text) > MAX_CHARACTERS:
        raise GpuError(f"The report is longer than the limit of {MAX_CHARACTERS} characters.")
    # Taking only this element drops the DTD, and any warning printed around the document.
    start, end = text.find("<nvidia_smi_log"), text.rfind("</nvidia_smi_log>")
    if start < 0 or end < 0:
        raise GpuError(
            f"This is not the whole output of `nvidia-smi -q -x`, in UTF-8. It starts: {text.strip()[:120]!r}"
        )
    # A process's name is never read, and may hold what XML cannot.
    head, *parts = text[start:end].split("<process_name>")
    body = head + "".join(part.partition("</process_name>")[2] for part in parts)
    try:
        return ElementTree.fromstring(f"{body}</nvidia_smi_log>".encode(errors="replace"))
    except ElementTree.ParseError as error:
        raise GpuError(f"The output of `nvidia-smi -q -x` is not well-formed XML: {error}") from error


def _text(element: ElementTree.Element, path: str) -> str | None:
    text = (element.findtext(path) or "").strip()
    return None if text in ("", "N/A") else text


def _number(element: ElementTree.Element, path: str) -> int | None:
    match = re.match(r"[0-9]{1,12}", _text(element, path) or "")
    return int(match[0]) if match else None


def _version(element: ElementTree.Element, path: str) -> str | None:
    match = re.match(r"[0-9]+(\.[0-9]+)+", _text(element, path) or "")
    return match[0] if match else None


def _switch(element: ElementTree.Element, path: str) -> bool | None:
    return {"Enabled": True, "Disabled": False}.get(_text(element, path) or "")


def _gpu(index: int, gpu: ElementTree.Element) -> Gpu:
    bus_id = _text(gpu, "pci/pci_bus_id") or gpu.get("id")
    pci_id = re.fullmatch(r"([0-9a-f]{4})10de", (_text(gpu, "pci/pci_device_id") or "").lower())
    mig_mode = _switch(gpu, "mig_mode/current_mig")
    # A live card always has its ids. Only a report that was cut down by hand lacks one.
    record: Gpu = {
        "index": index,
        "name": _text(gpu, "product_name"),
        "uuid": _text(gpu, "uuid"),  # type: ignore[typeddict-item]
        "bus_id": sysfs_bus_id(bus_id) if bus_id else None,  # type: ignore[typeddict-item]
        "pci_device": pci_id[1] if pci_id else None,  # type: ignore[typeddict-item]
        "minor": _number(gpu, "minor_number"),
        "compute_capability": None,
        "pci_class": None,
        "persistence_mode": _switch(gpu, "persistence_mode"),
        "compute_mode": _text(gpu, "compute_mode"),
        "power": _power(gpu),
        "vbios": _text(gpu, "vbios_version"),
        "pci_subsystem": _text(gpu, "pci/pci_sub_system_id"),
        "serial": _text(gpu, "serial"),
        "nvlinks": None,
        "c2c": bool(_switch(gpu, "c2c_mode")),
        "fabric": {
            "state": _text(gpu, "fabric/state"),
            "status": _text(gpu, "fabric/status"),
            "health": _fabric_health(gpu),
        },
        "virtualization": _text(gpu, "gpu_virtualization_mode/virtualization_mode"),
        "license_status": _text(gpu, "vgpu_software_licensed_product/license_status"),
        "mig_capable": mig_mode is not None,
        "mig_enabled": bool(mig_mode),
        "mig_pending": bool(_switch(gpu, "mig_mode/pending_mig")),
        "mig_devices": [_mig_device(device) for device in gpu.findall("mig_devices/mig_device")],
        "health": _health(gpu),
        "utilization": _number(gpu, "utilization/gpu_util"),
        "processes": _compute_processes(gpu),
    }
    # Null means that the card reports no size; absent means that the report does not say.
    if gpu.find("fb_memory_usage/total") is not None:
        record["memory_mib"] = _number(gpu, "fb_memory_usage/total")
    cluster = _text(gpu, "fabric/clusterUuid") or ""
    if _text(gpu, "fabric/state") == "Completed" and cluster.strip("0-"):
        record["fabric_cluster_uuid"] = cluster
        record["fabric_clique_id"] = _number(gpu, "fabric/cliqueId")
    return record


def _fabric_health(gpu: ElementTree.Element) -> FabricHealth | None:
    """Older drivers give the details and no summary."""
    summary, bandwidth = _text(gpu, "fabric/health/summary"), _text(gpu, "fabric/health/bandwidth")
    if summary == "Unhealthy" or _text(gpu, "fabric/health/route_unhealthy") == "True":
        return "unhealthy"
    if summary == "Limited Capacity" or bandwidth == "Degraded":
        return "degraded"
    return "healthy" if summary == "Healthy" or bandwidth == "Full" else None


def _power(gpu: ElementTree.Element) -> PowerLimits:
    """Limits, in watts."""
    old, new = "power_readings", "gpu_power_readings"
    limits = {
        name: _number(gpu, f"{new}/{name}_power_limit") or _number(gpu, f"{old}/{name}_power_limit")
        for name in ("default", "min", "max")
    }
    asked = _number(gpu, f"{new}/requested_power_limit") or _number(gpu, f"{new}/current_power_limit")
    return {
        "limit": asked or _number(gpu, f"{old}/power_limit"),
        "default": limits["default"],
        "min": limits["min"],
        "max": limits["max"],
    }


def _health(gpu: ElementTree.Element) -> Health:
    def affirmed(meanings: dict[str, str]) -> list[str]:
        return sorted({meaning for path, meaning in meanings.items() if _text(gpu, path) == "Yes"})

    reasons = [reason for kind in ("event", "throttle") for reason in gpu.findall(f"clocks_{kind}_reasons/*")]
    active = {reason.tag.partition("_reason_")[2] for reason in reasons if reason.text == "Active"}
    return {
        "uncorrectable_ecc": {
            "volatile": _uncorrectable(gpu, "volatile"),
            "aggregate": _uncorrectable(gpu, "aggregate"),
        },
        "memory_failures": affirmed(MEMORY_FAILURES),
        "pending_repairs": affirmed(PENDING_REPAIRS),
        "pending_modes": [
            name
            for name, path in MODES.items()
            if {_switch(gpu, path.format(when)) for when in ("current", "pending")} == {True, False}
        ],
        "recovery_action": _recovery_action(gpu),
        "slowdowns": [reason for reason in SLOWDOWNS if reason in active],
        "performance_state": _text(gpu, "performance_state"),
        "link_width": {
            "current": _number(gpu, "pci/pci_gpu_link_info/link_widths/current_link_width"),
            "max": _number(gpu, "pci/pci_gpu_link_info/link_widths/max_link_width"),
        },
    }


def _uncorrectable(gpu: ElementTree.Element, span: str) -> int:
    """Up to Pascal there is a total; later cards count each kind of memory."""
    counters = [counter for counter in gpu.findall(f"ecc_errors/{span}/*") if "uncorrectable" in counter.tag]
    counters = counters or gpu.findall(f"ecc_errors/{span}/double_bit/total")
    return sum(_number(counter, ".") or 0 for counter in counters)


def _recovery_action(gpu: ElementTree.Element) -> str | None:
    """What the driver asks for. Only from 570 can it say "None"; any value may also be an error phrase."""
    action = _text(gpu, "gpu_recovery_action") or ""
    if re.fullmatch(r"None|(GPU |Node )?(Reset|Reboot|Drain)[\w ]*", action):
        return action
    flags = [flag.text for flag in gpu.findall("gpu_reset_status/*")]
    return "Reset" if "Yes" in flags or "GPU requires reset" in gpu.itertext() else None


def _compute_processes(gpu: ElementTree.Element) -> list[Process]:
    """Without `process_name`, which can hold a whole command line, and so a secret."""
    return [
        {"pid": _number(process, "pid"), "memory_mib": _number(process, "used_memory")}
        for process in gpu.findall("processes/process_info")
        if _text(process, "type") != "G"
    ]


def _mig_device(device: ElementTree.Element) -> MigDevice:
    shared = "device_attributes/shared"
    return {
        "profile": None,
        "gi": _number(device, "gpu_instance_id"),
        "ci": _number(device, "compute_instance_id"),
        "memory_mib": _number(device, "fb_memory_usage/total"),
        "multiprocessors": _number(device, f"{shared}/multiprocessor_count"),
        "engines": {name: _number(device, f"{shared}/{element}_count") for name, element in ENGINES.items()},
    }
