"""What a node's cards need to get their MIG layouts, and the node record that results."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import Gpu, NodeRecord, usable_cards
from ...module_utils._base.system_facts import digest
from ...module_utils._mig.boot_check import ENTRY, WORKING_FOLDER
from ...module_utils._mig.change import MigState, change_for
from ...module_utils._mig.intent import MigRule
from ...module_utils._mig.listings import Instance
from ...module_utils._mig.solver import DISABLED, Layout, Profile, counts, describe
from ...module_utils._mig_boot import FORMAT, LAYOUT_FILE
from .._nvidia.mig_catalogue import changes_mode_by_reset, find_model, lacks_mig, likely_profiles
from .boot_units import unit_paths, unit_text
from .work import MigWork, no_work, want_files

PROGRAM_FOLDER = f"{WORKING_FOLDER}/mig"
PROGRAM_MODULES = (
    "_base/errors",
    "_base/holders",
    "_base/record",
    "_mig/apply",
    "_mig/change",
    "_mig/listings",
    "_mig/solver",
    "_mig_boot",
    "_smi/command",
    "_smi/xml_report",
)
# The first release kept the whole program in one folder.
RETIRED_MODULES = ("_errors", "_holders", "_mig_apply", "_mig_change", "_mig_solver", "_smi", "_smi_mig", "_smi_xml")
PROGRAM_FILES = tuple(f"{PROGRAM_FOLDER}/{name}.py" for name in PROGRAM_MODULES)
RETIRED_FILES = tuple(f"{PROGRAM_FOLDER}/{name}.py" for name in RETIRED_MODULES)
UNIT, UNIT_LINK = unit_paths("gpufleet-mig")
CDI_UNITS = tuple(f"{folder}/systemd/system/nvidia-cdi-refresh.service" for folder in ("/etc", "/lib"))
PATHS = (LAYOUT_FILE, UNIT, UNIT_LINK, *CDI_UNITS, *PROGRAM_FILES, *RETIRED_FILES)


def boot_program() -> dict[str, str]:
    """The text of each module that restores the layout at boot."""
    folder = Path(__file__).parents[2] / "module_utils"
    return {name: (folder / f"{name}.py").read_text() for name in PROGRAM_MODULES}


def known_gpus(facts: NodeRecord) -> list[Gpu]:
    """The driver's GPUs or, before there is a driver, as much as the bus tells."""
    if facts["driver"]["state"] == "working":
        return [gpu.copy() for gpu in facts["gpus"]]
    return [
        {
            "index": index,
            "name": None,
            "bus_id": card["bus_id"],
            "pci_device": card["pci_device"],
            "pci_class": card["pci_class"],
            "mig_capable": not lacks_mig(card["pci_device"]),
            "mig_enabled": False,
            "mig_pending": False,
            "mig_devices": [],
        }
        for index, card in enumerate(usable_cards(facts))
    ]


def plan_mig(
    facts: NodeRecord, rules: Sequence[MigRule], program: Mapping[str, str], driver_restarts: bool
) -> tuple[MigWork, list[Gpu] | None]:
    """Return the work, and the GPUs as they will be: None if a card must first be asked what it can do."""
    work: MigWork = no_work()
    gpus = known_gpus(facts)
    layouts = _layouts(gpus, rules)
    is_foreseen, changing = True, {}
    for gpu in gpus:
        if (layout := layouts.get(gpu["bus_id"])) is None:
            continue
        state = _state(gpu, layout)
        try:
            change = change_for(state, layout)
        except GpuError as error:
            raise GpuError(f"gpu_mig, on {_title(gpu)}: {error}") from error
        if change.destroy:
            work["disrupts"].append(f"destroy the MIG instances of GPU {gpu['index']}")
        if change.switch_mode and _may_resist_reset(facts, gpu, layout):
            work["disrupts"].append(f"reboot, if GPU {gpu['index']} cannot be reset to change its MIG mode")
        if change.is_needed or (driver_restarts and layout != DISABLED):
            changing[gpu["index"]] = layout if isinstance(layout, str) else describe(layout)
            is_foreseen &= _foresee(gpu, state, layout)
    if changing:
        work["steps"]["layout"] = "set MIG: " + ", ".join(
            f"GPU {index} to {layout}" for index, layout in changing.items()
        )
        work["needs_idle_gpus"] = facts["driver"]["state"] == "working"
    if layouts:
        _plan_boot(work, facts, layouts, program)
    elif driver_restarts and (facts["mig_at_boot"] or any(gpu["mig_devices"] for gpu in gpus)):
        raise GpuError(
            "Reloading the driver would lose this node's MIG instances. Set gpu_mig, so that they come back."
        )
    work["details"]["layouts"] = layouts
    work["details"]["has_cdi_unit"] = any(path in facts["files"] for path in CDI_UNITS)
    return work, gpus if is_foreseen else None


