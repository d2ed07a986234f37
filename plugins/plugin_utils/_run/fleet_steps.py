"""The steps that run once for the whole fleet."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

from ...module_utils._base.errors import GpuError
from .._cluster.fleet import Fleet, Refusal, refuse_bad_input, some
from .._cluster.plan import CONSENT, Plan
from .._evidence.change_log import log_path, require_writable
from .._hostplan.survey import Survey
from .._intent.setting_types import ClusterSettings
from .._report.files import VARIABLE, report_paths
from . import turns
from .context import Context, Result
from .goal import Goal
from .goals.burn_in import BurnIn
from .goals.collect import Collect
from .goals.job_test import JobTest
from .goals.maintain import RENEWAL, Maintain, kind_of_maintenance
from .goals.reading import Discover, Exporter, Validate
from .goals.renewal import Renewal
from .goals.repair import Repair
from .goals.site import HostRole, PluginRole, Site
from .goals.uninstall import Uninstall
from .plan_report import drift_of, write_plan_report
from .planner import left_out, make_plan
from .rounds.dispatch import next_round
from .run import DROPPED, Schedule
from .unused_variables import VALIDATING
from .verdicts import tell_the_rest

GOALS: dict[str, type[Goal]] = {
    "site": Site,
    "maintain": Maintain,
    "repair": Repair,
    "burn_in": BurnIn,
    "job_test": JobTest,
    "uninstall": Uninstall,
    "validate": Validate,
    "discover": Discover,
    "collect": Collect,
    "fit": Goal,
    "host-role": HostRole,
    "plugin-role": PluginRole,
    "exporter-role": Exporter,
}
OR_SKIP = "To do only the work that needs no consent, set gpu_skip_unconsented: true. "
UNFINISHED = "its turn was not finished, as the roll lost another host or a hook ended the play. Run again."
VANISHED = "it stopped answering in the middle of its change"


def kind_of_goal(name: str, settings: ClusterSettings) -> type[Goal]:
    return Renewal if name == "maintain" and kind_of_maintenance(settings) == RENEWAL else GOALS[name]


def goal_of(context: Context) -> Goal:
    return kind_of_goal(context.run.opening["goal"], context.settings)(context)


def plan(context: Context) -> Result:
    """A refusal ends the run, in a preview too. Each host's own reason is its failure."""
    try:
        return {"changed": _plan(context, goal_of(context))}
    except Refusal as refusal:
        _close(context, refusal.by_host(live_hosts(context)), ends_playbook=True)
    return {}


def install(context: Context) -> Result:
    schedule = context.run.schedule
    _note_the_vanished(context, schedule["in_service"] if schedule else ())
    return Site(context).install()


def conclude(context: Context) -> Result:
    """Exit status 0 means that every node is as the goal asked."""
    run, schedule = context.run, context.run.schedule
    _note_the_vanished(context, schedule["in_service"] if schedule else ())
    context.keep_jobs_off(False)
    result, errors = goal_of(context).conclude()
    for line in context.tidy_up():
        context.warn(line)
    undone = schedule["undone"] if schedule else {}
    undone |= {host: why for host, progress in run.of_hosts("progress").items() if (why := progress["put_off"])}
    failures = {
        host: "\n".join(filter(None, (undone.get(host), errors.get(host)))) for host in (*undone, *errors)
    } | run.of_hosts("failure")
    stopped = run.recall("stopped")
    waiting = [host for host in (schedule["rolling"] if schedule else ()) if run.steps_left(host)]
    alive = set(live_hosts(context))
    if stopped not in failures or stopped not in alive:
        failures |= {host: f"{host}: {UNFINISHED}" for host in waiting}
    elif waiting:
        failures[stopped] += f" The roll stopped here, so these were not changed: {some(waiting)}."
    if (window := context.window) and (left := [host for host, why in undone.items() if window.why_left in why]):
        context.show([f"{window.why_left} Repeat the command to go on with these:", *(f"  {host}" for host in left)])
    cut_short = {*run.names_with("failure"), *waiting}
    cut_short |= {
        host for host in run.names_with("turn") if stopped and (turn := run.turn(host)) and turn.ending == "leave"
    }
    context.journal.close(failures, cut_short)
    failures = (schedule["drift"] if schedule else {}) | failures
    _close(context, {host: why for host, why in failures.items() if host in alive}, ends_playbook=bool(stopped))
    return result


def _close(context: Context, failures: Mapping[str, str], ends_playbook: bool) -> None:
    run = context.run
    if run.opening["goal"] in VALIDATING and (context.is_preview or not run.recall("reported")):
        why = "a preview writes no report" if context.is_preview else "the run has ended without validation"
        for name in report_paths(context.settings):
            context.warn(f"{VARIABLE}{name} was not written, as {why}.")
    tell_the_rest(context, failures.values())
    run.close(failures, ends_playbook)


