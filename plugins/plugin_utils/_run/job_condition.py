"""gpu_roll_job_test: a node comes back only if it computes right, and no slower than before its change."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping

from ...module_utils._base.errors import GpuError
from .._cluster.disruption import NO_USE
from .._cluster.node_marks import FIGURES_ANNOTATION, FORMAT, read_note, stack_of
from .._cluster.node_state import NodeState
from .._cluster.turn import Turn
from .._k8s.client import NODES
from .._k8s.dra_api import read_gpu_pools
from .._k8s.objects import KubeObject
from .._report.table import describe_finding
from .._validate.finding import Finding
from .._validate.job_test.alone import Alone
from .._validate.job_test.pods import PodRunner
from .._validate.job_test.rounds import first_round, outcome_of
from .._validate.job_test.seats import NOTHING_OFFERED, UNHEALTHY, seat_of
from .._validate.job_test.standards import SHARE_ON_CPU
from .context import Context, Host, Result

SHARE_OF_BEFORE = 0.85


def measure_before(context: Context, turn: Turn) -> None:
    """On the Node, so that a later run compares with the same figures. A node that fails has none to keep."""
    state = NodeState(context.control.read(turn.node))
    if (state.roll and state.roll["changed"]) or state.is_fenced or not turn.had_driver:
        return
    alone = _measure(context, state.node)
    outcome, reason = outcome_of(alone.findings)
    if outcome == "not-measured" and reason not in (NOTHING_OFFERED, UNHEALTHY):
        raise GpuError(f"gpu_roll_job_test is set, and the job test cannot run on {turn.node}: {reason}.")
    if outcome == "passed":
        _note(context, turn, figures_of(alone), has_failed=False)
    else:
        context.say(f"{turn.node} has no figures from before its change: {reason}")


def require_as_before(context: Context, host: Host, turn: Turn) -> Result:
    node = context.control.read(turn.node)
    alone, before = _measure(context, node), read_note(node, FIGURES_ANNOTATION, _figures_in) or {}
    if (outcome := outcome_of(alone.findings)[0]) != "not-measured":
        _note(context, turn, before, has_failed=outcome == "failed")
    share = SHARE_ON_CPU if context.settings["gpu_job_test_on_cpu"] else SHARE_OF_BEFORE
    findings = [*alone.findings, *slower_findings(before, figures_of(alone), share)]
    if error := next((finding for finding in findings if finding.severity == "error"), None):
        raise GpuError(describe_finding(error.of(host.host_name)))
    if outcome != "passed":
        raise GpuError(f"The job test could not run after the change: {outcome_of(findings)[1]}.")
    for name in sorted(before.keys() - figures_of(alone).keys()):
        context.warn(f"{host.host_name}: the {name} was {before[name]:g}, and has nothing to be compared with now.")
    for name, value in figures_of(alone).items():
        context.say(
            f"{host.host_name}: {name}: {value:g}" + (f", and {before[name]:g} before" if name in before else "")
        )
    return {}


def has_failed_job_test(node: KubeObject) -> bool:
    """Then no run brings it back until it passes. To be slower than before is no such failure."""
    return bool(read_note(node, FIGURES_ANNOTATION, lambda note: note.get("has_failed")))


def figures_of(alone: Alone) -> dict[str, float]:
    """By names that change with the hardware, so that another MIG layout or card is not compared."""
    figures: dict[str, float] = {}
    for card in sorted(alone.cards, key=lambda card: -card["tflops"]["value"]):
        figures[f"TFLOPS of the slowest {card['model']}"] = card["tflops"]["value"]
    if alone.within and alone.reading:
        figures[f"GB/s of an all-reduce among {len(alone.reading['products'])} cards"] = alone.within["value"]
    return figures


def slower_findings(before: Mapping[str, float], after: Mapping[str, float], share: float) -> Iterator[Finding]:
    for name, value in after.items():
        if value < share * before.get(name, 0):
            message = f"the {name} fell from {before[name]:g} to {value:g} with the change"
            yield Finding("job.slower-than-before", message, expected=before[name], found=value)


def _note(context: Context, turn: Turn, figures: Mapping[str, float], has_failed: bool) -> None:
    note = json.dumps({"format": FORMAT, "figures": figures, "has_failed": has_failed})
    context.kube.patch(f"{NODES}/{turn.node}", {"metadata": {"annotations": {FIGURES_ANNOTATION: note}}})


def _figures_in(note: KubeObject) -> dict[str, float]:
    return {str(name): float(value) for name, value in note["figures"].items()}


def _measure(context: Context, node: KubeObject) -> Alone:
    kube, name = context.kube, node["metadata"]["name"]
    pool = (read_gpu_pools(kube, name) or {}).get(name) if stack_of(node).uses_claims else None
    seat = seat_of(node, kube.active_pods(name), NO_USE, pool, is_in_roll=True)
    (alone,) = first_round([seat], PodRunner(kube, context.settings), context.settings["gpu_job_test_on_cpu"])
    context.keep_claim()
    return alone
