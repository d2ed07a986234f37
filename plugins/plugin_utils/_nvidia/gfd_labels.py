"""The one reader of the labels with which GPU Feature Discovery (GFD) describes a Node's cards."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from .plugin_config import PREFIX

SharingMethod = Literal["time-slicing", "mps"]

MIG_COUNT_LABEL = re.compile(r"nvidia\.com/(mig-(\d{1,2}c\.)?\d{1,2}g\..*)\.count")
MAX_DEVICES = 1024  # anyone may write a label, and a larger count is nonsense
GKE = "cloud.google.com/gke-"


@dataclass(frozen=True)
class LabelledDevice:
    """What the labels say of the cards or MIG instances behind one resource."""

    model: str | None
    profile: str | None  # of a MIG instance
    count: int  # 0 if unknown. For whole cards it takes in those with MIG on.
    replicas: int | None  # 0 where every card has MIG on
    method: SharingMethod | None  # None if it is not shared
    memory_mib: int | None


class GfdLabels:
    def __init__(self, labels: Mapping[str, str]) -> None:
        self._labels = labels

    def device(self, resource: str = "gpu") -> LabelledDevice:
        """The resource may have its prefix, and the suffix .shared, which GFD leaves out."""
        name = resource.removeprefix(PREFIX).removesuffix(".shared")
        product, replicas = self._text(f"{name}.product"), self._number(f"{PREFIX}{name}.replicas")
        count = self._number(f"{PREFIX}{name}.count") or 0
        if name == "gpu" and not product and not count and f"{GKE}accelerator" in self._labels:
            return self._from_gke()
        model, __, profile = product.removesuffix("-SHARED").partition("-MIG-")
        if name.startswith("mig-"):
            profile = name.removeprefix("mig-")
        is_shared = (replicas or 0) > 1 or product.endswith("-SHARED") or resource.endswith(".shared")
        return LabelledDevice(
            model=model or None,
            profile=profile or None,
            count=count if count <= MAX_DEVICES else 0,
            replicas=replicas,
            method=_method(self._text(f"{name}.sharing-strategy")) if is_shared else None,
            memory_mib=self._number(f"{PREFIX}{name}.memory") or None,
        )

    @property
    def mig_names(self) -> list[str]:
        """Such as mig-1g.5gb. Only the mixed strategy gives any."""
        return sorted(match[1] for match in map(MIG_COUNT_LABEL.fullmatch, self._labels) if match)

    @property
    def mig_strategy(self) -> str:
        return self._text("mig.strategy") or "none"

    @property
    def cards(self) -> int | None:
        """Under the single strategy GFD counts instances, and so does not tell."""
        gpu = self.device()
        return None if gpu.profile else gpu.count or None

    @property
    def driver_version(self) -> str | None:
        parts = (self._text(f"cuda.driver.{part}") for part in ("major", "minor", "rev"))
        return ".".join(filter(None, parts)) or self._text("cuda.driver-version.full") or None

    @property
    def compute_capability(self) -> str | None:
        major, minor = (self._number(f"{PREFIX}gpu.compute.{part}") for part in ("major", "minor"))
        return f"{major}.{minor or 0}" if major else None

    def _from_gke(self) -> LabelledDevice:
        """GKE has no GFD. Its own labels say what one nvidia.com/gpu is, though not how many there are."""
        replicas = self._number(f"{GKE}max-shared-clients-per-gpu") or 1
        return LabelledDevice(
            model=self._labels[f"{GKE}accelerator"] or None,
            profile=self._labels.get(f"{GKE}gpu-partition-size") or None,
            count=0,
            replicas=replicas,
            method=_method(self._labels.get(f"{GKE}gpu-sharing-strategy", "")) if replicas > 1 else None,
            memory_mib=None,
        )

    def _text(self, name: str) -> str:
        return self._labels.get(PREFIX + name, "")

    def _number(self, key: str) -> int | None:
        text = self._labels.get(key, "")
        return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else None


def _method(label: str) -> SharingMethod:
    """GFD 0.14 names no method, and knows only one."""
    return "mps" if label == "mps" else "time-slicing"
