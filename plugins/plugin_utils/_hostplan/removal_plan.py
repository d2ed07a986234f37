"""What uninstall.yml takes off a node: only what the collection put there."""

from __future__ import annotations

from typing import Any

from ...module_utils._base.record import NodeRecord
from ...module_utils._base.stored import RECORDS
from ...module_utils._mig.solver import DISABLED
from ...module_utils._mig_boot import LAYOUT_FILE
from ...module_utils._packages.holds import record_of
from ...module_utils._packages.installed import packages_of
from ...module_utils._packages.repositories import all_paths
from ...module_utils._runtime.apply import RECORD as RUNTIME_RECORD
from ...module_utils._runtime.facts import has_handler
from ...module_utils._runtime.toolkit_facts import is_isolating
from . import device_files, driver_plan, gpu_settings, mig_plan, toolkit_plan
from .package_plan import COMPONENTS_FILE

OWN_FILES = (
    *(mig_plan.UNIT_LINK, mig_plan.UNIT, LAYOUT_FILE),
    *(device_files.UNIT_LINK, device_files.UNIT),
    *(gpu_settings.UNIT_LINK, gpu_settings.UNIT),
    *(*all_paths("toolkit", "driver", "dkms"), COMPONENTS_FILE),
    *driver_plan.FILES,
)
OWN_FOLDERS = ("/usr/local/lib/gpufleet", "/etc/gpufleet", RECORDS)
RECORD_FILES = (RUNTIME_RECORD, record_of("driver"), record_of("toolkit"))


def plan_removal(facts: NodeRecord, remove_packages: bool) -> dict[str, Any]:
    files, runtime = facts["files"], facts["runtime"]
    partitioned = [gpu for gpu in facts["gpus"] if gpu["mig_enabled"]]
    own_partitioned = [gpu for gpu in partitioned if gpu["bus_id"] in facts["mig_at_boot"]]
    driver = packages_of("driver", facts["packages"]) if driver_plan.BLACKLIST in files else []
    toolkit = packages_of("toolkit", facts["packages"]) if toolkit_plan.is_own(facts) else []
    work: dict[str, Any] = {
        "layouts": {gpu["bus_id"]: DISABLED for gpu in own_partitioned},
        "holds": [part for part in ("driver", "toolkit") if record_of(part) in files],
        "packages": driver + toolkit if remove_packages else [],
        "modules": facts["driver"]["loaded_modules"] if remove_packages and driver else [],
        "files": [path for path in OWN_FILES if path in files],
    }
    steps = {
        "mig": work["layouts"] and "turn MIG off",
        "runtime": RUNTIME_RECORD in files and f"take the nvidia handler out of {runtime['name']}, and restart it",
        "holds": work["holds"] and "release the package holds",
        "modules": work["modules"] and "unload the driver",
        "packages": work["packages"] and f"remove {len(work['packages'])} packages",
        "files": work["files"] and f"remove {', '.join(work['files'])}",
    }
    work["steps"] = {key: text for key, text in steps.items() if text}
    work["files"] += OWN_FOLDERS
    work["disrupts"] = [work["steps"][key] for key in ("mig", "modules") if key in work["steps"]]
    remains = {
        f"{len(facts['packages'])} NVIDIA packages": facts["packages"],
        f"the loaded driver {facts['driver']['loaded_version']}": facts["driver"]["loaded_version"],
        f"MIG on {len(partitioned)} GPUs": partitioned,
        f"the handler {runtime['handler']} in {runtime['name']}": has_handler(runtime["live"], runtime["handler"]),
        "the toolkit's isolation, in its own config": is_isolating(facts["toolkit"]),
    }
    return {**work, "remains": [text for text, is_there in remains.items() if is_there]}
