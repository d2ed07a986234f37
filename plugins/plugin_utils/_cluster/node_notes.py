"""What a Node remembers of its host: how many cards it has had, and which pods get them."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from .._hostplan.survey import Surveyed
from .._k8s.client import NODES, Kube
from .._k8s.objects import KubeObject, labels_of, name_of
from .changes import Change
from .fleet import Fleet, some
from .node_control import NodeControl
from .node_marks import (
    CONFIG_LABEL,
    RELEASE_LABEL,
    access_annotation,
    cards_annotation,
    config_label,
    noted_access,
    stack_of,
)


def due_notes(fleet: Fleet, kube: Kube) -> list[Change]:
    """A node that is still to be changed gets its notes at the end of that change."""
    notes = {name_of(fleet.node(survey)): _due(survey, fleet.node(survey)) for survey in fleet.configured}
    due = {name: annotations for name, annotations in notes.items() if annotations}
    title = f"note on {some(sorted(due))} how many cards there are, and which pods get them"
    return [Change(title, partial(_write, kube, due))] if due else []


def remember_cards(control: NodeControl, survey: Surveyed, name: str) -> None:
    """Before work in which a card could go missing."""

    def noted(node: KubeObject) -> KubeObject | None:
        annotations = cards_annotation(survey, node)
        return {"metadata": {"annotations": annotations}} if annotations else None

    control.update(name, noted)


def _due(survey: Surveyed, node: KubeObject) -> dict[str, str]:
    labels, access = labels_of(node), survey["access"]
    if RELEASE_LABEL not in labels:
        return {}
    is_settled = not survey["work"]["toolkit"]["steps"] and labels.get(CONFIG_LABEL) == config_label(survey)
    if access and is_settled and stack_of(node).runs_own_plugin and noted_access(node) != access:
        return cards_annotation(survey, node) | access_annotation(access)
    return cards_annotation(survey, node)


def _write(kube: Kube, notes: Mapping[str, Mapping[str, str]]) -> None:
    for name, note in notes.items():
        kube.patch(f"{NODES}/{name}", {"metadata": {"annotations": note}})
