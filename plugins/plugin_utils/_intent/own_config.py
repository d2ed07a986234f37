"""A plugin config that the user wrote: tidy its spelling, and refuse what the plugin would silently ignore."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import Document, switch, whole_number, word

MAX_REPLICAS = 100_000
MAX_PROBLEMS = 10
TO_SHARE_SOME_CARDS = (
    "To share some cards of a node and keep the others whole, turn MIG on for the shared ones with gpu_mig, and give "
    "replicas only to their profile. For cards without MIG, use gpu_stack: dra, where pods that name one ResourceClaim "
    "share a card, or keep whole and shared cards on different nodes."
)
SWITCHES = (
    *("renameByDefault", "failRequestsGreaterThanOne", "failOnInitError", "passDeviceSpecs", "useNodeFeatureAPI"),
    *("gdrcopyEnabled", "gdsEnabled", "mofedEnabled", "oneshot", "noTimestamp", "required"),
)
# All that the plugin takes for these is in lower case.
WORDS = (
    *("version", "migStrategy", "deviceDiscoveryStrategy", "deviceListStrategy", "deviceIDStrategy"),
    *("sharedDevicesAllocationPolicy", "name", "devices"),
)


def _keys(names: str, **sections: object) -> Document:
    return {**dict.fromkeys(names.split()), **sections}


SHARING_BLOCK = _keys("renameByDefault failRequestsGreaterThanOne", resources=_keys("name replicas devices rename"))
SCHEMA = _keys(
    "version resources",
    flags=_keys(
        "migStrategy failOnInitError mpsRoot nvidiaDriverRoot nvidiaDevRoot gdrcopyEnabled gdsEnabled mofedEnabled "
        "useNodeFeatureAPI deviceDiscoveryStrategy",
        plugin=_keys(
            "passDeviceSpecs deviceListStrategy deviceIDStrategy cdiAnnotationPrefix nvidiaCTKPath "
            "containerDriverRoot sharedDevicesAllocationPolicy"
        ),
        gfd=_keys("oneshot noTimestamp sleepInterval outputFile machineTypeFile"),
    ),
    sharing=_keys("", timeSlicing=SHARING_BLOCK, mps=SHARING_BLOCK),
    imex=_keys("channelIDs required"),
)


def checked(config: object) -> Document:
    """Return the config with its keys in their documented spelling."""
    if not isinstance(config, Mapping):
        raise GpuError("It is not a mapping, like `version: v1` and `sharing:`.")
    if isinstance(config.get("config"), Mapping):
        raise GpuError("These are the chart's values. Give only the config, which is an entry under config.map.")
    problems: list[str] = []
    spelt: Document = _spelt(config, SCHEMA, "", problems)
    problems += _ignored(spelt)
    if problems:
        raise GpuError(" ".join(problems[:MAX_PROBLEMS]))
    return spelt


def _spelt(value: Any, schema: Mapping[str, Any] | None, path: str, problems: list[str]) -> Any:
    if schema is not None and isinstance(value, list):
        return [_spelt(item, schema, path, problems) for item in value]
    if schema is None or not isinstance(value, Mapping):
        return value
    # The plugin takes any letter case, except inside a sharing block.
    any_case = {} if path.count(".") > 1 and path.startswith("sharing") else {key.lower(): key for key in schema}
    result = {}
    for given, item in value.items():
        key = given if given in schema else any_case.get(str(given).lower())
        if key is None:
            if len(problems) < MAX_PROBLEMS:  # each hint is a search
                problems.append(f"The plugin would ignore {path}{given!s:.60}{_hint(str(given)[:60], path)}")
        else:
            result[key] = _spelt(_tidied(key, item), schema[key], f"{path}{key}.", problems)
    return result


def _tidied(key: str, value: Any) -> Any:
    """The plugin exits on "4" for 4 and on Mixed for mixed, but it gets the config as it is written out again."""
    if key == "replicas" and value is not None:
        return whole_number(value, key, 2, MAX_REPLICAS)
    if key == "deviceListStrategy" and isinstance(value, list):
        return [_tidied(key, element) for element in value]
    if isinstance(value, str) and key in WORDS:
        return word(value)
    return switch(value, key) if isinstance(value, str) and key in SWITCHES else value


def _paths(schema: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, section in schema.items():
        yield prefix, key
        yield from _paths(section or {}, f"{prefix}{key}.")


def _hint(given: str, path: str) -> str:
    known = [(prefix, key) for prefix, key in _paths(SCHEMA) if (prefix, key) != ("", "resources")]
    for names in ([key for prefix, key in known if prefix == path], [key for __, key in known]):
        if close := difflib.get_close_matches(given.lower(), [name.lower() for name in names], 1, 0.75):
            places = [(prefix, key) for prefix, key in known if key.lower() == close[0]]
            prefix, key = next((place for place in places if place[0] == path), places[0])
            return f": it is spelt {key}." if prefix == path else f": it belongs at {prefix}{key}."
    return ", which it does not know."


def _ignored(config: Mapping[str, Any]) -> Iterator[str]:
    if config.get("resources"):
        yield "The plugin ignores the top-level resources: shares belong under sharing.timeSlicing.resources."
    sharing = config["sharing"] if isinstance(config.get("sharing"), Mapping) else {}
    if sharing.get("mps") and sharing.get("timeSlicing"):
        yield "With both mps and timeSlicing the plugin ignores timeSlicing. Keep one."
    for block in sharing.values():
        entries = block.get("resources") if isinstance(block, Mapping) else None
        for entry in entries if isinstance(entries, list) else ():
            if isinstance(entry, Mapping) and entry.get("devices", "all") != "all":
                yield (
                    "The plugin ignores devices in a sharing entry and shares every device alike. Remove it. "
                    f"{TO_SHARE_SOME_CARDS}"
                )
            if isinstance(entry, Mapping) and "rename" in entry:
                yield "The plugin ignores rename in a sharing entry. Use renameByDefault."
