"""The labels that GPU Feature Discovery publishes. One that the record cannot tell is left out."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import Gpu, MigDevice, NodeRecord, empty_gpus
from ...module_utils._mig.solver import dotted
from .devices import FIRST_TO_ALLOW_NO_MEMORY, compute_gpus, has_card_without_memory_size, mig_devices
from .plugin_config import FIRST_WITH_MPS, PREFIX, PluginConfig, Version

NOT_IN_A_LABEL = re.compile(r"[^A-Za-z0-9_. -]")

Labels = dict[str, object]  # keys without their prefix; None where unknown

INVALID = "MIG-INVALID"
FIRST_TO_CLEAN_NAMES = (0, 16, 0)
MODE_BY_CLASS = {0x030200: "compute", 0x030000: "graphics"}
# Family: the compute capabilities that it covers, and the first version that knows it. The first match counts.
FAMILIES = (
    ("tesla", 1, 2, ()),
    ("fermi", 2, 3, ()),
    ("kepler", 3, 4, ()),
    ("maxwell", 5, 6, ()),
    ("pascal", 6, 7, ()),
    ("volta", 7, 7.5, ()),
    ("turing", 7.5, 8, ()),
    ("ada-lovelace", 8.9, 9, (0, 17, 1)),
    ("ampere", 8, 9, ()),
    ("hopper", 9, 10, ()),
    ("blackwell", 10, 11, (0, 17, 2)),
    ("blackwell", 12, 13, (0, 17, 2)),
    ("rubin", 13, 14, (0, 20, 0)),
)
# The first version to publish each of the later labels.
INTRODUCED = (
    (re.compile(r"cuda\.\w+-version\..*|.*\.sharing-strategy|mps\.capable"), FIRST_WITH_MPS),
    (re.compile(r"vgpu\.present|gpu\.mode"), (0, 16, 0)),
    (re.compile(r"gpu\.clique"), (0, 17, 0)),
)


def expected_labels(record: NodeRecord, config: PluginConfig, version: Version) -> list[dict[str, str]]:
    """One map for each model that GFD may pick. Raise where it would exit."""
    gpus = compute_gpus(record)
    if not gpus:
        return [_published({"vgpu.present": False}, version)]
    if config.sharing.method == "mps" and any(gpu.get("mig_enabled") for gpu in gpus):
        raise GpuError("GFD exits under MPS on a node with MIG on.")
    if version < FIRST_TO_ALLOW_NO_MEMORY and has_card_without_memory_size(gpus):
        raise GpuError("Before version 0.17.4, GFD exits on a GPU that reports no memory size.")
    gfd = _Gfd(gpus, config, version)
    choices = []
    for card in gfd.card_choices():
        choice = _published({**gfd.node(record), **card, **gfd.mig()}, version)
        if choice not in choices:
            choices.append(choice)
    return choices


def _published(labels: Labels, version: Version) -> dict[str, str]:
    too_new = [keys for keys, first in INTRODUCED if version < first]
    return {
        PREFIX + key: str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in labels.items()
        if value is not None and not (too_new and any(keys.fullmatch(key) for keys in too_new))
    }


def _prefixed(prefix: str, labels: Mapping[str, object]) -> Labels:
    return {f"{prefix}.{key}": value for key, value in labels.items()}


def _versions(record: NodeRecord) -> Labels:
    labels: Labels = {}
    if driver := record.get("driver_version"):
        major, minor, revision = [*str(driver).split("."), "", ""][:3]
        labels |= _prefixed("cuda.driver", {"major": major, "minor": minor, "rev": revision})
        labels |= _prefixed(
            "cuda.driver-version", {"major": major, "minor": minor, "revision": revision, "full": driver}
        )
    if cuda := record.get("cuda_version"):
        major, __, minor = str(cuda).partition(".")
        labels |= _prefixed("cuda.runtime", {"major": major, "minor": minor})
        labels |= _prefixed("cuda.runtime-version", {"major": major, "minor": minor, "full": cuda})
    return labels


class _Gfd:
    def __init__(self, gpus: list[Gpu], config: PluginConfig, version: Version) -> None:
        self.gpus, self.config, self.version = gpus, config, version
        self.partitioned = [gpu for gpu in gpus if gpu.get("mig_enabled")]
        self.whole = [gpu for gpu in gpus if not gpu.get("mig_enabled")]

    def node(self, record: NodeRecord) -> Labels:
        capable = [gpu.get("mig_capable") for gpu in self.gpus]
        is_guest = any((gpu.get("virtualization") or "").upper() == "VGPU" for gpu in self.gpus)
        cliques = {(gpu.get("fabric_cluster_uuid"), gpu.get("fabric_clique_id")) for gpu in self.gpus}
        cluster, clique = cliques.pop() if len(cliques) == 1 else (None, None)
        return {
            **_versions(record),
            "gpu.machine": self._clean(record.get("machine")),
            "gpu.mode": self._mode(),
            "gpu.clique": f"{cluster}.{clique}" if cluster and clique is not None else None,
            "mig.capable": any(capable) or (None if None in capable else False),
            "mps.capable": self.config.sharing.method == "mps",
            "vgpu.present": None if is_guest else False,
        }

    def card_choices(self) -> list[Labels]:
        """GFD describes one model, and one with MIG off if there is any."""
        counts = Counter(gpu.get("name") for gpu in self.gpus)
        last_of_model = {gpu.get("name"): gpu for gpu in self.whole or self.partitioned}
        choices = []
        for name, gpu in last_of_model.items():
            labels = self._resource("gpu", self._clean(name), counts[name])
            if not self.whole:
                labels |= {"product": self._clean(name), "replicas": 0, "sharing-strategy": "none"}
            labels |= {"memory": gpu.get("memory_mib") or None, **self._architecture(gpu)}
            choices.append(_prefixed("gpu", labels))
        return choices

    def mig(self) -> Labels:
        strategy = self.config.strategy
        if strategy == "none":
            return {}
        by_profile: dict[str | None, list[tuple[Gpu, MigDevice]]] = {}
        for gpu, device in mig_devices(self.gpus, self.version):
            by_profile.setdefault(device.get("profile"), []).append((gpu, device))
        labels: Labels = {"mig.strategy": strategy}
        if strategy == "single" and self.partitioned and (self.whole or empty_gpus(self.gpus) or len(by_profile) > 1):
            product = f"{self._clean(self.partitioned[0].get('name'))}-{INVALID}"
            invalid = {"product": product, "count": 0, "replicas": 0, "memory": 0, "sharing-strategy": ""}
            return labels | _prefixed("gpu", invalid)
        for profile, devices in by_profile.items():
            if strategy == "single":
                labels |= _prefixed("gpu", self._instances("gpu", devices))
            elif profile:
                labels |= _prefixed(f"mig-{dotted(profile)}", self._instances(f"mig-{profile}", devices))
        return labels

    def _instances(self, resource: str, devices: list[tuple[Gpu, MigDevice]]) -> Labels:
        gpu, device = devices[0]
        model, profile = self._clean(gpu.get("name")), device.get("profile")
        product = f"{model}-MIG-{dotted(profile)}" if model and profile else None
        return {
            **self._resource(dotted(resource), product, len(devices)),
            **_prefixed("engines", device.get("engines") or {}),
            "memory": device.get("memory_mib"),
            "multiprocessors": device.get("multiprocessors"),
            "slices.gi": device.get("slices_gi"),
            "slices.ci": device.get("slices_ci"),
        }

    def _resource(self, resource: str, product: str | None, count: int) -> Labels:
        sharing = self.config.sharing
        replicas = sharing.replicas(PREFIX + resource)
        return {
            "product": f"{product}-SHARED" if product and replicas and not sharing.rename else product,
            "count": count,
            "replicas": replicas[0] if replicas else 1,
            "sharing-strategy": sharing.method if replicas else "none",
        }

    def _architecture(self, gpu: Gpu) -> Labels:
        if not (capability := gpu.get("compute_capability")):
            return {}
        major, __, minor = str(capability).partition(".")
        known = (
            name for name, low, high, first in FAMILIES if low <= float(capability) < high and self.version >= first
        )
        return {"family": next(known, "undefined"), "compute.major": major, "compute.minor": minor}

    def _mode(self) -> str | None:
        classes = {gpu.get("pci_class") or "" for gpu in self.gpus}
        if "" in classes:
            return None
        return MODE_BY_CLASS.get(int(classes.pop(), 16), "unknown") if len(classes) == 1 else "unknown"

    def _clean(self, text: str | None) -> str | None:
        if text is None:
            return None
        if self.version < FIRST_TO_CLEAN_NAMES:
            return text.strip().replace(" ", "-")
        return "-".join(NOT_IN_A_LABEL.sub("", text).split())
