"""Give a container the simulated cards that its environment or its mounts name, and the driver's programs.

As in the real toolkit's default mode from 1.18, only the device files that the node already has are handed over.
"""

import ctypes
import json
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
MIG_MONITOR = "/dev/nvidia-caps/nvidia-cap2"


def granted_devices(wanted: str) -> list[str]:
    # A MIG device's UUID is its card's, but for the last digit.
    cards = {(gpu / "uuid").read_text()[:35]: f"/dev/nvidia{gpu.name[3:]}" for gpu in SIM.glob("gpu[0-9]*")}
    return list(cards.values() if wanted == "all" else {cards[name[4:39]] for name in wanted.split(",")})


def variable(specification: dict[str, Any], name: str) -> str:
    return str(dict(entry.split("=", 1) for entry in specification["process"].get("env", ())).get(name, ""))


def has_sys_admin(specification: dict[str, Any]) -> bool:
    return "CAP_SYS_ADMIN" in specification["process"].get("capabilities", {}).get("bounding", ())


def requested(specification: dict[str, Any]) -> str:
    config = tomllib.loads(CONFIG.read_text())
    mounted = [Path(mount["destination"]) for mount in specification["mounts"]]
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
    # containerd gives a privileged container every device of the node. The lab's are plain files, which it passes over.
    is_privileged = has_sys_admin(specification) and not specification["linux"].get("maskedPaths")
    return is_asked_for or is_privileged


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
    mounts = {name: name for name in (str(SIM), "/usr/bin/nvidia-smi", *devices) if Path(name).exists()}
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
