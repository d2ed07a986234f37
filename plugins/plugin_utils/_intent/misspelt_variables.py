"""Slips in an inventory that are not errors in themselves, and would otherwise pass in silence."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

COMMENT = re.compile(r"[ \t][#;]")
GROUPS = ("gpu_nodes", "control_plane")
NVIDIA_ROLES = ("driver", "container_toolkit", "mig", "device_plugin", "dra_driver")
PREFIXES = ("gpu_", "dcgm_exporter_", "kubeadm_cluster_", *(f"nvidia_{role}_" for role in NVIDIA_ROLES))
RESULT = re.compile(r"gpu_(validate|fit|repair|burn_in|job_test|discover)_result")  # the playbooks register these
ANSIBLE_NAMES = ("ansible_", "group", "discovered_")  # there on every host, and slow to compare
OTHER_PREFIX = {"gpu": "nvidia", "nvidia": "gpu"}
OTHER_WORD = {"slicing": "sharing", "timeslicing": "sharing", "mps": "sharing"}


def misspelt_variables(names: Iterable[str], known: Collection[str]) -> Iterator[str]:
    """Any other name under one of the collection's prefixes, and a name whose prefix is misspelt too."""
    for name in names:
        if name in known or RESULT.fullmatch(name) or name.startswith(ANSIBLE_NAMES):
            continue
        meant = _under_another_prefix(name.lower(), known) or _closest(name, known, 0.9)
        if meant:
            yield f"{name} is not a variable of gpufleet.cluster, and is ignored. Did you mean {meant}?"
        elif name.lower().startswith(PREFIXES):
            nearest = _nearest(name.lower(), known)
            hint = f" The nearest one is {nearest}." if nearest else ""
            yield f"{name} is not a variable of gpufleet.cluster, and is ignored.{hint}"


def misspelt_groups(groups: Mapping[str, Sequence[str]]) -> Iterator[str]:
    for name in groups:
        meant = None if name.startswith(GROUPS) else _closest(name, GROUPS, 0.85)
        if meant and (left_out := set(groups[name]).difference(groups.get(meant, ()))):
            yield f"{min(left_out)} is in the group {name}, which gpufleet.cluster does not read. Did you mean {meant}?"


def misread_values(variables: Mapping[str, Any], known: Iterable[str]) -> Iterator[str]:
    """What the INI format does to a value. None can no longer be told from YAML's null, so it is not refused."""
    for name in known:
        value = variables.get(name, "")
        if value is None and name == "gpu_mig_strategy":
            yield f"{name} is null, as INI reads None, and so unset. For the choice, write none; for unset, ''."
        elif isinstance(value, str) and COMMENT.search(value) and not re.search(r"[\n{[]", value):
            yield f"{name} seems to end in a comment, which [group:vars] keeps in the value. Give it a line of its own."


def _under_another_prefix(name: str, known: Collection[str]) -> str | None:
    """gpu_driver_version for nvidia_driver_version, or nvidia_device_plugin_replicas for gpu_replicas."""
    first_word, __, rest = name.partition("_")
    candidates = [f"{OTHER_PREFIX.get(first_word)}_{rest}"]
    candidates += ["gpu_" + name.removeprefix(prefix) for prefix in PREFIXES if name.startswith(prefix)]
    return next((candidate for candidate in candidates if candidate in known), None)


def _closest(name: str, known: Iterable[str], likeness: float) -> str | None:
    """The first letter must agree, since cpu_nodes is no slip for gpu_nodes."""
    name = name.lower().replace("-", "_")
    candidates = [candidate for candidate in known if candidate[0] == name[:1]]
    if not candidates:
        return None
    shuffled = (
        candidate for candidate in candidates if len(candidate) == len(name) and sorted(candidate) == sorted(name)
    )
    return next(iter(difflib.get_close_matches(name, candidates, 1, likeness)), None) or next(shuffled, None)


def _nearest(name: str, known: Iterable[str]) -> str | None:
    """Words in common count first, and then a name that this one only extends, as gpu_mig_profile does gpu_mig."""
    own_prefix = next(prefix for prefix in PREFIXES if name.startswith(prefix))
    ours = name.removeprefix(own_prefix)
    words = {OTHER_WORD.get(word, word) for word in ours.split("_")}

    def likeness(candidate: str) -> tuple[int, bool, float]:
        shared_words = len(words.intersection(candidate.split("_")))
        return shared_words, name.startswith(f"{candidate}_"), difflib.SequenceMatcher(None, name, candidate).ratio()

    def is_plausible(candidate: str) -> bool:
        """One word in common, or a few letters, would give far-fetched hints."""
        prefix = next((prefix for prefix in PREFIXES if candidate.startswith(prefix)), "")
        theirs = candidate.removeprefix(prefix)
        begins_alike = prefix == own_prefix and theirs.startswith(ours.partition("_")[0])
        is_part = words <= set(theirs.split("_")) or set(theirs.split("_")) <= words
        return begins_alike or is_part or difflib.SequenceMatcher(None, ours, theirs).ratio() >= 0.8

    return max(filter(is_plausible, known), key=likeness, default=None)
