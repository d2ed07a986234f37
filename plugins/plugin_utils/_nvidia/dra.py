"""What NVIDIA's driver for Dynamic Resource Allocation (DRA) publishes, and what it needs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from ...module_utils._base.record import Gpu

DRA_DRIVER = "gpu.nvidia.com"
MIG_CLASS = "mig.nvidia.com"
OLDEST_DRIVER_BRANCH = 565
OLDEST_KUBERNETES = (1, 34, 2)
FIRST_TO_SERVE_LIMITS = (1, 36, 0)  # from here on, Kubernetes turns a limit of nvidia.com/gpu into a claim


def resource_name(profile: str | None) -> str:
    """DRA has no resource names. Tables use the DeviceClass, with the profile of a MIG instance."""
    return f"{MIG_CLASS}/{profile}" if profile else DRA_DRIVER


def is_dra_resource(name: str) -> bool:
    return name == DRA_DRIVER or name.startswith(f"{MIG_CLASS}/")


def expected_devices(gpus: Iterable[Gpu]) -> Counter[tuple[str, str | None]]:
    """By the card's UUID and the instance's profile. A card in MIG mode gives only its instances."""
    devices: Counter[tuple[str, str | None]] = Counter()
    for gpu in gpus:
        profiles = (
            [device.get("profile") for device in gpu.get("mig_devices", ())] if gpu.get("mig_enabled") else [None]
        )
        devices.update((gpu.get("uuid", ""), profile) for profile in profiles)
    return devices


def expected_offers(gpus: Iterable[Gpu]) -> dict[str, int]:
    return dict(Counter(resource_name(profile) for _uuid, profile in expected_devices(gpus).elements()))
