"""The ways in which the plugin tells the runtime which GPUs a container gets."""

import json
from pathlib import Path

from .machine import UVM
from .protobuf import field
from .resources import Device

MOUNTS = "/var/run/nvidia-container-devices"
CDI_KIND = "k8s.device-plugin.nvidia.com/gpu"
CDI_FILE = Path("/var/run/cdi/k8s.device-plugin.nvidia.com-gpu.json")


def grant(ids: list[str], strategy: str) -> bytes:
    """One container's part of the answer to Allocate."""
    if strategy == "volume-mounts":
        return _visible(MOUNTS) + b"".join(
            field(2, field(1, f"{MOUNTS}/{name}") + field(2, "/dev/null")) for name in ids
        )
    if strategy == "cdi-cri":
        return _visible("void") + b"".join(field(5, field(1, f"{CDI_KIND}={name}")) for name in ids)
    return _visible(",".join(ids))


def write_specification(devices: list[Device]) -> None:
    cards = {device.id.split("::")[0]: f"/dev/nvidia{device.card['folder'].name[3:]}" for device in devices}
    CDI_FILE.write_text(json.dumps(specification(CDI_KIND, cards, UVM.exists())))


def specification(kind: str, device_files: dict[str, str], has_uvm: bool) -> dict[str, object]:
    """For CDI. `device_files` are by the name of each device."""
    driver = _mounts("/var/lib/gpu-sim", "/usr/bin/nvidia-smi")
    driver += _mounts("/usr/local/lib/libnvidia-ml.so.1", at="/usr/lib/x86_64-linux-gnu/libnvidia-ml.so.1")
    if has_uvm:
        driver += _mounts(str(UVM))
    entries = [{"name": name, "containerEdits": {"mounts": _mounts(path)}} for name, path in device_files.items()]
    return {"cdiVersion": "0.5.0", "kind": kind, "devices": entries, "containerEdits": {"mounts": driver}}


def _visible(value: str) -> bytes:
    return field(1, field(1, "NVIDIA_VISIBLE_DEVICES") + field(2, value))


def _mounts(*paths: str, at: str = "") -> list[dict[str, object]]:
    return [{"hostPath": path, "containerPath": at or path, "options": ["bind", "ro"]} for path in paths]
