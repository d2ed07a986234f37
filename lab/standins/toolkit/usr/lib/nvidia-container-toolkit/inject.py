"""Give a container the simulated cards that its environment or its mounts name, and the driver's programs.

As in the real toolkit's default mode from 1.18, only the character devices that the node already has are handed over.
"""

import ctypes
import json
import os
import sys
import tomllib
from pathlib import Path
from typing import Any

SIM = Path("/var/lib/gpu-sim")
CONFIG = Path("/etc/nvidia-container-runtime/config.toml")
MOUNTS = "/var/run/nvidia-container-devices"
VERSION = tuple(map(int, Path(__file__).with_name("version").read_text().split(".")))
FIRST_WITH_MIG_MONITOR = (1, 20, 1)
NVML = "/usr/local/lib/libnvidia-ml.so.1"
CONTROL_DEVICES = ("/dev/nvidiactl", "/dev/nvidia-modeset", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools")
CAPABILITY = "/dev/nvidia-caps/nvidia-cap"
MIG_MONITOR = f"{CAPABILITY}2"


def granted_devices(wanted: str) -> list[str]:
    files = {}
    for gpu in SIM.glob("gpu[0-9]*"):
        number, uuid = int(gpu.name[3:]), (gpu / "uuid").read_text().strip()
        files[f"GPU-{uuid}"] = files[str(number)] = card = [f"/dev/nvidia{number}"]
        for start in (int(line.split()[1]) for line in (gpu / "instances").read_text().strip().splitlines()):
            minor = 3 + 2 * (9 * number + start + 1)
            # A MIG device's UUID is its card's, but for the last digit.
            files[f"MIG-{uuid[:35]}{start}"] = [*card, *(f"{CAPABILITY}{cap}" for cap in (minor, minor + 1))]
    names = list(files) if wanted == "all" else wanted.split(",")
    if unknown := [name for name in names if name not in files]:
        sys.exit(f"failed to get device handle from UUID: {unknown[0]}: Not Found")
    return sorted({path for name in names for path in files[name]})


def variable(specification: dict[str, Any], name: str) -> str:
    return str(dict(entry.split("=", 1) for entry in specification["process"].get("env", ())).get(name, ""))


def has_sys_admin(specification: dict[str, Any]) -> bool:
    return "CAP_SYS_ADMIN" in specification["process"].get("capabilities", {}).get("bounding", ())


def requested(specification: dict[str, Any]) -> str:
    config = tomllib.loads(CONFIG.read_text())
    mounted = [Path(mount["destination"]) for mount in specification["mounts"] if mount["source"] == "/dev/null"]
    names = [path.name for path in mounted if str(path.parent) == MOUNTS]
    if names and config.get("accept-nvidia-visible-devices-as-volume-mounts"):
        return ",".join(names)
    if has_sys_admin(specification) or config.get("accept-nvidia-visible-devices-envvar-when-unprivileged", True):
        return variable(specification, "NVIDIA_VISIBLE_DEVICES")
    return ""


def gets_mig_monitor(specification: dict[str, Any]) -> bool:
    is_asked_for = VERSION >= FIRST_WITH_MIG_MONITOR and variable(specification, "NVIDIA_MIG_MONITOR_DEVICES") == "all"
    if is_asked_for and not has_sys_admin(specification):
        sys.exit("cannot set NVIDIA_MIG_MONITOR_DEVICES in a non-privileged container")
    return is_asked_for


def add_device(specification: dict[str, Any], path: str) -> None:
    linux, number = specification["linux"], Path(path).stat().st_rdev
    if not any(device["path"] == path for device in linux.setdefault("devices", [])):
        identity = {"type": "c", "major": os.major(number), "minor": os.minor(number)}
        linux["devices"].append({"path": path, "fileMode": 0o666, **identity})
        linux.setdefault("resources", {}).setdefault("devices", []).append({"allow": True, "access": "rwm", **identity})


def inject(path: Path) -> None:
    specification = json.loads(path.read_text())
    wanted = requested(specification)
    if wanted in ("", "void", "none", MOUNTS):
        return
    if not (SIM / "driver_version").exists():
        sys.exit("failed to initialize NVML: Driver Not Loaded")
    ctypes.CDLL(NVML).make_device_files()  # as starting NVML does
    devices = [*granted_devices(wanted), *CONTROL_DEVICES]
    if gets_mig_monitor(specification):
        devices.append(MIG_MONITOR)
    for device in devices:
        if Path(device).is_char_device():
            add_device(specification, device)
    mounts = {name: name for name in (str(SIM), "/usr/bin/nvidia-smi") if Path(name).exists()}
    mounts["/usr/lib/x86_64-linux-gnu/libnvidia-ml.so.1"] = NVML
    for target, source in mounts.items():
        specification["mounts"].append(
            {"destination": target, "source": source, "type": "bind", "options": ["bind", "ro"]}
        )
    # A real module's files are in every container's /proc. runc takes no mount there, but a hook may make one.
    inside = path.parent / specification["root"]["path"] / "proc/driver"
    hook = {"path": "/usr/bin/mount", "args": ["mount", "--no-mtab", "--bind", "/proc/driver", str(inside)]}
    specification.setdefault("hooks", {}).setdefault("createContainer", []).append(hook)
    path.write_text(json.dumps(specification))


if __name__ == "__main__":
    inject(Path(sys.argv[1]))
