"""Which Node is which host. Names may differ, and another cluster may use the same ones."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from .._hostplan.survey import Surveyed
from .._k8s.objects import KubeObject, name_of

Index = dict[tuple[str, ...], list[KubeObject]]


def match_nodes(surveys: Iterable[Surveyed], nodes: Iterable[KubeObject]) -> dict[str, KubeObject]:
    """By host; one without a Node is left out."""
    index: Index = defaultdict(list)
    for node in nodes:
        for key in _keys(node):
            index[key].append(node)
    matched = {}
    for survey in surveys:
        if len(found := _candidates(survey, index)) == 1:
            matched[survey["host"]] = found[0]
    return matched


def contradictions(survey: Surveyed, node: KubeObject) -> Iterator[str]:
    """Of a Node that gpu_node_name names. After a reboot its boot id is stale, and clones share their machine id."""
    info, system = _info(node), survey["facts"]["system"]
    if info.get("bootID") == system["boot_id"]:
        return
    pairs = ((info.get("machineID"), system["machine_id"]), (info.get("systemUUID"), system["system_uuid"]))
    if any(theirs and own and theirs.lower() != own.lower() for theirs, own in pairs):
        yield f"gpu_node_name is {name_of(node)}, and that Node is another machine. Correct it, or unset it."


def _info(node: KubeObject) -> KubeObject:
    return node.get("status", {}).get("nodeInfo") or {}


def _names(node: KubeObject) -> set[str]:
    return {name_of(node), name_of(node).split(".")[0]}


def _keys(node: KubeObject) -> Iterator[tuple[str, ...]]:
    info = _info(node)
    yield "name", name_of(node)
    if info.get("bootID"):
        yield "boot", info["bootID"]
    # Clones share a machine id, so that alone is not enough.
    if machine := info.get("machineID"):
        yield from (("machine and name", machine, name) for name in _names(node))
        if info.get("systemUUID"):
            yield "machine and uuid", machine, info["systemUUID"].lower()


def _candidates(survey: Surveyed, index: Index) -> list[KubeObject]:
    if survey["node_name"]:
        return index["name", survey["node_name"]]
    system = survey["facts"]["system"]
    names = {survey["host"].lower(), system["hostname"].lower(), system["hostname"].lower().split(".")[0]}
    machine = system["machine_id"]
    # The boot id is stale after a reboot.
    found = (
        index["boot", system["boot_id"]]
        or list({name_of(node): node for name in names for node in index["machine and name", machine, name]}.values())
        or index["machine and uuid", machine, (system["system_uuid"] or "").lower()]
        or [node for name in names for node in index["name", name] if not _info(node).get("machineID")]
    )
    return found if len(found) < 2 else [node for node in found if names & _names(node)]
