"""Taking new releases and configs to the nodes: to one node first, then batch by batch, and back if GPUs are lost."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ....module_utils._base.errors import GpuError
from ..._hostplan.survey import Surveyed, wanted_stack
from ..._k8s.client import NODES
from ..._k8s.objects import KubeObject, is_node_ready, labels_of, name_of
from ..changes import make_changes
from ..fleet import Fleet, some
from ..helm.client import HelmError
from ..helm.update import ReleaseUpdate
from ..in_use import in_use_on
from ..installation import Installation
from ..node_control import NodeControl
from ..node_marks import (
    CONFIG_LABEL,
    HARDWARE_ANNOTATION,
    MIG_LAYOUT_LABEL,
    RELEASE_LABEL,
    needs_marks,
    release_for,
    stack_of,
    wanted_marks,
)
from ..out_of_service import places_of
from ..releases import MARKER
from ..removal import remove_marks
from ..roll import Roll
from ..turn import Turn
from .restart import LostGpusError, Restart, Restarter, Setup, is_unfinished, last_working_setup

LEAST_SECONDS = 20  # kubelet needs about that to start a pod and report its GPUs, however short a validation may be


class RunContext(NamedTuple):
    """What the plan has decided, and the ways to reach the rest of the run."""

    rolling: Collection[str]  # hosts that get their config in their turn of the roll
    held: Collection[str]  # hosts that are left as they are, for lack of consent
    roll: Roll
    keep_claim: Callable[[], object]
    note_node: Callable[[str], object]  # if the run is interrupted before `forget_node`, its plugin is started again
    forget_node: Callable[[str], object]
    say: Callable[[str], object]
    diagnose: Callable[[Surveyed], object]  # shows what validation finds on a node, before its change is taken back
    note_changes: Callable[[Collection[str]], object] = lambda _nodes: None  # before their plugin changes


class PluginRollout:
    def __init__(self, installation: Installation, fleet: Fleet, run: RunContext) -> None:
        self._installation = installation
        self._kube = installation.kube
        self._main_release = installation.main_release
        self._fleet = fleet
        self._run = run
        self._batch = installation.settings["gpu_roll_batch"]
        self._control = NodeControl(self._kube, installation.settings)
        self._roll = run.roll
        seconds = max(installation.settings["gpu_validate_timeout"], LEAST_SECONDS)
        self._restarter = Restarter(self._control, self._roll, seconds)
        self._survey_of = {name_of(fleet.node(survey)): survey for survey in fleet.members}
        self.updates = [update for update in installation.plugin_updates(fleet) if update.titles]
        self.due = {  # by Node
            name_of(fleet.node(survey)): survey
            for survey in fleet.configured
            if survey["host"] not in run.rolling and needs_marks(survey, fleet.node(survey), self._main_release)
        }
        self._begun: list[ReleaseUpdate] = []
        self._adopted: list[str] = []
        self._restarted: list[Restart] = []

    @property
    def has_work(self) -> bool:
        return bool(self.updates or self.due or any(map(is_unfinished, self._fleet.nodes)))

    def run(self) -> None:
        try:
            self._adopt_served_nodes()
            for update in self.updates:
                self._run.keep_claim()
                self._begun.append(update)
                update.begin()
            waiting = self._change_nodes()
        except (HelmError, LostGpusError) as failure:
            raise GpuError(f"{failure}\n{self._take_back(failure)}") from failure
        for update in self.updates:
            if not any(self._release_of(restart.before) == update.name for restart in waiting):
                update.finish()

    def _adopt_served_nodes(self) -> None:
        """A release that is taken over selects its nodes by label from then on, and would leave them all at once."""
        for survey in self._fleet.configured:
            node = self._fleet.node(survey)
            if RELEASE_LABEL not in labels_of(node) and self._control.offers(node):
                self._control.adopt(node, wanted_stack(survey))
                self._adopted.append(name_of(node))

    def _change_nodes(self) -> list[Restart]:
        """Return the restarts that must wait for a later run."""
        outdated = self._outdated_nodes(self.updates)
        nodes = {name_of(node): node for node in self._kube.items(NODES)}
        restarts, idle = [], []
        for name, node in nodes.items():
            if not (name in self.due or name in outdated or is_unfinished(node)):
                continue
            if self._has_gpus_to_lose(node):
                restarts.append(self._restart_of(node))
            else:
                idle.append(node)
        self._change_at_once(idle)
        unfinished = [restart for restart in restarts if is_unfinished(nodes[restart.node])]
        others = [restart for restart in restarts if not is_unfinished(nodes[restart.node])]
        if unfinished:
            self._restart(unfinished, is_trial=True)
        waiting, room = self._must_wait(others)
        trials, rest = _first_of_each_config([restart for restart in others if restart not in waiting])
        batches = [*([trial] for trial in trials), *self._batches(rest, room)]
        for number, batch in enumerate(batches):
            if batch[0].touches_mps and (window := self._roll.window) and window.is_over:
                left = some([restart.node for later in batches[number:] for restart in later])
                raise GpuError(f"{window.why_left} The plugin is still to be restarted on {left}. Run again.")
            self._restart(batch, is_trial=number < len(trials))
        return waiting

    def _has_gpus_to_lose(self, node: KubeObject) -> bool:
        """Under a driver that has broken since it started, no plugin would come back, whatever the change."""
        survey = self._survey_of.get(name_of(node))
        can_start = is_node_ready(node) and (survey is None or survey["facts"]["driver"]["state"] == "working")
        return (
            can_start and RELEASE_LABEL in labels_of(node) and (is_unfinished(node) or bool(self._control.offers(node)))
        )

    def _change_at_once(self, nodes: Sequence[KubeObject]) -> None:
        """Those of them that only have outdated pods get new ones from Kubernetes, when the update is finished."""
        due = [(node, self.due[name_of(node)]) for node in nodes if name_of(node) in self.due]
        for node, _survey in due:
            restart = self._restart_of(node)
            if restart.touches_mps and is_node_ready(node) and RELEASE_LABEL in labels_of(node):
                self._roll.require_unused(restart.turn)
        if due:
            self._run.note_changes([name_of(node) for node, _survey in due])
            self._control.assign(due)
        for node in filter(is_unfinished, nodes):
            if name_of(node) not in self.due:
                self._restarter.set_up(name_of(node), last_working_setup(node, self._control))
            self._restarter.drop_note(name_of(node))

    def _restart_of(self, node: KubeObject) -> Restart:
        name, before = name_of(node), last_working_setup(node, self._control)
        after = before
        survey = self._survey_of.get(name)
        is_planned = survey and survey["host"] not in self._run.rolling and survey["host"] not in self._run.held
        if survey and is_planned and survey["config"] is not None:
            marks = wanted_marks(survey, self._main_release)
            labels, hardware = marks["labels"], marks["annotations"][HARDWARE_ANNOTATION]
            after = Setup(labels[CONFIG_LABEL], hardware, survey["capacity"], labels.get(MIG_LAYOUT_LABEL))
        reason = "its MPS daemon is starting or stopping"
        if survey is None:
            return Restart(Turn(name, reason, has_consent=False, drain_seconds=0), before, after)
        turn = Turn(name, reason, survey["allow_disruption"], survey["drain_timeout"], drain=survey["drain"])
        return Restart(turn, before, after)

    def _must_wait(self, restarts: Sequence[Restart]) -> tuple[list[Restart], int]:
        """MPS needs a node out of service. Return the restarts that cannot have one yet, and how many nodes may go."""
        with_mps = [restart for restart in restarts if restart.touches_mps]
        out = self._roll.nodes_out() if with_mps else {}
        room = self._batch - len(places_of(out))
        # The roll comes after this step, so a refusal here would keep it from ever bringing those nodes back.
        waits_for_roll = room < 1 and any(self._host_of(name) in self._run.rolling for name in out)
        waiting = [
            restart
            for restart in with_mps
            if self._host_of(restart.node) in self._run.held or (waits_for_roll and restart.node not in out)
        ]
        if waiting:
            self._run.say(
                f"{some([restart.node for restart in waiting])}: its MPS daemon is left as it is, as the node cannot "
                "go out of service now. Run again afterwards."
            )
        return waiting, max(room, 1)

    def _batches(self, restarts: Sequence[Restart], room_for_mps: int) -> Iterator[list[Restart]]:
        for touches_mps, size in ((False, self._batch), (True, room_for_mps)):
            alike = [restart for restart in restarts if restart.touches_mps == touches_mps]
            for start in range(0, len(alike), size):
                yield alike[start : start + size]

    def _restart(self, batch: Sequence[Restart], is_trial: bool) -> None:
        self._run.say(f"Restarting the plugin on {some([restart.node for restart in batch])}")
        self._run.note_changes([restart.node for restart in batch])
        self._restarted += batch
        self._restart_in_hand(batch, is_trial)

    def _restart_in_hand(self, batch: Sequence[Restart], is_trial: bool) -> None:
        self._run.keep_claim()
        for restart in batch:
            self._run.note_node(restart.node)
        self._restarter.restart(batch, is_trial)
        for restart in batch:
            self._run.forget_node(restart.node)

    def _take_back(self, failure: HelmError | LostGpusError) -> str:
        """Return what became of the change."""
        if isinstance(failure, LostGpusError) and (survey := self._survey_of.get(failure.nodes[0])):
            with suppress(GpuError):  # the failure has its cause already, and the node is waiting
                self._run.diagnose(survey)
        updates = [update for update in self._begun if update.last_good]
        if not updates and not self._restarted:
            return "No node has lost its GPUs."
        self._run.say("Taking the change back")
        try:
            if any(update.last_good and MARKER not in update.last_good.values for update in updates):
                self._give_back_release(updates)
            else:
                self._restore_nodes(updates)
            nodes = self._kube.items(NODES)
            tidied = Installation(self._kube, self._installation.settings).leftovers(in_use_on(nodes))
            make_changes(tidied, check_mode=False)
        except GpuError as error:
            return f"Taking the change back failed too. {error}\nFix that, and run again."
        return "The change was taken back to the last good release and configs. Correct it, and run again."

    def _restore_nodes(self, updates: Sequence[ReleaseUpdate]) -> None:
        for update in updates:
            update.restore_templates()
        outdated = self._outdated_nodes(updates)
        before = {restart.node: restart.before for restart in self._restarted}
        failed, others = [], []
        for node in self._kube.items(NODES):
            name, now = name_of(node), self._restart_of(node)
            last_good = before.get(name, now.before)
            if is_unfinished(node) and not is_node_ready(node):
                self._restarter.set_up(name, last_good)
                self._restarter.drop_note(name)
            elif is_unfinished(node):
                failed.append(Restart(now.turn, last_good, last_good))
            elif (name in outdated or last_good.config != now.before.config) and self._has_gpus_to_lose(node):
                others.append(Restart(now.turn, now.before, last_good))
        try:
            self._restart_again(failed)
            for batch in self._batches(others, room_for_mps=1):
                self._restart_again(batch)
        finally:
            # Helm would restart whatever is still outdated, all but at once and without consent.
            for update in updates:
                if not any(map(self._is_serving, self._outdated_nodes([update]))):
                    update.roll_back()

    def _restart_again(self, batch: Sequence[Restart]) -> None:
        try:
            self._restart_in_hand(batch, is_trial=False)
        except LostGpusError:
            # It is on its last good setup, so what is wrong there must not hold up later changes.
            for restart in batch:
                self._restarter.drop_note(restart.node)
            raise

    def _give_back_release(self, updates: Sequence[ReleaseUpdate]) -> None:
        """Someone else's pods do not follow the collection's label, so Kubernetes restarts them."""
        for update in updates:
            update.roll_back()
        for name in {*self._adopted, *(restart.node for restart in self._restarted)}:
            if not stack_of(self._control.read(name)).runs_own_plugin:
                continue
            self._roll.put_back(name)
            remove_marks(self._control, self._control.read(name))

    def _outdated_nodes(self, updates: Sequence[ReleaseUpdate]) -> set[str]:
        return {name for update in updates if update.is_gradual for name in update.outdated_nodes()}

    def _is_serving(self, name: str) -> bool:
        return self._has_gpus_to_lose(self._control.read(name))

    def _release_of(self, setup: Setup) -> str:
        return release_for(self._main_release, setup.config or "")

    def _host_of(self, name: str) -> str | None:
        return self._survey_of[name]["host"] if name in self._survey_of else None


def _first_of_each_config(restarts: Sequence[Restart]) -> tuple[list[Restart], list[Restart]]:
    """Those, and the rest. A node with MPS comes last, since it costs a drain."""
    firsts: dict[str | None, Restart] = {}  # under DRA, a node has no config
    rest = []
    for restart in sorted(restarts, key=lambda restart: restart.touches_mps):
        if firsts.setdefault(restart.after.config, restart) is not restart:
            rest.append(restart)
    return list(firsts.values()), rest
