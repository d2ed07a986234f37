"""Restore the stored MIG layouts at boot. This file and those that it imports are copied to the node."""

from __future__ import annotations

import json
from pathlib import Path

from ._base.errors import GpuError
from ._mig.apply import Card, apply_layouts
from ._smi.command import Smi

LAYOUT_FILE = "/etc/gpufleet/mig.json"
FORMAT = 1


def restore(text: str, smi: Smi) -> list[str]:
    """Return the failures. Each card is tried on its own, so a lost one does not cost the others their layouts."""
    stored = json.loads(text)
    if stored["format"] != FORMAT:
        return [f"{LAYOUT_FILE} has format {stored['format']}, and this program reads format {FORMAT}."]
    failures = []
    for bus_id, layout in stored["layouts"].items():
        try:
            if apply_layouts({Card(smi, bus_id): layout}, may_destroy=False).reboot_needed:
                failures.append(f"GPU {bus_id} needs another reboot to change its MIG mode.")
        except GpuError as error:
            failures.append(str(error))
    return failures


if __name__ == "__main__":
    raise SystemExit("\n".join(restore(Path(LAYOUT_FILE).read_text(), Smi(120))) or None)
