"""What the plugin cannot find of a driver from Debian's own packages.

To write its CDI specification, the plugin looks at the host's files from inside its container. Debian's links, through
/etc/alternatives, are absolute, and lead nowhere from there.
"""

from __future__ import annotations

import re
from collections.abc import Collection

from ...module_utils._base.record import NodeRecord
from .work import DriverWork

SMI = "/usr/lib/nvidia/current/nvidia-smi"
SMI_LINK = "/usr/local/sbin/nvidia-smi"


def packages_after(facts: NodeRecord, driver: DriverWork) -> Collection[str]:
    if facts["system"]["distribution"] != "debian":
        return ()
    job = driver["details"].get("packages")
    return job["versioned"] if job else facts["packages"]


def hides_libraries(packages: Collection[str]) -> bool:
    """The plugin knows the folder of Debian's main driver, and not those of the tesla packages."""
    return any(re.fullmatch(r"libnvidia-tesla(-\d+)?-cuda1", name) for name in packages)


def hides_smi(packages: Collection[str]) -> bool:
    return "nvidia-smi" in packages


def has_own_smi_link(facts: NodeRecord) -> bool:
    return SMI_LINK in facts["files"] and facts["files"][SMI_LINK] == facts["files"].get(SMI)
