"""Resetting cards, and giving them back what a reset loses."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from .._base.errors import GpuError
from .._base.holders import find_holders, without_modesetting
from .._base.record import Gpu
from .._facts.kernel_log import note_reset
from .._smi.command import Smi, SmiTimeout, run_within
from .._smi.xml_report import parse_report

DAEMON = "nvidia-persistenced"
# In their order at boot. Each is there only if the inventory or the toolkit called for it.
RESTORING_UNITS = ("gpufleet-settings", "gpufleet-mig", "nvidia-cdi-refresh")
UNIT_FOLDERS = ("/etc/systemd/system", "/usr/lib/systemd/system")
UNIT_SECONDS = 600


def reset_cards(bus_ids: Sequence[str], smi: Smi) -> dict[str, str]:
    """Return what nvidia-smi said of those that it did not reset."""
    gpus = [gpu for gpu in parse_report(smi.ask("-q", "-x").text)["gpus"] if gpu["bus_id"] in bus_ids]
    # A reboot would come next, and end that process unasked.
    if holders := find_holders([gpu["minor"] for gpu in gpus if gpu["minor"] is not None]):
        raise GpuError(f"The card is in use by {', '.join(holders)}. Stop that, then run again.")
    refused = dict.fromkeys(set(bus_ids) - {gpu["bus_id"] for gpu in gpus}, "the driver no longer lists it")
    # Also one that is only enabled: a run that was killed here has left it stopped.
    has_daemon = _systemctl("is-active", DAEMON) or _systemctl("is-enabled", DAEMON)
    if has_daemon:
        _systemctl("stop", DAEMON)
    try:
        for gpu in gpus:
            if said := _reset(gpu, smi, restores_persistence=not has_daemon):
                refused[gpu["bus_id"]] = said
            else:
                note_reset(gpu["bus_id"], smi.seconds)
    finally:
        if has_daemon:
            _systemctl("start", DAEMON)
        for unit in RESTORING_UNITS:
            if any(Path(folder, f"{unit}.service").exists() for folder in UNIT_FOLDERS):
                _systemctl("restart", unit)  # validation follows, and judges the result
    return refused


def _reset(gpu: Gpu, smi: Smi, restores_persistence: bool) -> str | None:
    card = ("-i", gpu["uuid"])
    try:
        smi.ask(*card, "--persistence-mode=0")
        with without_modesetting():
            answer = smi.ask(*card, "--gpu-reset")
        if restores_persistence and gpu["persistence_mode"]:
            smi.ask(*card, "--persistence-mode=1")
    except SmiTimeout as error:
        return str(error)
    return (" ".join(answer.text.split())[:300] or f"exit status {answer.status}") if answer.status else None


def _systemctl(verb: str, unit: str) -> bool:
    answer = run_within(UNIT_SECONDS, ["systemctl", verb, unit])
    return answer is not None and answer.status == 0
