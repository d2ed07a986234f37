"""The driver's device files, and their links in /dev/char, which must be there before the first pod starts.

Loading a module makes no device file, and from 1.18 the toolkit gives a container only those that exist. Without
/dev/nvidia-uvm a node offers its GPUs, and CUDA fails in every pod.

udev makes no link for them either. runc before 1.1.7, as in Debian 12, tells systemd only of devices that have one, and
`systemctl daemon-reload` then takes the others from running containers.
"""

from __future__ import annotations

from ...module_utils._base.stored import HEADER
from .boot_units import unit_paths, unit_text

UNIT, UNIT_LINK = unit_paths("gpufleet-devices")
LINK_COMMAND = "nvidia-ctk system create-dev-char-symlinks --create-all"
FIRST_TO_LINK = [1, 13, 0]
UNIT_TEXT = unit_text(
    "Make the GPUs' device files",
    # nvidia-ctk could load the modules itself, but it gives up on a driver that has no nvidia-modeset.
    "ExecStart=modprobe nvidia-uvm",
    "ExecStart=nvidia-ctk system create-device-nodes --control-devices",
    # This makes each card's own file. A sick card must not hold kubelet back for long.
    "ExecStart=-timeout 60 nvidia-smi -L",
    f"ExecStart=-{LINK_COMMAND}",
)
# nvidia-uvm may get another number each time that it is loaded.
RULE = "/etc/udev/rules.d/71-gpufleet-dev-char.rules"
RULE_TEXT = f'{HEADER}ACTION=="add", SUBSYSTEM=="module", KERNEL=="nvidia_uvm", RUN+="/usr/bin/{LINK_COMMAND}"\n'
FILES = {UNIT: UNIT_TEXT, RULE: RULE_TEXT}
