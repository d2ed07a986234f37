"""One look of repair.yml at some nodes: the guard, and the fences that go up or come down."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import whole_number
from .._cluster.events import record_event
from .._cluster.fence import Fence, fence_of, has_fence_taint, is_fenced, lift, put_up
from .._cluster.fleet import some
from .._cluster.gpu_nodes import is_gpu_node
from .._cluster.node_control import NodeControl
from .._cluster.node_notes import remember_cards
from .._cluster.turn import Remedy
from .._hostplan.survey import Surveyed
from .._intent.setting_types import ClusterSettings
from .._k8s.client import NODES
from .._k8s.objects import KubeObject, name_of
from .._validate.verdict import Judged
from .decision import Decision, decide

TRIED: dict[Remedy, str] = {
    "restart": "Restarted the device plugin.",
    "reset": "Tried to reset the card.",
    "reboot": "Rebooted the node.",
    "burn-in": "Tested the cards.",
}


def check_settings(settings: ClusterSettings) -> None:
    whole_number(settings["gpu_repair_max_sick_percent"], "gpu_repair_max_sick_percent", 0, 100)
    whole_number(settings["gpu_repair_repeat_days"], "gpu_repair_repeat_days", 0, 3650)


class Round:
    def __init__(self, control: NodeControl, judged: Sequence[Judged]) -> None:
        self._control = control
        self._survey_of: dict[str, Surveyed] = {}
        self.node_of: dict[str, KubeObject] = {}
        self.decisions: dict[str, Decision] = {}
        for host in judged:
            if host.node and host.survey["kind"] == "surveyed":
                name, findings = host.survey["host"], host.verdict.findings
                self.node_of[name], self._survey_of[name] = host.node, host.survey
                self.decisions[name] = decide(host.survey, host.node, findings, control.settings, control.kube.now)

    def why_stop(self) -> str | None:
        """So many at once point to one cause outside the cards, which a fence or a reboot would only make worse."""
        sick = {name_of(self.node_of[host]) for host, decision in self.decisions.items() if decision.is_sick}
        if not sick:
            return None
        in_run = {name_of(node) for node in self.node_of.values()}
        fleet = [node for node in self._control.kube.items(NODES) if name_of(node) in in_run or is_gpu_node(node)]
        sick |= {name_of(node) for node in fleet if is_fenced(node) and name_of(node) not in in_run}
        percent = self._control.settings["gpu_repair_max_sick_percent"]
        if len(sick) <= max(1, len(fleet) * percent // 100):
            return None
        return (
            f"{len(sick)} of {len(fleet)} GPU nodes look sick ({some(sorted(sick))}), which is more than "
            f"gpu_repair_max_sick_percent ({percent}) allows. No node was fenced or repaired. Look for a cause that "
            "they share. To go on anyway, raise that variable."
        )

    def moving_fences(self, only_lifts: bool) -> Mapping[str, Fence | None]:
        """By host. A taint that someone took off without its annotation is put back."""
        moving = {}
        for host, decision in self.decisions.items():
            node = self.node_of[host]
            differs = decision.fence != fence_of(node) or (decision.is_sick and not has_fence_taint(node))
            if differs and not (only_lifts and decision.fence):
                moving[host] = decision.fence
        return moving

    def describe(self, moving: Mapping[str, Fence | None], but: Collection[str] = ()) -> Iterator[str]:
        for host, decision in self.decisions.items():
            if host in but:
                continue
            if host in moving and decision.fence is None:
                yield f"{host}: lift the fence, as it passes validation"
            elif decision.fence and not has_fence_taint(self.node_of[host]) and host in moving:
                # Of a node that stays sick, the table that follows says what is wrong.
                yield f"{host}: fence it: {decision.fence['reason']}" if decision.remedy else f"{host}: fence it"
            if decision.note:
                yield f"{host}: {'stays fenced' if decision.fence else 'is not fenced'}: {decision.note}"

    def move(self, host: str, fence: Fence | None) -> None:
        node = self.node_of[host]
        name, earlier = name_of(node), fence_of(node)
        if fence is None:
            self._control.let_plugin_settle(name)
            lift(self._control, name)
            record_event(self._control, name, "Normal", "GpuFenceLifted", "The node passes validation again.")
            return
        put_up(self._control, name, fence)
        remember_cards(self._control, self._survey_of[host], name)
        if not has_fence_taint(node):
            record_event(self._control, name, "Warning", "GpuFenced", fence["reason"])
        if fence["given_up"] and not (earlier and earlier["given_up"]):
            text = f"The node stays fenced, as {fence['given_up']}: {'; '.join(fence['evidence'])}"
            record_event(self._control, name, "Warning", "GpuNeedsService", text)


def note_remedy(control: NodeControl, name: str, remedy: Remedy, given_up: str | None = None) -> None:
    """Only once it has been tried: a run that is killed before then tries the same again, and not a heavier one."""
    fence = fence_of(control.read(name))
    if fence is None:
        raise GpuError(f"{name}: someone has removed its fence during the repair. Run again.")
    put_up(control, name, {**fence, "tried": [*fence["tried"], remedy], "given_up": given_up})
    record_event(control, name, "Warning" if given_up else "Normal", "GpuRemedyTried", given_up or TRIED[remedy])
