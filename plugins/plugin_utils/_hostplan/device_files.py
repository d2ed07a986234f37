"""The boot unit that makes the driver's device files before the first pod starts.

Loading a module makes no device file, and from 1.18 the toolkit gives a container only those that exist. Without
/dev/nvidia-uvm a node offers its GPUs, and CUDA fails in every pod.
"""

from __future__ import annotations

from .boot_units import unit_paths, unit_text

UNIT, UNIT_LINK = unit_paths("gpufleet-devices")
UNIT_TEXT = unit_text(
    "Make the GPUs' device files",
    # nvidia-ctk could load the modules itself, but it gives up on a driver that has no nvidia-modeset.
    "ExecStart=modprobe nvidia-uvm",
    "ExecStart=nvidia-ctk system create-device-nodes --control-devices",
    # This makes each card's own file. A sick card must not hold kubelet back for long.
    "ExecStart=-timeout 60 nvidia-smi -L",
)
