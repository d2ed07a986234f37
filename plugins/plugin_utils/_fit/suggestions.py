"""The resource or the label that a job probably meant, where no node has the one that it names."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from .._k8s.objects import GPU_RESOURCE, labels_of, only_gpus
from .._k8s.scheduling import Constraints, Requirement
from .._nvidia.gfd_labels import GfdLabels
from .._nvidia.plugin_config import GPU
from .nodes import SHARED, Node
from .words import listed

SHARED_PRODUCT = "-SHARED"


def resources_meant(resource: str, nodes: Sequence[Node]) -> Iterator[str]:
    twin = resource.removesuffix(SHARED) if resource.endswith(SHARED) else resource + SHARED
    renamed = [node.name for node in nodes if node.allocatable[twin] and not node.allocatable[resource]]
    is_offered = any(node.allocatable[resource] for node in nodes)
    if renamed and twin.endswith(SHARED):
        yield f"On {listed(renamed)}, {resource} is shared and was renamed. Ask for {twin} to run there."
    elif renamed and not is_offered:
        yield f"On {listed(renamed)}, {twin} is not renamed to {resource}. Ask for {twin} to run there."
    elif not is_offered:
        yield f"No node offers {resource}. {_what_is_offered(resource, nodes)}"
    if GPU_RESOURCE.fullmatch(resource):
        sick = [node.name for node in nodes if node.lost(resource)]
        if sick:
            yield f"On {listed(sick)}, some of {resource} is unhealthy and not offered. Run validate.yml to learn why."


def labels_meant(constraints: Constraints, nodes: Sequence[Node]) -> Iterator[str]:
    """`nodes` are those that offer what the pod asks for."""
    is_met = any(not constraints.unmet_labels(node.source) for node in nodes)
    for rule in (*constraints.selector, *(rule for term in constraints.terms or () for rule in term)):
        if rule.operator != "In" or rule.is_about_name:
            continue
        found: dict[str, list[str]] = {}
        for node in nodes:
            if (value := labels_of(node.source).get(rule.key)) is not None:
                found.setdefault(value, []).append(node.name)
        renames = list(_renamed_products(rule, found, is_met))
        yield from renames
        if nodes and not is_met and not renames and not found.keys() & rule.values:
            yield _other_labels(rule, sorted(found), nodes)


def _what_is_offered(resource: str, nodes: Sequence[Node]) -> str:
    profile = resource.removesuffix(SHARED).partition("/mig-")[2]
    as_cards = [
        node.name
        for node in nodes
        if node.allocatable[GPU] and GfdLabels(labels_of(node.source)).device().profile == profile
    ]
    if as_cards:
        return f"On {listed(as_cards)}, the MIG strategy single offers each {profile} as {GPU}: ask for that."
    offered = sorted({name for node in nodes for name in only_gpus(node.allocatable)})
    return f"The nodes offer {listed(offered, 8)}." if offered else "None offers any GPU: run validate.yml."


def _renamed_products(rule: Requirement, found: dict[str, list[str]], is_met: bool) -> Iterator[str]:
    for value, names in found.items():
        if value in rule.values:
            continue
        if value.removesuffix(SHARED_PRODUCT) in rule.values:
            yield (
                f"On {listed(names)}, the cards are shared, and so the label is {rule.key}={value}. "
                "Select that to run there, on a share of a card."
            )
        elif value + SHARED_PRODUCT in rule.values and not is_met:
            yield f"On {listed(names)}, the label has no {SHARED_PRODUCT}. Select {rule.key}={value} to run there."


def _other_labels(rule: Requirement, values: list[str], nodes: Sequence[Node]) -> str:
    start = f"No node that could run it has the label {rule.describe()}."
    if values:
        return f"{start} They have {listed(values, 8)}."
    keys = {key for node in nodes for key in labels_of(node.source)}
    if meant := get_close_matches(rule.key, keys, 1, 0.9):
        return f"{start} Did you mean {meant[0]}?"
    if rule.key.startswith("nvidia.com/") and not any(key.endswith(".product") for key in keys):
        return f"{start} GPU Feature Discovery, which sets most nvidia.com labels, has labelled none of them."
    return f"{start} Label the nodes, or take that out of the job."
