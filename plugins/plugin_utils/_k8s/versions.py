"""Kubernetes's versions, as numbers."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from .objects import KubeObject

if TYPE_CHECKING:  # every host's survey imports this, and the client is slow to import
    from .client import Kube

Version = tuple[int, ...]  # empty where it is unknown, and with no patch where a user gave none


def numbers(version: str) -> Version:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def kubelet_version(node: KubeObject) -> Version:
    return numbers(node.get("status", {}).get("nodeInfo", {}).get("kubeletVersion", ""))


def server_version(kube: Kube) -> Version:
    return numbers(kube.call("GET", "/version")["gitVersion"])
