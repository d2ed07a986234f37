"""Whether the program that restores MIG at boot could start."""

from __future__ import annotations

import re
import subprocess

from .._base.system_facts import read_text

UNIT = "/etc/systemd/system/gpufleet-mig.service"
WORKING_FOLDER = "/usr/local/lib/gpufleet"
ENTRY = "mig._mig_boot"


def working_interpreter(unit: str = UNIT, folder: str = WORKING_FOLDER) -> str | None:
    """The Python that the unit names, if it can load the program. An earlier release's program counts too."""
    named = re.search(rf"(?m)^ExecStart=(\S+) -Bm {re.escape(ENTRY)}$", read_text(unit))
    if not named:
        return None
    try:
        subprocess.run(
            [named[1], "-EBc", f"from {ENTRY} import restore"], cwd=folder, capture_output=True, check=True, timeout=60
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return named[1]
