"""The steps that run once for the whole fleet."""

from __future__ import annotations

from collections.abc import Callable, Collection

from .._cluster.fleet import Refusal, refuse_bad_input, some
from .._cluster.plan import CONSENT, Plan
from . import turns
from .context import Context, Result
from .goal import Goal
from .goals.burn_in import BurnIn
from .goals.maintain import Maintain
from .goals.reading import Discover, Exporter, Validate
from .goals.repair import Repair
from .goals.site import HostRole, PluginRole, Site
from .goals.uninstall import Uninstall
from .planner import left_out, make_plan
from .rounds.dispatch import next_round
from .run import DROPPED, Schedule

GOALS: dict[str, type[Goal]] = {
    "site": Site,
    "maintain": Maintain,
    "repair": Repair,
    "burn_in": BurnIn,
    "uninstall": Uninstall,
    "validate": Validate,
    "discover": Discover,
    "fit": Goal,
    "host-role": HostRole,
    "plugin-role": PluginRole,
    "exporter-role": Exporter,
}
OR_SKIP = "To do only the work that needs no consent, set gpu_skip_unconsented: true. "
UNFINISHED = "its turn was not finished, as the roll lost another host or a hook ended the play. Run again."
VANISHED = "it stopped answering in the middle of its change"


def goal_of(context: Context) -> Goal:
    return GOALS[context.run.opening["goal"]](context)


def plan(context: Context) -> Result:
    """A refusal ends the run, in a preview too. Each host's own reason is its failure."""
    try:
        return {"changed": _plan(context, goal_of(context))}
    except Refusal as refusal:
        context.run.close(refusal.by_host(live_hosts(context)), ends_playbook=True)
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
        host: " ".join(filter(None, (undone.get(host), errors.get(host)))) for host in (*undone, *errors)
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
    run.close({host: why for host, why in failures.items() if host in alive}, ends_playbook=bool(stopped))
    return result


def live_hosts(context: Context) -> list[str]:
    """Those that Ansible has not failed."""
    dropped = {host for host, why in context.run.of_hosts("failure").items() if why in (DROPPED, VANISHED)}
    return [host for host in context.run.opening["hosts"] if host not in dropped]


def _plan(context: Context, goal: Goal) -> bool:
    """Return whether that has changed anything itself."""
    run, surveys = context.run, context.run.surveys()
    if isinstance(goal, Site) and not goal.changes_nodes:
        refuse_bad_input(surveys)
        return False
    made, fleet = make_plan(goal, surveys)
    if (window := context.window) and made.has_work:
        made.lines.append(window.describe())
        if window.is_over:
            late = f"{window.why_left} Give a later time."
            made.obstacles += [(host, late) for host in made.turns or run.opening["hosts"][:1]]
    context.show(["PLAN", *made.lines] if made.has_work else [*made.lines, "PLAN: nothing to change"])
    has_cluster = goal.needs_cluster(surveys)
    made.require_consent(CONSENT + OR_SKIP if has_cluster else CONSENT)
    if has_cluster and made.has_work and not context.is_preview:
        context.take_claim()
        run.note("closed", made.closed)
        context.keep_jobs_off(False)
        goal.begin(made, fleet)
    run.note("excused", sorted(made.excused))
    for host, turn in made.turns.items():
        run.give_turn(
            host, turns.as_previewed(turn) if context.is_preview else turn, may_take=0 if turn.rolls else None
        )
    missed = left_out(surveys, fleet, made, has_cluster) if goal.needs_every_host else ()
    run.note("schedule", _schedule(made, goal, {host: f"left out: {why}." for host, why in missed}))
    return bool(made.closed)


def _schedule(made: Plan, goal: Goal, missed: dict[str, str]) -> Schedule:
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
        "planned": list(made.turns),
        "undone": missed | made.held,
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
    "conclude": conclude,
}
