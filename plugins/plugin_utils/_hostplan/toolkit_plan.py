"""What a node's container toolkit and runtime need."""

from __future__ import annotations

import json
import os
from collections.abc import Collection

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import Handlers, NodeRecord
from ...module_utils._base.system_facts import digest
from ...module_utils._packages.installed import TOOLKIT
from ...module_utils._packages.ownership import holds_record_of
from ...module_utils._packages.repositories import Repository, all_paths
from ...module_utils._packages.versions import upstream_version
from ...module_utils._runtime.programs import release_in
from ...module_utils._runtime.toolkit_facts import ACCEPTS_MOUNTS, ACCEPTS_VARIABLE, CONFIG, LOW_LEVEL, MODE
from .._intent.intent import ToolkitIntent
from . import device_files
from .debian_driver import SMI, SMI_LINK, hides_smi
from .handover import DEFAULT_TOOLKIT, Handover
from .package_plan import package_job
from .runtime_config import plan_handler
from .work import ToolkitWork, no_work

FIRST_TO_DECLARE_DEVICES = [1, 18, 0]
KEY = "nvidia_container_toolkit_key_url"
REPOSITORIES = {
    "apt": Repository("toolkit", "nvidia_container_toolkit_repository", "", KEY),
    "dnf": Repository("toolkit", "nvidia_container_toolkit_rpm_repository", "", KEY, signs_metadata=True),
}


def is_own(facts: NodeRecord) -> bool:
    return any(path in facts["files"] for path in (*all_paths("toolkit"), holds_record_of("toolkit")))


def reload_harms_jobs(facts: NodeRecord) -> bool:
    """A reload of systemd takes the GPUs from the containers that got them through the toolkit's old hook."""
    toolkit = facts["toolkit"]
    is_old = toolkit["version"] is not None and release_in(toolkit["version"]) < FIRST_TO_DECLARE_DEVICES
    return is_old or toolkit["settings"].get(MODE, "").strip("\"'") == "legacy"


def plan_toolkit(facts: NodeRecord, intent: ToolkitIntent) -> ToolkitWork:
    """The toolkit itself. `plan_handover` adds what makes it serve pods."""
    work: ToolkitWork = no_work()
    _plan_packages(work, facts, intent.version)
    _plan_device_files(work, facts)
    return work


def plan_handover(work: ToolkitWork, facts: NodeRecord, handover: Handover, debian_packages: Collection[str]) -> None:
    runtime = facts["runtime"]
    if runtime["live"] is None or runtime["configured"] is None:
        raise GpuError(f"{runtime['message']}. The toolkit needs the container runtime that kubelet uses, running.")
    _plan_settings(work, facts, runtime["live"], handover)
    plan_handler(work, runtime, runtime["live"], handover)
    if handover.method == "cdi" and hides_smi(debian_packages) and SMI_LINK not in facts["files"]:
        work["steps"]["smi-link"] = f"link {SMI_LINK} to Debian's, so that pods get it"
        work["details"].setdefault("links", {})[SMI_LINK] = os.path.relpath(SMI, os.path.dirname(SMI_LINK))


def _plan_packages(work: ToolkitWork, facts: NodeRecord, version: str | None) -> None:
    """Without a version asked for, a toolkit that is whole is kept at the version it has."""
    found = [facts["packages"][name] for name in TOOLKIT if name in facts["packages"]]
    versions = {upstream_version(package["version"]) for package in found}
    is_whole = len(found) == len(TOOLKIT) and len(versions) == 1 and all(package["configured"] for package in found)
    is_unpackaged = facts["toolkit"]["runtime"] and not found
    if version is None and is_unpackaged:
        return
    # uninstall.yml takes the repository and the holds away, and by default leaves the packages.
    is_held = all(package["held"] for package in found)
    is_left_over = facts["own_packages"]["toolkit"] and not is_own(facts) and not is_held
    if not is_whole or (version and versions != {version}) or is_left_over:
        if not (manager := facts["system"]["package_manager"]):
            raise GpuError("The toolkit is installed only with apt or dnf. Install it yourself, and unset its version.")
        wanted = version or next((upstream_version(package["version"]) for package in found), DEFAULT_TOOLKIT)
        work["steps"]["install"] = f"install toolkit {wanted}"
        # The packages' scripts reload systemd. A change that was cut short may have left some of them old.
        is_old = any(release_in(old) < FIRST_TO_DECLARE_DEVICES for old in versions)
        work["needs_idle_gpus"] = is_old or reload_harms_jobs(facts)
        work["details"]["packages"] = package_job(facts, TOOLKIT, wanted, [REPOSITORIES[manager]])
    if "install" in work["steps"] or (is_own(facts) and not is_held):
        work["steps"]["hold"] = "hold the toolkit's packages"


def _plan_device_files(work: ToolkitWork, facts: NodeRecord) -> None:
    is_written = all(facts["files"].get(path) == digest(text) for path, text in device_files.FILES.items())
    if not is_written or device_files.UNIT_LINK not in facts["files"]:
        work["steps"]["device-files"] = "make the GPUs' device files at every boot"
        work["files"] = dict(device_files.FILES)
        work["details"]["links"] = {device_files.UNIT_LINK: device_files.UNIT}
        can_link = (
            "install" in work["steps"] or release_in(facts["toolkit"]["version"] or "") >= device_files.FIRST_TO_LINK
        )
        if can_link and "nvidia_uvm" in facts["driver"]["loaded_modules"]:  # too late for the rule
            work["details"]["link_command"] = device_files.LINK_COMMAND.split()


def _plan_settings(work: ToolkitWork, facts: NodeRecord, live: Handlers, handover: Handover) -> None:
    found, wanted = facts["toolkit"]["settings"], {}
    if handover.isolation is not None:
        asked = {ACCEPTS_VARIABLE: not handover.isolation, ACCEPTS_MOUNTS: handover.method == "volume-mounts"}
        if wanted := {key: json.dumps(value) for key, value in asked.items() if found[key] != json.dumps(value)}:
            verb = "keep pods from seeing" if handover.isolation else "let pods see"
            work["steps"]["isolation"] = f"{verb} GPUs that they did not ask for"
            # A container that restarts gets its GPUs in the way that its pod first did.
            work["needs_idle_gpus"] |= bool(facts["toolkit"]["runtime"])
    # CRI-O's packages keep their runc or crun off the path.
    low_level = live.get("runtime_path")
    if low_level and "nvidia" not in low_level and json.dumps(low_level) not in found.get(LOW_LEVEL, ""):
        wanted[LOW_LEVEL] = json.dumps([low_level, "runc", "crun"])
        work["steps"]["low-level"] = f"have the toolkit start containers with {low_level}"
    work["details"].update({"config": CONFIG, "settings": wanted})
