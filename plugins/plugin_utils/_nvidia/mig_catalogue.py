"""MIG profiles by model, for checks before a card can be asked. A live card's own lists win."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...module_utils._base.errors import GpuError
from ...module_utils._mig.solver import Layout, Profile, counts


class Model(NamedTuple):
    title: str
    name_pattern: str
    pci_devices: Sequence[str]
    profiles: Sequence[Profile]


def _seven_slices(eighth: int, quarter: int, half: int, whole: int) -> list[Profile]:
    """The arguments are the sizes in the profiles' names, which cannot be computed from memory."""
    return [
        Profile(f"1g.{eighth}gb", 1, range(7), 7),
        Profile(f"1g.{eighth}gb+me", 1, range(7), 1),
        Profile(f"1g.{quarter}gb", 2, (0, 2, 4, 6), 4),
        Profile(f"2g.{quarter}gb", 2, (0, 2, 4), 3),
        Profile(f"3g.{half}gb", 4, (0, 4), 2),
        Profile(f"4g.{half}gb", 4, (0,), 1),
        Profile(f"7g.{whole}gb", 8, (0,), 1),
    ]


def _four_slices(units: int, most_by_name: dict[str, int]) -> list[Profile]:
    sizes = {name: int(name[0]) * units // 4 for name in most_by_name}
    return [Profile(name, size, range(0, units, size), most_by_name[name]) for name, size in sizes.items()]


A30 = _four_slices(4, {"1g.6gb": 4, "1g.6gb+me": 1, "2g.12gb": 2, "2g.12gb+me": 1, "4g.24gb": 1})
RTX_PRO_6000 = _four_slices(
    12,
    {
        **{"1g.24gb": 4, "1g.24gb+me": 1, "1g.24gb+gfx": 4, "1g.24gb+me.all": 1, "1g.24gb-me": 4},
        **{"2g.48gb": 2, "2g.48gb+gfx": 2, "2g.48gb+me.all": 1, "2g.48gb-me": 2},
        **{"4g.96gb": 1, "4g.96gb+gfx": 1},
    },
)

# The first match counts. Models with the same PCI ids can be told apart only by asking the card.
MODELS = (
    Model("A30", r"\bA30\b", ("20b7",), A30),
    Model("A100 40GB", r"\bA[18]00\b.*40GB", ("20b0", "20b1", "20f1", "20f6"), _seven_slices(5, 10, 20, 40)),
    Model("A100 80GB", r"\bA[18]00\b.*80GB", ("20b2", "20b5", "20f3", "20f5"), _seven_slices(10, 20, 40, 80)),
    Model("H100 94GB", r"\bH[18]00\b.*(NVL|94GB)", ("2321", "233a"), _seven_slices(12, 24, 47, 94)),
    Model("GH200 144GB", r"\bGH200\b.*144G", ("2348",), _seven_slices(18, 36, 72, 144)),
    Model(
        "GH200, H100 or H20 96GB",
        r"\b(GH200|H20|H100\b.*96GB)( |$)",
        ("2342", "233d", "2329"),
        _seven_slices(12, 24, 48, 96),
    ),
    Model("H100 80GB", r"\bH[18]00\b", ("2330", "2331", "2322", "2324"), _seven_slices(10, 20, 40, 80)),
    Model("H200", r"\bH200\b", ("2335", "233b"), _seven_slices(18, 35, 71, 141)),
    Model("B200", r"\bB200\b", ("2901",), _seven_slices(23, 45, 90, 180)),
    Model("GB200", r"\bGB200\b", ("2941",), _seven_slices(23, 47, 93, 186)),
    Model("GB200 189GB", r"\bGB200\b", ("2941",), _seven_slices(24, 47, 95, 189)),
    Model("B300", r"\bB300\b", ("3182",), _seven_slices(34, 67, 135, 269)),
    Model("GB300", r"\bGB300\b", ("31c2", "31c3"), _seven_slices(35, 70, 139, 278)),
    Model("RTX PRO 6000", r"\bRTX.PRO.6000\b", ("2bb1", "2bb4", "2bb5"), RTX_PRO_6000),
)
# Turing and older, Ampere but for GA100, and Ada.
PCI_DEVICES_WITHOUT_MIG = (range(0x2080), range(0x2100, 0x2300), range(0x2400, 0x2900))
GA100_PCI_DEVICES = range(0x2080, 0x2100)  # the A100, A800 and A30


def find_model(product: str | None, pci_device: str | None = None) -> Model | None:
    by_id = (model for model in MODELS if pci_device in model.pci_devices)
    by_name = (model for model in MODELS if re.search(model.name_pattern, product or "", re.IGNORECASE))
    return next(by_id, None) or next(by_name, None)


def likely_profiles(product: str | None, pci_device: str, layout: Layout) -> Sequence[Profile]:
    """For a card that lists none. Of models that look alike, it is taken for the one that the layout was meant for."""
    model = find_model(product, pci_device)
    if model is None:
        return []
    look_alikes = (other.profiles for other in MODELS if other.pci_devices == model.pci_devices)
    return next((profiles for profiles in look_alikes if _has_profiles(layout, profiles)), model.profiles)


def _has_profiles(layout: Layout, profiles: Sequence[Profile]) -> bool:
    try:
        counts(layout, profiles)
    except GpuError:
        return False
    return True


def profiles_of(product: str) -> Sequence[Profile]:
    model = find_model(product.strip())
    if model is None:
        titles = "; ".join(known.title for known in MODELS)
        raise GpuError(f"No MIG profiles are known for {product!r}. Known: {titles}.")
    return model.profiles


def changes_mode_by_reset(pci_device: str) -> bool:
    return int(pci_device, 16) in GA100_PCI_DEVICES


def lacks_mig(pci_device: str) -> bool:
    return any(int(pci_device, 16) in devices for devices in PCI_DEVICES_WITHOUT_MIG)
