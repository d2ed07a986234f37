"""Let a container reach the simulated driver's state, as any container reaches a real kernel. It adds no device."""

import json
import sys
from pathlib import Path

SIM = "/var/lib/gpu-sim"

path = Path(sys.argv[1])
specification = json.loads(path.read_text())
if not any(mount["destination"] == SIM for mount in specification["mounts"]):
    specification["mounts"].append({"destination": SIM, "source": SIM, "type": "bind", "options": ["bind", "ro"]})
    inside = path.parent / specification["root"]["path"] / "proc/driver"
    hook = {"path": "/usr/bin/mount", "args": ["mount", "--no-mtab", "--bind", "/proc/driver", str(inside)]}
    specification.setdefault("hooks", {}).setdefault("createContainer", []).append(hook)
    path.write_text(json.dumps(specification))
