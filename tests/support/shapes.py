"""Hold JSON against a TypedDict."""

from types import UnionType
from typing import Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

from ansible_collections.gpufleet.cluster.plugins.module_utils._base.record import Gpu, NodeRecord, RuntimeFacts

# A card has these only in a multi-node NVLink fabric.
RARE = {"fabric_cluster_uuid", "fabric_clique_id"}


def differences(value, kind, place="record"):
    """Unknown keys, wrong types, and the keys that are missing from what gpu_facts always returns."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return min(
            (differences(value, option, place) for option in arguments), key=lambda found: (place in found, len(found))
        )
    if origin is Literal:
        return [] if value in arguments else [place]
    if not isinstance(value, dict if is_typeddict(kind) else origin or kind):
        return [place]
    if is_typeddict(kind):
        return _in_typed_dict(value, kind, place)
    if origin in (list, dict):
        items = value.items() if origin is dict else enumerate(value)
        return [found for key, item in items for found in differences(item, arguments[-1], f"{place}.{key}")]
    return []


def _in_typed_dict(value, kind, place):
    hints = get_type_hints(kind)
    is_whole = kind in (NodeRecord, Gpu) or (kind is RuntimeFacts and value.get("name"))
    required = hints.keys() - RARE if is_whole else kind.__required_keys__
    found = [f"{place}.{key} is missing" for key in required - value.keys()]
    for key, item in value.items():
        found += differences(item, hints[key], f"{place}.{key}") if key in hints else [f"{place}.{key} is unknown"]
    return found
