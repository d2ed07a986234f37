"""The one-shot systemd units that put a node's GPUs right before any job can start."""

from __future__ import annotations

from ...module_utils._base.stored import HEADER
from ...module_utils._runtime.runtimes import KUBELET_UNITS


def unit_paths(name: str) -> tuple[str, str]:
    """The unit, and the link that enables it: `systemctl enable` reloads systemd, which can take GPUs from pods."""
    return f"/etc/systemd/system/{name}.service", f"/etc/systemd/system/multi-user.target.wants/{name}.service"


def unit_text(description: str, *service_lines: str) -> str:
    before = " ".join(f"{name}.service" for name in (*KUBELET_UNITS, "containerd", "nvidia-cdi-refresh"))
    lines = (
        *("[Unit]", f"Description={description}"),
        "After=systemd-modules-load.service nvidia-persistenced.service nvidia-fabricmanager.service",
        *(f"Before={before}", ""),
        *("[Service]", "Type=oneshot", "RemainAfterExit=yes", "TimeoutStartSec=480", *service_lines, ""),
        *("[Install]", "WantedBy=multi-user.target", ""),
    )
    return HEADER + "\n".join(lines)
