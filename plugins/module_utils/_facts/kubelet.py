"""Whether kubelet runs. Distributions name its service differently, and some build it into another program."""

from __future__ import annotations

import re
import time
from pathlib import Path

from .._base.record import KubeletFacts
from .._base.system_facts import read_text

# A process's stat begins with its id, its name in brackets, and its state. Z has ended.
LIVE_KUBELET = re.compile(r"\d+ \((kubelet|kubelite|hyperkube|k3s[^)]*)\) [^Z]")


def read_kubelet(proc: Path = Path("/proc")) -> KubeletFacts:
    checked_at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    # Under any name, kubelet listens for device plugins on this socket.
    is_listening = "/device-plugins/kubelet.sock" in read_text(proc / "net/unix")
    is_running = is_listening or any(LIVE_KUBELET.match(read_text(stat)) for stat in proc.glob("[0-9]*/stat"))
    return {"is_running": is_running, "checked_at": checked_at}
