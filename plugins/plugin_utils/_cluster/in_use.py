"""The stacks and configs that Nodes use. What no Node uses is taken out of the cluster."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from ...module_utils._base.record import usable_cards
from .._hostplan.survey import wanted_stack
from .._k8s.objects import KubeObject, labels_of
from .._nvidia.stacks import Stack
from .fleet import Fleet
from .node_marks import CONFIG_LABEL, MIG_LAYOUT_LABEL, RELEASE_LABEL, config_label, stack_of


@dataclass
class InUse:
    stacks: set[Stack] = field(default_factory=set)
    configs: set[str] = field(default_factory=set)  # of the collection's plugin
    operator_configs: set[str] = field(default_factory=set)
    layouts: set[str] = field(default_factory=set)  # of the GPU Operator's MIG manager

    @property
    def has_own_release(self) -> bool:
        return any(not stack.is_operated for stack in self.stacks)

    def add(self, stack: Stack, config: str | None) -> None:
        self.stacks.add(stack)
        if config:
            (self.operator_configs if stack.is_operated else self.configs).add(config)


def in_use_on(nodes: Iterable[KubeObject]) -> InUse:
    in_use = InUse()
    for node in nodes:
        labels = labels_of(node)
        if RELEASE_LABEL in labels:
            in_use.add(stack_of(node), labels.get(CONFIG_LABEL))
        elif CONFIG_LABEL in labels:  # an administrator may give one of the collection's keys to a node of their own
            in_use.operator_configs.add(labels[CONFIG_LABEL])
        if MIG_LAYOUT_LABEL in labels:
            in_use.layouts.add(labels[MIG_LAYOUT_LABEL])
    return in_use


def in_use_after(fleet: Fleet) -> InUse:
    """After the run. What the nodes outside it have chosen stays as it is."""
    in_use = in_use_on(fleet.other_nodes)
    in_use.stacks |= {
        wanted_stack(survey)
        for survey in fleet.members
        if usable_cards(survey["facts"]) and survey["host"] not in fleet.held
    }
    for survey in fleet.configured:
        in_use.add(wanted_stack(survey), config_label(survey))
        planned = survey["mig_config"]
        if layout := planned["name"] if planned else labels_of(fleet.node(survey)).get(MIG_LAYOUT_LABEL):
            in_use.layouts.add(layout)
    return in_use