def live_hosts(context: Context) -> list[str]:
    """Those that Ansible has not failed."""
    dropped = {host for host, why in context.run.of_hosts("failure").items() if why in (DROPPED, VANISHED)}
    return [host for host in (*context.run.opening["hosts"], *context.run.others) if host not in dropped]


def _plan(context: Context, goal: Goal) -> bool:
    """Return whether that has changed anything itself."""
    run, surveys = context.run, context.run.all_surveys()
    if isinstance(goal, Site) and not goal.changes_nodes:
        refuse_bad_input(surveys)
        if context.settings["gpu_plan_report_json"] or context.settings["gpu_fail_on_drift"]:
            context.warn(
                "gpu_plan_report_json and gpu_fail_on_drift have no effect, as the tags select nothing to plan."
            )
        return False
    made, fleet, undone = _approved_plan(context, goal, surveys)
    if run.recall("claim"):
        run.note("closed", made.closed)
        context.keep_jobs_off(False)
        goal.begin(made, fleet)
    run.note("excused", sorted(made.excused))
    shows_changes = run.opening.get("shows_diff", False) or not goal.has_verdict
    for host, turn in made.turns.items():
        steps = turns.as_previewed(turn, shows_changes) if context.is_preview else turn
        run.give_turn(host, steps, may_take=0 if turn.rolls else None)
    context.journal.begin_turns(host for host, turn in made.turns.items() if turns.changes_host_in_service(turn))
    is_gated = context.is_preview and context.settings["gpu_fail_on_drift"]
    drift = drift_of(made, live_hosts(context)[0]) if is_gated else {}
    run.note("schedule", _schedule(made, goal, undone, drift))
    if drift and not goal.has_verdict:
        run.close(drift, ends_playbook=True)
    return bool(made.closed)


def _approved_plan(context: Context, goal: Goal, surveys: Sequence[Survey]) -> tuple[Plan, Fleet, dict[str, str]]:
    """With the hosts that it leaves as they are. It is printed, refused if it must be, and reported either way."""
    run, made = context.run, None
    undone: dict[str, str] = {}

    def report(refusal: str | None) -> None:
        if path := context.settings["gpu_plan_report_json"]:
            formed = run.recall("formed") or []
            write_plan_report(path, run.opening["goal"], context.is_preview, made, formed, undone, refusal)

    try:
        made, fleet = make_plan(goal, surveys)
        if (window := context.window) and made.has_work:
            made.lines.append(window.describe())
            if window.is_over:
                late = f"{window.why_left} Give a later time."
                made.obstacles += [(host, late) for host in made.turns or run.opening["hosts"][:1]]
        if made.has_work:
            context.show(["PLAN", *made.lines])
        else:
            context.show([*made.lines, "PLAN: nothing more to change" if made.beside else "PLAN: nothing to change"])
        has_cluster = goal.needs_cluster(surveys)
        missed = left_out(goal, surveys, fleet, made, has_cluster) if goal.needs_every_host else ()
        undone = {host: f"left out: {why}." for host, why in missed} | made.held
        made.require_consent(CONSENT + OR_SKIP if has_cluster else CONSENT)
        if made.has_work and context.is_preview:
            require_writable(log_path(context.settings["gpu_change_log"]))
        elif made.has_work:
            context.open_journal(has_cluster)
            if has_cluster:
                context.take_claim()
    except GpuError as error:
        report(str(error))
        raise
    report(None)
    return made, fleet, undone


def _schedule(made: Plan, goal: Goal, undone: dict[str, str], drift: dict[str, str]) -> Schedule:
    return {
        "has_work": made.has_work,
        "in_service": [
            host for host, turn in made.turns.items() if not turn.rolls and any(step.id for step in turn.steps)
        ],
        "rolling": made.rolling,
        "batch": made.batch,
        "kinds": made.kinds,
        "out": made.out,
        "together": {host: hosts for hosts in made.together for host in hosts},
        "card_users": made.card_users,
        "installs": goal.installs and made.has_work,
        "cluster": made.cluster,
        "planned": list(made.turns),
        "undone": undone,
        "drift": drift,
    }


def _note_the_vanished(context: Context, hosts: Collection[str]) -> None:
    """Ansible runs no rescue for a host that has become unreachable."""
    for host in hosts:
        if context.run.next_steps(host):
            context.run.note("failure", VANISHED, host)


FLEET_STEPS: dict[str, Callable[[Context], Result]] = {
    "look": lambda context: Repair(context).look(),
    "plan": plan,
    "install": install,
    "round": next_round,
    "remove-releases": lambda context: Uninstall(context).remove_releases(),
    "job-rounds": lambda context: JobTest(context).play_rounds(),
    "conclude": conclude,
}
