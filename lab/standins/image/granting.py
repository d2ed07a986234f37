"""The ways in which the plugin tells the runtime which GPUs a container gets."""

import json
import uuid
from collections.abc import Iterable
from pathlib import Path

from . import Refused, machine
from .config import Config
from .protobuf import field

MOUNTS = "/var/run/nvidia-container-devices"
CDI_KIND = "k8s.device-plugin.nvidia.com/gpu"
CDI_FILE = Path("/var/run/cdi/k8s.device-plugin.nvidia.com-gpu.json")
DRIVER_ROOT = Path("/driver-root")
NVML = "/usr/local/lib/libnvidia-ml.so.1"
SMI_PATHS = ("/usr/local/sbin/nvidia-smi", "/usr/local/bin/nvidia-smi", "/usr/bin/nvidia-smi")
CONTROL_DEVICES = ("/dev/nvidiactl", "/dev/nvidia-modeset", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools")


def grant(ids: list[str], settings: Config, gpus: list[machine.Record]) -> bytes:
    """One container's part of the answer to Allocate. Under CDI alone, it leaves NVIDIA_VISIBLE_DEVICES as it is."""
    strategies, names, answer = settings.list_strategies, [f"{CDI_KIND}={name}" for name in ids], b""
    if "cdi-annotations" in strategies:
        answer += field(4, field(1, f"cdi.k8s.io/nvidia-device-plugin_{uuid.uuid4()}") + field(2, ",".join(names)))
    if "cdi-cri" in strategies:
        answer += b"".join(field(5, field(1, name)) for name in names)
    if "volume-mounts" in strategies:
        answer += _visible(MOUNTS)
        answer += b"".join(field(2, field(1, f"{MOUNTS}/{name}") + field(2, "/dev/null")) for name in ids)
    elif "envvar" in strategies:
        answer += _visible(",".join(ids))
    if settings.passes_devices and not all(strategy.startswith("cdi-") for strategy in strategies):
        files = machine.device_files(gpus)
        paths = [*_present(CONTROL_DEVICES, Path("/")), *sorted({path for name in ids for path in files[name]})]
        answer += b"".join(field(3, field(1, path) + field(2, path) + field(3, "rw")) for path in paths)
    return answer


def write_specification(gpus: list[machine.Record]) -> None:
    is_tesla = any(DRIVER_ROOT.glob("usr/lib/*/nvidia/tesla*/libcuda.so.*"))  # upstream looks only in `current`
    if is_tesla or not (DRIVER_ROOT / NVML[1:]).exists():
        raise Refused("unable to create cdi spec file: failed to locate libcuda.so: pattern libcuda.so.*.* not found")
    CDI_FILE.write_text(json.dumps(specification(CDI_KIND, machine.device_files(gpus))))


def specification(kind: str, device_files: dict[str, list[str]]) -> dict[str, object]:
    """For CDI. `device_files` are by the name of each device. As upstream, it lists only those that the node has."""
    driver = {
        "env": ["NVIDIA_VISIBLE_DEVICES=void"],
        "deviceNodes": _nodes(CONTROL_DEVICES),
        "mounts": [
            # As upstream, it cannot follow an absolute link of the host's.
            *_mounts("/var/lib/gpu-sim", *(path for path in SMI_PATHS if (DRIVER_ROOT / path[1:]).exists())),
            *_mounts(NVML, at="/usr/lib/x86_64-linux-gnu/libnvidia-ml.so.1"),
        ],
    }
    entries = [{"name": name, "containerEdits": {"deviceNodes": _nodes(paths)}} for name, paths in device_files.items()]
    return {"cdiVersion": "0.5.0", "kind": kind, "devices": entries, "containerEdits": driver}


def _visible(value: str) -> bytes:
    return field(1, field(1, "NVIDIA_VISIBLE_DEVICES") + field(2, value))


def _present(paths: Iterable[str], root: Path) -> list[str]:
    return [path for path in paths if (root / path[1:]).is_char_device()]


def _nodes(paths: Iterable[str]) -> list[dict[str, str]]:
    return [{"path": path} for path in _present(paths, DRIVER_ROOT)]


def _mounts(*paths: str, at: str = "") -> list[dict[str, object]]:
    return [{"hostPath": path, "containerPath": at or path, "options": ["bind", "ro"]} for path in paths]
