"""Keeping a Node's note of which pods get its cards, for fit.yml and for a validation that cannot reach the host."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from .._hostplan.handover import Access
from .._hostplan.survey import Surveyed
from .._k8s.client import NODES, Kube
from .._k8s.objects import KubeObject, labels_of, name_of
from .changes import Change
from .fleet import Fleet, some
from .node_marks import CONFIG_LABEL, access_annotation, config_label, noted_access


def access_notes(fleet: Fleet, kube: Kube) -> list[Change]:
    """For the nodes whose toolkit and plugin are as planned. The others get theirs at the end of their change."""
    due = {}
    for survey in fleet.configured_for("plugin"):
        node, access = fleet.node(survey), survey["access"]
        if access and _is_settled(survey, node) and noted_access(node) != access:
            due[name_of(node)] = access
    title = f"note on {some(sorted(due))} which pods get cards there"
    return [Change(title, partial(_write, kube, due.items()))] if due else []


def _is_settled(survey: Surveyed, node: KubeObject) -> bool:
    return not survey["work"]["toolkit"]["steps"] and labels_of(node).get(CONFIG_LABEL) == config_label(survey)


def _write(kube: Kube, notes: Iterable[tuple[str, Access]]) -> None:
    for name, access in notes:
        kube.patch(f"{NODES}/{name}", {"metadata": {"annotations": access_annotation(access)}})
