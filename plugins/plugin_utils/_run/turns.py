"""The order of a node's turn, which is written here and nowhere else."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._cluster.disruption import Disruption
from .._cluster.fleet import some
from .._cluster.node_marks import RELEASE_LABEL, changes_stack, config_label, stack_of
from .._cluster.node_state import NodeState
from .._cluster.turn import Step, Turn
from .._hostplan.survey import Surveyed, wanted_stack
from .._hostplan.work import works_of
from .._k8s.objects import full_name, labels_of
from .goal import turn_for

CHANGING_THE_HOST = ("parts", "reboot", "patch", "reset", "test", "kubelet")
EARLY = ("kernel", "preflight")  # while the node still serves
HOOKS, INSTALLING = ("before", "after"), ("parts", "dcgm")


def finishing(survey: Surveyed, state: NodeState) -> Turn:
    """For a node that a stopped run left out, and that only has to come back."""
    turn = turn_for(survey, state, "a stopped run is being finished")._replace(evicts="no pod")
    if state.roll and state.roll["is_hold"]:
        return turn._replace(rolls=False, is_hold=True, steps=[Step("uncordon", ["end a stopped burn-in's hold"])])
    # The fence takes over from the cordon, which frees the node's place in the batch.
    return turn._replace(ending="stay-fenced") if state.is_fenced else turn


def in_service(turn: Turn, survey: Surveyed) -> Turn:
    """For work that disturbs no pod."""
    work = list(turn.steps)
    if turn.node and survey["needs_idle_gpus"]:
        work.insert(0, Step("unused"))
    if any(step.id == "parts" for step in work):
        work.append(Step("read"))
    return turn._replace(steps=[*work, Step("end")] if any(step.id for step in work) else work)


def changes_host_in_service(turn: Turn) -> bool:
    return not turn.rolls and any(step.id in (*INSTALLING, "certificates") for step in turn.steps)


def in_the_roll(turn: Turn, survey: Surveyed, state: NodeState, disruption: Disruption) -> Turn:
    hooks = survey["hooks"]
    work = [step for step in turn.steps if step.id not in EARLY]
    steps = [step for step in turn.steps if step.id in EARLY]
    if turn.kubernetes or any(work["steps"].keys() & {"install", "hold"} for work in works_of(survey["work"])):
        steps.insert(0, Step("locks"))
    if hooks["before"] and not turn.ends_maintenance and turn.ending != "leave":
        steps.append(Step("before", [f"run {hooks['before']}"]))
    freeing = [_describe_drain(turn, survey, disruption)]
    if turn.tests_jobs and turn.evicts != "no pod":
        freeing.append("run the job test, for the figures from before")
    steps += [Step("cordon"), Step("free", freeing), *work]
    if any(step.id in CHANGING_THE_HOST for step in work):
        steps.append(Step("read"))
    if turn.ending in ("stay-out", "leave"):
        return turn._replace(steps=[*steps, Step("keep" if turn.ending == "stay-out" else "leave")])
    if turn.has_plugin:
        steps.append(Step("resume", list(stack_lines(survey, state)) if turn.ending == "validate" else []))
    # The hook comes before the node is back, so that a run which is killed there, or whose hook fails, runs it again.
    last = [Step("validate")] if turn.ending == "validate" else []
    last += [Step("job-test")] if turn.tests_jobs else []
    last += [Step("after")] if hooks["after"] else []
    words_for = {"validate": "validate", "job-test": "run the job test", "after": f"run {hooks['after']}"}
    words = [words_for[str(step.id)] for step in last]
    back = "leave cordoned as it was" if state.has_anothers_cordon else "uncordon"
    return turn._replace(
        steps=[*steps, *last, Step("uncordon", [f"{', '.join(words)}, and {back}" if words else back])]
    )


def put_off(turn: Turn) -> Turn:
    """What is left of a turn whose node has been given back unchanged. One hook undoes what the other did."""
    has_run_hook = any(step.id == "before" for step in turn.steps)
    undoes = any(step.id == "after" for step in turn.steps) or (has_run_hook and turn.ending == "stay-out")
    return turn._replace(steps=[Step("after"), Step("end")] if undoes else [], rolls=False)


def anew(turn: Turn, first: Sequence[Step]) -> Turn:
    """For a node that gave way while it waited. It may have done so before, and then had such steps too."""
    start = max((number for number, step in enumerate(turn.steps, 1) if step.id == "end"), default=0)
    return turn._replace(steps=[*first, *turn.steps[start:]])


def as_previewed(turn: Turn, shows_changes: bool) -> Turn:
    """The plan has said what would change, so the collection's own steps run only if their diffs are asked for."""
    if not any(step.id for step in turn.steps):
        return turn
    kept = (*HOOKS, *INSTALLING) if shows_changes else HOOKS
    return turn._replace(steps=[*(step for step in turn.steps if step.id in kept), Step("end")])


def stack_lines(survey: Surveyed, state: NodeState) -> Iterator[str]:
    if survey["config"] is None:
        return
    stack, is_changed = wanted_stack(survey), changes_stack(survey, state.node)
    if is_changed:
        yield f"stop {stack_of(state.node).pods}"
    is_new = (RELEASE_LABEL not in labels_of(state.node) or is_changed) and not stack.is_operated
    config = config_label(survey)
    yield f"{'start' if is_new else 'restart'} {stack.pods}" + (f" with the config {config}" if config else "")


def _describe_drain(turn: Turn, survey: Surveyed, disruption: Disruption) -> str:
    if turn.evicts == "no pod":
        return "evict no pod" if turn.steps else "finish a stopped roll, evicting nothing"
    evicted = ", ".join(map(full_name, disruption.evictions))
    waiting = f" wait up to {turn.drain_seconds} s for {some(disruption.awaited)} to end," if disruption.awaited else ""
    return f"cordon,{waiting} and evict {evicted or 'no pod'}{_note_on_reboot(turn, survey, disruption)}"


def _note_on_reboot(turn: Turn, survey: Surveyed, disruption: Disruption) -> str:
    if not survey["parts"] or turn.evicts == "all pods":
        return ""
    if "reboot" in survey["work"]["driver"]["steps"]:
        return "; stop before the reboot, as this machine runs Ansible"
    may_reset = survey["work"]["driver"]["needs_idle_gpus"] or survey["work"]["mig"]["needs_idle_gpus"]
    if may_reset and (turn.has_consent or disruption.reasons):
        return "; reboot only if the GPUs cannot be reset"
    return "; no reboot"
