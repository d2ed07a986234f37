"""Whether the node is a virtual machine, which its cards tell only once they have a driver."""

from __future__ import annotations

import shutil

from .._smi.command import run_within

PROGRAM = "systemd-detect-virt"
# It names the innermost layer, and has more names for hypervisors than for these.
NO_HYPERVISOR = (
    *("none", "openvz", "lxc", "lxc-libvirt", "systemd-nspawn", "docker"),
    *("podman", "rkt", "wsl", "proot", "pouch", "container-other"),
)


def is_virtual_machine() -> bool:
    answer = run_within(10, [PROGRAM]) if shutil.which(PROGRAM) else None
    return answer is not None and answer.status == 0 and answer.text not in NO_HYPERVISOR
