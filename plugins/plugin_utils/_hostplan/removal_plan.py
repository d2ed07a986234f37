"""What uninstall.yml takes off a node: only what the collection put there."""

from __future__ import annotations

from typing import Literal, TypedDict

from ...module_utils._base.record import NodeRecord
from ...module_utils._base.stored import DKMS_SIGNING, RECORDS
from ...module_utils._mig.solver import DISABLED
from ...module_utils._mig_boot import LAYOUT_FILE
from ...module_utils._packages.apt import COMPONENTS_FILE
from ...module_utils._packages.enrolment import SITE_KEY
from ...module_utils._packages.ownership import REMOVABLE_PARTS, holds_record_of, packages_record_of
from ...module_utils._packages.repositories import all_paths
from ...module_utils._runtime.apply import RECORD as RUNTIME_RECORD
from ...module_utils._runtime.facts import has_handler
from ...module_utils._runtime.toolkit_facts import accepts_variable
from . import device_files, driver_files, gpu_settings, mig_plan, rdma_plan
from .debian_driver import SMI_LINK, has_own_smi_link

OWN_FILES = (
    *(mig_plan.UNIT_LINK, mig_plan.UNIT, LAYOUT_FILE),
    *(device_files.UNIT_LINK, *device_files.FILES),
    *(gpu_settings.UNIT_LINK, gpu_settings.UNIT),
    *(*all_paths("toolkit", "driver", "dkms"), COMPONENTS_FILE),
    *driver_files.FILES,
    *rdma_plan.PATHS,
)
OWN_FOLDERS = ("/usr/local/lib/gpufleet", "/etc/gpufleet", RECORDS)
RECORD_FILES = (RUNTIME_RECORD, DKMS_SIGNING, *map(holds_record_of, REMOVABLE_PARTS))

RemovalStep = Literal["mig", "runtime", "holds", "modules", "packages", "files"]


class Removal(TypedDict):
    steps: dict[RemovalStep, str]
    layouts: dict[str, str]
    holds: list[str]  # the parts that have some
    files: list[str]
    disrupts: list[str]
    remains: list[str]


def plan_removal(facts: NodeRecord, remove_packages: bool) -> Removal:
    files, own = facts["files"], facts["own_packages"]
    partitioned = [
        gpu["bus_id"] for gpu in facts["gpus"] if gpu["mig_enabled"] and gpu["bus_id"] in facts["mig_at_boot"]
    ]
    holds = [part for part in REMOVABLE_PARTS if holds_record_of(part) in files]
    own_files = [path for path in OWN_FILES if path in files] + ([SMI_LINK] if has_own_smi_link(facts) else [])
    if remove_packages and DKMS_SIGNING in files:  # a driver that stays needs the key for every new kernel
        own_files += [DKMS_SIGNING, *SITE_KEY]
    steps: dict[RemovalStep, str] = {}
    disrupts = []
    if partitioned:
        steps["mig"] = "turn MIG off"
        disrupts.append(steps["mig"])
    if RUNTIME_RECORD in files:
        steps["runtime"] = f"take the nvidia handler out of {facts['runtime']['name']}, and restart it"
    if holds:
        steps["holds"] = "release the package holds"
    if remove_packages and own["driver"] and facts["driver"]["loaded_modules"]:
        steps["modules"] = "unload the driver"
        disrupts.append(steps["modules"])
    if remove_packages and any(own.values()):
        steps["packages"] = f"remove {sum(map(len, own.values()))} packages"
        if "opensm" in own.get("rdma", ()):
            disrupts.append("remove the subnet manager OpenSM, which the whole fabric may need")
    if own_files:
        steps["files"] = f"remove {', '.join(own_files)}"
    return {
        "steps": steps,
        "layouts": dict.fromkeys(partitioned, DISABLED),
        "holds": holds,
        "files": [*own_files, *OWN_FOLDERS],
        "disrupts": disrupts,
        "remains": _remains(facts),
    }


def _remains(facts: NodeRecord) -> list[str]:
    runtime, remains = facts["runtime"], []
    if facts["packages"]:
        remains.append(f"{len(facts['packages'])} NVIDIA packages")
    for part, names in facts["own_packages"].items():
        if names:
            remains.append(
                f"the list of those that the collection installed for the {part}, {packages_record_of(part)}"
            )
    if facts["driver"]["loaded_version"]:
        remains.append(f"the loaded driver {facts['driver']['loaded_version']}")
    if DKMS_SIGNING in facts["files"]:
        remains.append(f"the key that signs its modules, {SITE_KEY.key}")
    if partitioned := sum(gpu["mig_enabled"] for gpu in facts["gpus"]):
        remains.append(f"MIG on {partitioned} GPUs")
    if has_handler(runtime["live"], runtime["handler"]):
        remains.append(f"the handler {runtime['handler']} in {runtime['name']}")
    if not accepts_variable(facts["toolkit"]):
        remains.append("the toolkit's isolation, in its own config")
    return remains
