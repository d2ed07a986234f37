"""The tables of `nvidia-smi mig`. Column widths differ between drivers, so only the order is relied on."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import NamedTuple

from .solver import Placement, Profile, slices

PROFILE_ROW = re.compile(r"\|\s*(\d{1,9})\s+MIG (\S+)\s+(\d{1,9})\s+\d+/(\d{1,9})\s")
PLACEMENTS_LINE = re.compile(r"GPU\s+(\d{1,9}) Profile ID\s+(\d{1,9}) Placements?\s*: \{([\d,]{1,99})\}:(\d{1,9})")
GPU_INSTANCE_ROW = re.compile(r"\|\s*(\d{1,9})\s+MIG (\S+)\s+\d+\s+(\d{1,9})\s+(\d{1,9}):(\d{1,9})")
COMPUTE_INSTANCE_ROW = re.compile(r"\|\s*(\d{1,9})\s+(\d{1,9})\s+MIG (\S+)\s+\d+\*?\s+(\d{1,9})")


class Instance(NamedTuple):
    """A GPU instance. `computes` gives the slices of each compute instance in it, by id."""

    id: int
    profile: str
    start: int
    size: int
    computes: dict[int, int]

    @property
    def placement(self) -> Placement:
        return Placement(self.profile, self.start, self.size)

    @property
    def is_whole(self) -> bool:
        return list(self.computes.values()) == [slices(self.profile)[0]]

    def device_profile(self, compute_id: int) -> str:
        """Only -lgi keeps suffixes such as +me, and only -lci shows a part such as 1c."""
        part = self.computes[compute_id]
        return self.profile if part == slices(self.profile)[0] else f"{part}c.{self.profile}"


def parse_placements(lgipp: str) -> dict[tuple[int, int], tuple[list[int], int]]:
    """Allowed starts and size, by GPU index and profile id."""
    return {
        (int(gpu), int(profile_id)): ([int(start) for start in starts.split(",") if start], int(size))
        for gpu, profile_id, starts, size in PLACEMENTS_LINE.findall(lgipp)
    }


def parse_profiles(lgip: str, lgipp: str) -> dict[int, list[Profile]]:
    """By GPU index. A profile whose placements are not listed is left out."""
    placements = parse_placements(lgipp)
    profiles = defaultdict(list)
    for gpu, name, profile_id, most in PROFILE_ROW.findall(lgip):
        if allowed := placements.get((int(gpu), int(profile_id))):
            profiles[int(gpu)].append(Profile(name, allowed[1], allowed[0], int(most), int(profile_id)))
    return dict(profiles)


def parse_compute_instances(lci: str) -> dict[tuple[int, int], dict[int, int]]:
    """Slices of each compute instance, by GPU index and GPU instance id."""
    computes: dict[tuple[int, int], dict[int, int]] = defaultdict(dict)
    for gpu, instance_id, name, compute_id in COMPUTE_INSTANCE_ROW.findall(lci):
        computes[int(gpu), int(instance_id)][int(compute_id)] = slices(name)[1]
    return dict(computes)


def parse_instances(lgi: str, lci: str) -> dict[int, list[Instance]]:
    """By GPU index."""
    computes = parse_compute_instances(lci)
    instances = defaultdict(list)
    for gpu, name, instance_id, start, size in GPU_INSTANCE_ROW.findall(lgi):
        inside = computes.get((int(gpu), int(instance_id)), {})
        instances[int(gpu)].append(Instance(int(instance_id), name, int(start), int(size), inside))
    return dict(instances)
