"""Faults of the kernel module, the driver's libraries and its device files. The most telling cause comes first."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ....module_utils._base.record import DriverFacts, NodeRecord, PciCard, usable_cards
from ....module_utils._packages.versions import upstream_version, version_order
from ..._hostplan.driver_plan import RIVAL_DRIVERS
from ..._hostplan.unloaded_driver import obstacle_to_loading
from ..._nvidia.driver_choice import needs
from ..._nvidia.xids import describe_switch_errors, describe_xids, switch_errors_of, xids_of
from ..advice import READ_KERNEL_LOG, RUN_SITE
from ..finding import Finding
from ..registry.driver import FIX_LICENCE, SET_COHERENT_MEMORY, TURN_PERSISTENCE_ON

ID_AND_NEXT_BY_STATE = {
    "absent": ("driver.absent", RUN_SITE),
    "not-loaded": ("driver.not-loaded", "Run site.yml. If it still does not load, read `dkms status` and `dmesg`."),
    "mismatch": ("driver.mismatch", "Run site.yml with gpu_allow_disruption=true, or reboot the node."),
    "hung": ("driver.hung", READ_KERNEL_LOG),
    "broken": ("driver.broken", READ_KERNEL_LOG),
}
FIRST_TOOLKIT_WITHOUT_HOOK = [1, 18]  # earlier ones make the device files as each container starts
COHERENT_MEMORY = "NVreg_CoherentGPUMemoryMode"
# These fail before the driver looks for a card, so they tell nothing of cards or device files.
EARLY_STATES = ("absent", "mismatch", "hung")


def driver_findings(record: NodeRecord) -> Iterator[Finding]:
    driver = record.get("driver")
    state = driver.get("state", "working") if driver else "working"
    cards = usable_cards(record) if "pci" in record else []
    in_driver = {gpu.get("bus_id") for gpu in record["gpus"]}
    unserved = [card for card in cards if card.get("bus_id") not in in_driver]
    yield from _rival(unserved)
    if state not in EARLY_STATES:
        yield from _wrong_modules(record, unserved)
    if driver and state not in EARLY_STATES:
        yield from _device_files(driver, unserved, cards)
    if state != "working":
        yield _not_working(record, state)
    if "pci" in record and len(record["gpus"]) != len(cards):
        message = f"{len(cards)} GPUs on the bus, {len(record['gpus'])} in the driver"
        if unserved:
            message += f", which lacks {_listed(unserved)}"
        message += _from_kernel_log(record)
        yield Finding("driver.missing-gpus", message, READ_KERNEL_LOG, len(cards), len(record["gpus"]))
    if any(gpu.get("persistence_mode") is False for gpu in record["gpus"]):
        yield Finding("driver.persistence-off", "persistence mode is off", TURN_PERSISTENCE_ON, "on", "off", "warning")
    yield from _uvm_made_late(record)
    yield from _unlicensed(record)
    yield from _coherent_memory(record)


def _uvm_made_late(record: NodeRecord) -> Iterator[Finding]:
    """Where CUDA still fails, that has a finding of its own."""
    cuda = record.get("cuda")
    if not cuda or cuda["state"] != "working" or not record.get("driver", {}).get("uvm_was_missing"):
        return
    toolkit = record["toolkit"].get("version") if "toolkit" in record else None
    if toolkit and version_order(upstream_version(toolkit)) < FIRST_TOOLKIT_WITHOUT_HOOK:
        return
    message = "/dev/nvidia-uvm was missing until this check made it, so CUDA fails in the pods that started before"
    advice = "Restart the node's GPU pods. Run site.yml, which has the file made at every boot."
    yield Finding("devices.no-uvm", message, advice, "present", "missing")


def _unlicensed(record: NodeRecord) -> Iterator[Finding]:
    for gpu in record["gpus"]:
        status = gpu.get("license_status") or ""
        # A guest runs at full speed for its first minutes, and a card that is passed through needs no licence.
        if gpu.get("virtualization") == "VGPU" and status.startswith("Unlicensed"):
            message = f"the vGPU at {gpu['bus_id']} has no licence, and NVIDIA's driver slows it down"
            yield Finding("driver.unlicensed", message, FIX_LICENCE, "Licensed", status)


def _coherent_memory(record: NodeRecord) -> Iterator[Finding]:
    """Drivers before 580 lack the option, 580 cannot combine it with MIG, and from 615 it is the default."""
    if "platform" not in record or "fabric" not in record or record["fabric"]["kind"] != "imex":
        return
    is_unset = record["platform"].get("module_options", {}).get(COHERENT_MEMORY) == ""
    branch = int((record.get("driver_version") or "0").partition(".")[0])
    if is_unset and branch < 615 and not any(gpu.get("mig_enabled") for gpu in record["gpus"]):
        message = "the GPUs' memory counts as the node's own, so Kubernetes sees more memory than pods can use"
        yield Finding("driver.coherent-memory", message, SET_COHERENT_MEMORY, "driver", "unset", "warning")


def _listed(cards: list[PciCard]) -> str:
    return ", ".join(card["bus_id"] for card in cards)


def _rival(unserved: list[PciCard]) -> Iterator[Finding]:
    if taken := [card for card in unserved if card["driver"] in RIVAL_DRIVERS]:
        rival = taken[0]["driver"]
        advice = f"Run site.yml with gpu_allow_disruption=true. Or blacklist {rival}, rebuild the initramfs and reboot."
        yield Finding("driver.nouveau", f"{rival} holds the GPU at {_listed(taken)}", advice, "nvidia", rival)


def _wrong_modules(record: NodeRecord, unserved: list[PciCard]) -> Iterator[Finding]:
    # Open modules that can serve no card do not stay loaded, and then only the log tells of them.
    log = record.get("kernel_log")
    was_refused = log and log.get("open_modules_refused")
    loaded = record.get("driver", {}).get("modules") or ("open" if was_refused else None)
    needed = "proprietary" if loaded == "open" else "open"
    if loaded and (cards := [card for card in unserved if needs(card["pci_device"]).modules == needed]):
        message = f"the {loaded} kernel modules cannot drive the GPU at {_listed(cards)}"
        advice = f"Set nvidia_driver_modules: {needed} and run site.yml, or replace them yourself and reboot."
        yield Finding("driver.wrong-modules", message, advice, needed, loaded)


def _device_files(driver: DriverFacts, unserved: list[PciCard], cards: list[PciCard]) -> Iterator[Finding]:
    """nvidia-smi has just run, and it makes the files that it can."""
    if not (unserved and driver.get("loaded_version") and "device_files" in driver):
        return
    bound = sum(card["driver"] == "nvidia" for card in cards)
    numbered = sum(bool(re.fullmatch(r"nvidia\d+", name)) for name in driver["device_files"])
    has_control = "nvidiactl" in driver["device_files"]
    if numbered < bound or not has_control:
        lack = f"only {numbered} of {bound} GPUs have a /dev/nvidiaN" if has_control else "/dev/nvidiactl is missing"
        advice = "Run `nvidia-smi` as root, which makes them unless the module has NVreg_ModifyDeviceFiles=0."
        expected = f"nvidiactl, and {bound} numbered files"
        yield Finding("devices.missing", f"the module is loaded, but {lack}", advice, expected, driver["device_files"])


def _not_working(record: NodeRecord, state: str) -> Finding:
    driver, (name, advice) = record["driver"], ID_AND_NEXT_BY_STATE.get(state, ID_AND_NEXT_BY_STATE["broken"])
    message = f"the driver does not work: {driver['message'].rstrip('.')}"
    loaded, installed = driver.get("loaded_version"), driver.get("library_version")
    if state == "mismatch" and loaded and installed and loaded != installed:
        message += f"; the loaded module is {loaded} and the libraries are {installed}"
        return Finding(name, message, advice, installed, loaded)
    if obstacle := obstacle_to_loading(record):
        message += f"; {obstacle.cause}"
        is_from_elsewhere = record["platform"]["driver_owner"]
        advice = obstacle.cure if is_from_elsewhere else f"{RUN_SITE} For a driver from elsewhere: {obstacle.cure}"
    if advice == READ_KERNEL_LOG:
        message += _from_kernel_log(record)
    return Finding(name, message, advice, "working", state)


def _from_kernel_log(record: NodeRecord) -> str:
    log = record.get("kernel_log")
    failures = log.get("start_failures", []) if log else []
    events = [f"{describe_xids([xid])} at {xid['bus_id']}" for xid in xids_of(record)]
    events += [f"a failure to start {bus_id} (RmInitAdapter)" for bus_id in failures]
    of_cards = f"; the kernel logged {', '.join(events[:3])}" if events else ""
    of_switches = describe_switch_errors(switch_errors_of(record, fatal=True))
    return f"{of_cards}; {of_switches}" if of_switches else of_cards
