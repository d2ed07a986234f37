"""repair.yml: fence the nodes that have a sick card, and give each the mildest remedy that cures it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import ClassVar, cast

from ....module_utils._base.errors import GpuError
from ..._cluster.disruption import Disruption
from ..._cluster.fence import Fence
from ..._cluster.fleet import Fleet, refuse_bad_input
from ..._cluster.node_marks import CONFIG_LABEL
from ..._cluster.node_state import NodeState
from ..._cluster.plan import Plan
from ..._cluster.stack_refusals import stack_refusals
from ..._cluster.turn import Evicts, Remedy, Step, Turn
from ..._hostplan.sharing import is_mps
from ..._hostplan.survey import Survey, Surveyed
from ..._intent.setting_types import ClusterSettings
from ..._k8s.objects import labels_of, name_of
from ..._repair.decision import LADDER, Decision
from ..._repair.fleet_repair import Round, check_settings
from ..._validate.validation import validate
from ..._validate.verdict import Judged
from ..context import Host, Result
from ..goal import Goal, turn_for
from ..host_evidence import save_evidence
from ..journal import Subject
from ..planner import completed
from ..run import Surveying
from ..turns import finishing
from ..verdicts import publish

FIRST_LOOK_SECONDS = 10  # nothing was just changed, and a sick node takes jobs for as long as this lasts
HEAVIER = {"reset": "reset the card", "reboot": "evict all its pods, and reboot it"}


class Repair(Goal):
    works_past = ("fence",)
    needs_every_host: ClassVar[bool] = False  # its validation reports them
    reopens_nodes: ClassVar[bool] = False  # it runs unattended, and so beside rolls that are alive

    @classmethod
    def surveying(cls, settings: ClusterSettings, tags: Sequence[str]) -> Surveying:
        return {"parts": [], "keeps_raw": "again"}

    def look(self) -> Result:
        """At the whole fleet. The facts may be minutes old, so they only say which hosts to read again."""
        surveys = self.run.surveys()
        refuse_bad_input(surveys)
        check_settings(self.settings)
        judged = self._validate(surveys, FIRST_LOOK_SECONDS)
        seen = Round(self.context.control, judged)
        stop = seen.why_stop()
        moving = seen.moving_fences(only_lifts=stop is not None)
        due = {host: decision for host, decision in seen.decisions.items() if decision.remedy and not stop}
        suspects = [] if self.context.is_preview else sorted({*moving, *due})
        self.run.note(
            "repair",
            {"stop": stop, "suspects": suspects, "moving": {host: _move_of(fence) for host, fence in moving.items()}},
        )
        if not stop:
            self._tell(seen.describe(moving, but=suspects))
        if self.context.is_preview:
            for host, decision in due.items():
                self._remember(host, decision)
        if self.context.is_preview or not (
            suspects or any(self.finishes(NodeState(node)) for node in seen.node_of.values())
        ):
            self.run.note("result", publish(self.context, judged))
        return {"changed": self.context.is_preview and bool(moving)}

    def fence(self, host: Host, seconds: int = 0) -> bool:
        """On what the host says now. Return whether its fence has moved."""
        stop = self.run.recall("repair")["stop"]
        host.survey_again()
        seen = Round(self.context.control, self._validate([self.run.survey(host.host_name)], seconds))
        moving = seen.moving_fences(only_lifts=stop is not None)
        self._tell(() if stop else seen.describe(moving))
        for name, fence in moving.items():
            self._move(host, seen, name, fence)
        self._remember(host.host_name, Decision(None) if stop else seen.decisions.get(host.host_name, Decision(None)))
        return bool(moving)

    def diagnose(self, host: Host, turn: Turn, is_first: bool) -> bool:
        """Before each remedy and after the last. What it finds is the rest of the turn."""
        has_moved = self.fence(host, 0 if is_first else self.settings["gpu_validate_timeout"])
        survey, state = self.run.survey(host.host_name), NodeState(self.context.control.read(turn.node))
        work = self.work_for(survey, state) or (finishing(survey, state) if self.finishes(state) else None)
        steps = []
        if work and work.remedy in HEAVIER:  # both wipe what the card and the kernel have noted
            self._save_evidence(host, turn.node)
        if work:
            turn = completed(self, work._replace(uid=turn.uid), survey, state, Disruption([], [], []))
            steps = [*turn.steps, Step("diagnose")]
        self.run.give_turn(host.host_name, turn._replace(steps=steps))
        return has_moved

    def refusals(self, fleet: Fleet) -> Iterator[tuple[str, str]]:
        due = {host for host, remedy in self.run.of_hosts("remedy").items() if remedy}
        fleet.keep_only(
            [
                survey
                for survey in fleet.members
                if survey["host"] in due or self.finishes(NodeState(fleet.node(survey)))
            ]
        )
        return stack_refusals(fleet, self.context.installation)

    def work_for(self, survey: Surveyed, state: NodeState) -> Turn | None:
        if not (due := self.run.recall("remedy", survey["host"])):
            return None
        remedy: Remedy = due["remedy"]
        if remedy == "restart":
            # MPS clients die with their daemon, which restarts with the plugin.
            has_mps = is_mps(labels_of(state.node).get(CONFIG_LABEL))
            step, evicts = Step(None, ["restart the plugin"]), "GPU pods" if has_mps else "no pod"
        elif remedy == "reset":
            step, evicts = Step("reset", [f"reset the GPU at {', '.join(due['cards'])}"]), "GPU pods"
        else:
            step, evicts = (
                (Step("reboot", ["reboot"]), "all pods")
                if remedy == "reboot"
                else (Step("test", ["test the cards"]), "GPU pods")
            )
        return turn_for(survey, state, step.lines[0])._replace(
            steps=[step, Step("tried")],
            evicts=cast(Evicts, evicts),
            disrupts=["reboot"] if remedy == "reboot" else [],
            ending="stay-fenced",
            remedy=remedy,
            bus_ids=due["cards"],
        )

    def finishes(self, state: NodeState) -> bool:
        """This runs unattended, and any other roll that stopped needs a person."""
        return state.is_left_out and state.is_fenced

    def around(self, turn: Turn) -> Turn:
        heavier = LADDER[LADDER.index(turn.remedy) + 1 :] if turn.remedy in LADDER else ()
        lines = [
            "validate, and lift the fence if it passes",
            *(f"if it is still sick: {HEAVIER[remedy]}" for remedy in heavier),
        ]
        return turn._replace(steps=[Step("diagnose"), *turn.steps, Step("diagnose", lines)])

    def plan_cluster(self, plan: Plan, fleet: Fleet) -> None:
        plan.beside = {host: [move] for host, move in self.run.recall("repair")["moving"].items()}

    def conclude(self) -> tuple[Result, Mapping[str, str]]:
        result = self.run.recall("result") or publish(
            self.context, self._validate(self.run.surveys(), FIRST_LOOK_SECONDS)
        )
        errors = dict(result["errors"])
        if stop := self.run.recall("repair")["stop"]:
            host = next(iter(errors), self.run.opening["hosts"][0])
            errors[host] = f"{stop}\n{errors.get(host, '')}".strip()
        return result, errors

    def _validate(self, surveys: Sequence[Survey], seconds: int) -> list[Judged]:
        seconds = min(seconds, self.settings["gpu_validate_timeout"])
        return validate(
            self.context.kube, {**self.settings, "gpu_validate_timeout": seconds}, surveys, is_rolling=False
        )

    def _move(self, host: Host, seen: Round, name: str, fence: Fence | None) -> None:
        """Nothing that fails on the controller may keep a sick node from being fenced."""
        context, node = self.context, name_of(seen.node_of[name])
        try:
            context.open_journal()
        except GpuError as error:
            context.warn(str(error))
        move = f"{_move_of(fence)}: {fence['reason']}" if fence else _move_of(fence)
        context.journal.note_step(
            Subject(name, node), move, lambda: seen.move(name, fence), fence["evidence"] if fence else ()
        )
        if fence and not seen.decisions[name].remedy:  # else it is saved just before the remedy
            try:
                self._save_evidence(host, node)
            except GpuError as error:
                context.warn(str(error))

    def _save_evidence(self, host: Host, node: str) -> None:
        path, subject = save_evidence(self.context, host), Subject(host.host_name, node)
        self.context.say(f"{host.host_name}: its evidence is in {path}")
        if self.run.recall("change", node) is None:
            self.context.journal.begin({subject: ()})
        self.context.journal.update(subject, evidence=[str(path)])

    def _remember(self, host: str, decision: Decision) -> None:
        self.run.note("remedy", decision.remedy and {"remedy": decision.remedy, "cards": list(decision.cards)}, host)

    def _tell(self, lines: Iterable[str]) -> None:
        if said := list(lines):
            self.context.show(["REPAIR", *said])


def _move_of(fence: Fence | None) -> str:
    return "fence it" if fence else "lift its fence"
