"""config-manager: link the config that the node's label names into place, and signal its reader."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from . import Refused, kube


def main(_arguments: list[str]) -> None:
    # Like v0.20.0, answer before reading the node: every start passes through the default.
    _select("")
    while os.environ["ONESHOT"] != "true":
        if node := kube.call("GET", f"/api/v1/nodes/{os.environ['NODE_NAME']}"):
            _select(node["metadata"]["labels"].get(os.environ["NODE_LABEL"], ""))
        time.sleep(2)


def _select(label: str) -> None:
    name = label or os.environ.get("DEFAULT_CONFIG") or "default"
    source, link = Path(os.environ["CONFIG_FILE_SRCDIR"], name), Path(os.environ["CONFIG_FILE_DST"])
    if not label and not os.environ.get("DEFAULT_CONFIG") and os.environ.get("FALLBACK_STRATEGIES") == "empty":
        source = Path(os.devnull)
    if not source.exists():
        raise Refused(f"specified config {name} does not exist")
    if link.is_symlink() and link.readlink() == source:
        return
    fresh = link.with_suffix(".new")
    fresh.symlink_to(source)
    fresh.replace(link)
    print(f"Successfully updated to config: {name}")
    if os.environ["SEND_SIGNAL"] == "true":
        _hang_up(os.environ["PROCESS_TO_SIGNAL"])


def _hang_up(command: str) -> None:
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cmdline").read_text().split("\0")[0] == command:
                os.kill(int(process.name), signal.SIGHUP)
                return
    raise Refused("no process found")
