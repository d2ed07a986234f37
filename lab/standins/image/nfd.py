"""Node Feature Discovery: workers report PCI vendors, and the master copies NodeFeatures to labels."""

import os
import re
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

from . import kube

OWNED_LABELS = "nfd.node.kubernetes.io/feature-labels"
VALID_VALUE = re.compile(r"([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?")


class Health(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response_only(200)
        self.end_headers()


def collector(_arguments: list[str]) -> None:
    HTTPServer(("", 8080), Health).serve_forever()


def worker(arguments: list[str]) -> None:
    Thread(target=collector, args=[arguments], daemon=True).start()
    while True:
        vendors = {path.read_text()[2:6] for path in Path("/host-sys/bus/pci/devices").glob("*/vendor")}
        labels = {f"feature.node.kubernetes.io/pci-{vendor}.present": "true" for vendor in vendors}
        kube.publish_features(os.environ["NODE_NAME"], labels | _system_labels())
        time.sleep(15)


def _system_labels() -> dict[str, str]:
    """NVIDIA's own Operator does nothing without them. Only NFD's real chart mounts the file."""
    file = Path("/host-etc/os-release")
    fields = re.findall(r'(?m)^(ID|VERSION_ID)="?([\w.]+)', file.read_text()) if file.exists() else []
    return {f"feature.node.kubernetes.io/system-os_release.{key}": value for key, value in fields}


def master(arguments: list[str]) -> None:
    if "-prune" in arguments:
        _label_nodes(defaultdict(dict))
        return
    Thread(target=collector, args=[arguments], daemon=True).start()
    while True:
        if features := kube.call("GET", f"{kube.NODE_FEATURES}/nodefeatures"):
            wanted: dict[str, dict[str, str]] = defaultdict(dict)
            for feature in features["items"]:
                wanted[feature["metadata"]["labels"][kube.NODE_NAME_LABEL]] |= feature["spec"].get("labels", {})
            _label_nodes(wanted)
        time.sleep(1.5)


def _label_nodes(wanted: dict[str, dict[str, str]]) -> None:
    for node in (kube.call("GET", "/api/v1/nodes") or {}).get("items", ()):
        metadata = node["metadata"]
        labels = {key: value for key, value in wanted[metadata["name"]].items() if VALID_VALUE.fullmatch(value)}
        owned = metadata.get("annotations", {}).get(OWNED_LABELS, "").split(",")
        stale = {key: None for key in owned if key and key not in labels}
        if stale or not labels.items() <= metadata["labels"].items():
            patch = {"labels": labels | stale, "annotations": {OWNED_LABELS: ",".join(sorted(labels)) or None}}
            kube.call("PATCH", f"/api/v1/nodes/{metadata['name']}", {"metadata": patch})