def destroys_instances(facts: NodeRecord, rules: Sequence[MigRule]) -> bool:
    gpus = known_gpus(facts)
    layouts = _layouts(gpus, rules)
    named = [(gpu, layouts[gpu["bus_id"]]) for gpu in gpus if gpu["bus_id"] in layouts]
    return any(change_for(_state(gpu, layout), layout).destroy for gpu, layout in named)


def _may_resist_reset(facts: NodeRecord, gpu: Gpu, layout: Layout) -> bool:
    """Ampere changes mode by a reset, which a virtual machine may not be allowed."""
    if facts["driver"]["state"] != "working":
        # Ampere keeps its mode, so a card that has had a layout has MIG on.
        is_new_to_mig = facts["mig_at_boot"].get(gpu["bus_id"], DISABLED) == DISABLED
        return facts["is_virtual_machine"] and changes_mode_by_reset(gpu["pci_device"]) and is_new_to_mig
    wants_mig = layout != DISABLED
    is_stuck = gpu["mig_pending"] == wants_mig and gpu["mig_enabled"] != wants_mig
    return bool(is_stuck or (gpu.get("virtualization") == "Pass-Through" and gpu["compute_capability"] == "8.0"))


def _title(gpu: Gpu) -> str:
    model = find_model(gpu["name"], gpu["pci_device"])
    return f"GPU {gpu['index']} ({gpu['name'] or (model and model.title) or 'PCI device ' + gpu['pci_device']})"


def _layouts(gpus: list[Gpu], rules: Sequence[MigRule]) -> dict[str, Layout]:
    for rule in rules:
        if not rule.pci_devices and max(rule.indexes or [0]) >= len(gpus):
            raise GpuError(f"gpu_mig names GPU {max(rule.indexes or [0])}, and the node has GPUs 0 to {len(gpus) - 1}.")
    layouts = {}
    for gpu in gpus:
        asked = [rule.layout for rule in rules if rule.covers(gpu["index"], gpu["pci_device"])]
        if any(layout != asked[0] for layout in asked):
            raise GpuError(f"gpu_mig gives {_title(gpu)} two layouts. Name each GPU in one entry.")
        if asked and gpu["mig_capable"]:
            layouts[gpu["bus_id"]] = asked[0]
        elif asked and asked[0] != DISABLED:
            raise GpuError(
                f"gpu_mig asks for MIG on {_title(gpu)}, which has none. Use all-disabled, or name other GPUs."
            )
    if rules and not any(rule.covers(gpu["index"], gpu["pci_device"]) for rule in rules for gpu in gpus):
        raise GpuError(
            f"No device-filter in gpu_mig matches this node's cards (0x{gpus[0]['pci_device'].upper()}10DE)."
        )
    return layouts


def _state(gpu: Gpu, layout: Layout) -> MigState:
    listed = [Profile(**profile) for profile in gpu.get("mig_profiles", ())]
    profiles = listed or likely_profiles(gpu["name"], gpu["pci_device"], layout)
    instances = [Instance(**instance) for instance in gpu.get("mig_instances", ())]
    return MigState(gpu["mig_enabled"], gpu["mig_pending"], instances, profiles)


def _foresee(gpu: Gpu, state: MigState, layout: Layout) -> bool:
    wanted = counts(layout, state.profiles) if state.profiles else Counter()
    gpu["mig_enabled"] = layout != DISABLED
    gpu["mig_devices"] = [{"profile": name} for name in wanted.elements()]
    return bool(state.profiles) or layout == DISABLED


def _plan_boot(work: MigWork, facts: NodeRecord, layouts: Mapping[str, Layout], program: Mapping[str, str]) -> None:
    if all(layout == DISABLED for layout in layouts.values()):
        if work_left := [path for path in (UNIT_LINK, UNIT, LAYOUT_FILE) if path in facts["files"]]:
            work["steps"]["forget"] = "stop restoring MIG at boot"
            work["details"]["remove"] = [*work_left, PROGRAM_FOLDER]
        return
    files = {f"{PROGRAM_FOLDER}/{name}.py": text for name, text in program.items()}
    files[LAYOUT_FILE] = json.dumps({"format": FORMAT, "layouts": layouts}, indent=2, sort_keys=True) + "\n"
    files[UNIT] = _unit(facts["system"]["python"])
    want_files(work, facts, files, "store the MIG layout for boot")
    if retired := [path for path in RETIRED_FILES if path in facts["files"]]:
        work["steps"].setdefault("files", "remove an earlier release's boot program")
        work["details"]["remove"] = retired
    if not _restores_at_boot(facts):
        work["steps"]["enable"] = "restore MIG at every boot"
        work["details"]["links"] = {UNIT_LINK: UNIT}


def _unit(python: str) -> str:
    return unit_text("Restore the MIG layout", f"WorkingDirectory={WORKING_FOLDER}", f"ExecStart={python} -Bm {ENTRY}")


def _restores_at_boot(facts: NodeRecord) -> bool:
    """Validation fails a node where this is false. An older program, or another Python, is no fault if it starts."""
    python = facts["mig_boot_python"]
    return python is not None and UNIT_LINK in facts["files"] and facts["files"].get(UNIT) == digest(_unit(python))
