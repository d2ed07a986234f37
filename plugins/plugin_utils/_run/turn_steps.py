"""The steps of one node's turn that run on the controller."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from ...module_utils._base.errors import GpuError
from .._cluster import fence
from .._cluster.changes import make_changes
from .._cluster.drain import NodeBusy
from .._cluster.gpu_operator.mig_manager import partition
from .._cluster.jobs.membership import Jobs
from .._cluster.node_marks import needs_marks, runs_plugin
from .._cluster.node_notes import remember_cards
from .._cluster.node_state import NodeState
from .._cluster.rdma.offering import offer_changes
from .._cluster.removal import remove_marks
from .._cluster.turn import Turn
from .._evidence.change_log import Outcome
from .._hostplan.reboot_plan import why_no_driver_after_boot
from .._hostplan.sharing import config_name, is_mps
from .._repair.fleet_repair import note_remedy
from .._report.summary import summarise
from .._report.table import describe_finding, render
from .._validate.burn_in.judging import judge_trials
from .._validate.checks.bus import lost_card_findings
from .._validate.checks.host import host_findings
from .._validate.checks.setup import HARDWARE_ONLY
from .._validate.validation import validate
from . import kubeadm_steps, turns
from .context import Context, Host, Result
from .goals.burn_in import test_cards
from .goals.owed_reboots import note_done
from .goals.repair import Repair
from .job_condition import measure_before, require_as_before
from .rounds.evicting import evict_crew_s_jobs, note_interruptions

CHANGED: Result = {"changed": True}
STAYS_OUT = "The node stays cordoned. Fix the cause and run the playbook again, which finishes this node first."
UNCHANGED = "The node was not changed, and is no longer out of service for this roll."


def take_step(context: Context, host: Host, name: str, is_planned: bool = False) -> Result:
    """The steps that a host's own tasks call are not in the plan."""
    run, turn = context.run, context.run.turn(host.host_name)
    if turn is None:
        raise GpuError("The plan has no work for this host.")
    # After a reboot the API server may not answer yet.
    if turn.node and not context.is_preview and name not in ("rebooted", "read", "loaded", "end"):
        context.keep_claim()
    if is_planned:
        due, progress = run.next_steps(host.host_name), run.progress(host.host_name)
        if name != next((step for step in due if step in TURN_STEPS), None):
            raise GpuError(f"The step {name} is not the next of this host's turn. Run the playbook from its start.")
        run.note("progress", {**progress, "taken": progress["taken"] + due.index(name) + 1}, host.host_name)
    try:
        result = TURN_STEPS[name](context, host, turn)
    except NodeBusy as busy:
        if name not in ("cordon", "free"):  # its change has begun
            raise
        leave_for_later(context, host.host_name, turn, str(busy), has_begun=True)
        return {}
    # Any other node has yet to get its plugin, or to be cleaned.
    is_whole = not turn.node or (turn.rolls and turn.ending != "leave")
    if is_planned and is_whole and not run.steps_left(host.host_name):
        context.journal.end({context.journal.subject(host.host_name): ("done", None)})
    return result


def leave_for_later(context: Context, host: str, turn: Turn, why: str, has_begun: bool = False) -> None:
    """For a node whose change has not begun. The roll goes on."""
    run = context.run
    is_in_hand = bool(run.recall("in-hand", turn.node))
    rest = turns.put_off(turn)
    run.give_turn(
        host, rest if has_begun or is_in_hand or run.next_steps(host) else rest._replace(steps=[]), put_off=why
    )
    if is_in_hand:
        context.keep_claim()
        context.roll().stop(turn.node, why)
        context.let_go(turn.node)
    if has_begun or is_in_hand:
        context.say(why)
    context.journal.end({context.journal.subject(host): ("put-off", why)})


def stop(context: Context, host: str, reason: str) -> Result:
    """After a task of the turn has failed. The host fails in the verdict, so that the other hosts get theirs."""
    run, turn, outcome = context.run, context.run.turn(host), "Fix the cause, and run again."
    if turn and run.recall("in-hand", turn.node):
        try:
            context.keep_claim()
            outcome = STAYS_OUT if context.roll().stop(turn.node, reason) else UNCHANGED
            context.let_go(turn.node)
        except GpuError as error:
            outcome = f"The node could not be given back. {error}"
    run.note(
        "failure",
        f'{host} stopped at the task "{reason.partition(": ")[0]}": {reason.partition(": ")[2]} {outcome}',
        host,
    )
    if (schedule := run.schedule) and host in schedule["rolling"]:
        run.note("stopped", host)
    undoes_hook = bool(turn and outcome == UNCHANGED and turns.put_off(turn).steps)
    return {"changed": outcome == STAYS_OUT, "undoes_hook": undoes_hook}


def note_failed_turn(context: Context, host: Host) -> None:
    """Once the node has been given back, as a sick host may take long to answer."""
    _end_line(context, host, "failed", context.run.recall("failure", host.host_name))


def end_role(context: Context, host: Host, turn: Turn) -> Result:
    """For a role that does one part of a host, and takes no other step."""
    _end_line(context, host, "done", None)
    return {}


def _end_line(context: Context, host: Host, outcome: Outcome, error: str | None) -> None:
    subject, is_read = context.journal.subject(host.host_name), False
    if context.journal.is_open(subject):
        with suppress(GpuError):  # this reading is only for the log
            host.survey_again()
            is_read = True
        context.journal.end({subject: (outcome, error)}, is_read)


def cordon(context: Context, host: Host, turn: Turn) -> Result:
    run, schedule = context.run, context.run.schedule
    with run.alone():  # two hosts at once could both take the last place that gpu_roll_batch leaves
        context.take_in_hand(turn.node)
        context.roll().cordon(turn, run.place(host.host_name)["name"])
    context.journal.begin_turns([host.host_name])
    if turn.ending != "leave":
        remember_cards(context.control, run.survey(host.host_name), turn.node)
    if schedule:
        rolling = schedule["rolling"]
        number = sum("cordon" not in run.steps_left(other) for other in rolling)
        context.say(f"{host.host_name}: node {number} of {len(rolling)} is out of service")
    return CHANGED


def free(context: Context, host: Host, turn: Turn) -> Result:
    evicted = evict_crew_s_jobs(context, host.host_name)
    if turn.node in (context.run.recall("closed") or ()):  # its cordon does that now, and its own pods must start
        context.keep_jobs_off(True)
    roll = context.roll(host)
    if turn.tests_jobs:
        roll.when_idle = partial(measure_before, context)
    return {"changed": True, "evicted": evicted + roll.free([turn])}


def require_unused(context: Context, host: Host, turn: Turn) -> Result:
    context.roll(host).require_unused(turn)
    return {}


def prepare_reboot(context: Context, host: Host, turn: Turn) -> Result:
    # On a cluster, only a node that the plan rolls may be rebooted.
    if not turn.has_consent or (turn.node and not turn.rolls):
        raise GpuError(
            "The change needs a reboot. Run again with gpu_allow_disruption=true, or reboot the node yourself and "
            "run again."
        )
    if context.run.survey(host.host_name)["is_controller"]:
        raise GpuError(
            "The change needs a reboot, and this is the machine that runs Ansible. Reboot it yourself, then run again."
        )
    # A wait may have lasted days, and a reboot may not have been planned.
    if danger := why_no_driver_after_boot(host.read_facts()):
        raise GpuError(f"The node is not rebooted, as {danger}")
    context.journal.update(context.journal.subject(host.host_name))
    if turn.rolls and turn.drain == "evict" and turn.evicts != "all pods":
        note_interruptions(context, Jobs(context.kube).among(context.kube.active_pods(turn.node)))
    evicted = context.roll(host).empty(turn) if turn.rolls else []
    return {"changed": bool(evicted), "evicted": evicted}


def wait_after_reboot(context: Context, host: Host, turn: Turn) -> Result:
    if turn.rolls:
        context.control.wait_for_api_server(turn.node, context.run.survey(host.host_name)["reboot_timeout"])
    return {}


def have_manager_partition(context: Context, host: Host, turn: Turn) -> Result:
    survey = context.run.survey(host.host_name)
    make_changes(context.installation.configs_for(survey), check_mode=False)
    partition(context.control, turn.node, survey, context.keep_claim)
    return CHANGED


def read_result(context: Context, host: Host, turn: Turn) -> Result:
    if not context.is_preview:
        host.survey_again()
    return {}


def require_driver(context: Context, host: Host, turn: Turn) -> Result:
    if not context.is_preview and (driver := host.survey_again()["facts"]["driver"])["state"] != "working":
        raise GpuError(f"The driver does not work: {driver['message']} Read `dkms status` and `dmesg` on the node.")
    return {}


def note_tried(context: Context, host: Host, turn: Turn) -> Result:
    given_up = None
    if turn.remedy == "burn-in":
        trials = {host.host_name: context.run.recall("trial", host.host_name)}
        burn_in = judge_trials(trials, context.settings["gpu_burn_in_dcgm_level"])[host.host_name].burn_in
        if burn_in["outcome"] == "not-measured":
            raise GpuError(f"Its burn-in proved nothing, so it stays fenced: {burn_in['reason']}.")
        if burn_in["outcome"] == "failed":
            given_up = f"it failed its burn-in ({burn_in['reason']})"
    if turn.remedy == "restart":  # the other remedies have stopped the plugin already
        context.control.pause_plugin([context.control.read(turn.node)])
    if turn.remedy:
        note_remedy(context.control, turn.node, turn.remedy, given_up)
    return CHANGED


def resume(context: Context, host: Host, turn: Turn) -> Result:
    control, survey = context.control, context.run.survey(host.host_name)
    config = survey["config"]
    if config is None or turn.ending != "validate":  # its config stays as it is
        control.resume_plugin(control.read(turn.node))
        return CHANGED
    make_changes(context.installation.configs_for(survey), check_mode=False)
    node = control.read(turn.node)
    is_as_wanted = runs_plugin(node) and not needs_marks(survey, node, context.settings["nvidia_device_plugin_release"])
    # A node that still runs its plugin was not drained, and MPS jobs would end with their daemon.
    if not (is_as_wanted and is_mps(config_name(config))):
        control.assign([(node, survey)])
    return CHANGED


def validate_node(context: Context, host: Host, turn: Turn) -> Result:
    survey = context.run.survey(host.host_name)
    if "rdma" in survey["parts"]:
        hosts = [(survey, context.control.read(turn.node))]
        with context.run.alone():  # two hosts of a batch may need the same DaemonSet
            make_changes(offer_changes(context.kube, context.settings["gpu_rdma_plugin_image"], hosts), False)
    if turn.has_plugin:
        result = summarise(validate(context.kube, context.settings, [survey], is_rolling=True), {})
        # An error is the task's message, which the roll leaves on the Node.
        context.show(render(result["nodes"], [found for found in result["findings"] if found["severity"] != "error"]))
        errors = list(result["errors"].values())
    else:  # whatever offers its cards, the host must be as sound as it was
        findings = list(lost_card_findings(survey, context.control.read(turn.node)))
        if turn.had_driver or "driver" in survey["parts"]:
            findings += host_findings(survey["facts"], survey["count"], HARDWARE_ONLY)
        errors = [describe_finding(found.of(host.host_name)) for found in findings if found.severity == "error"]
    if errors:
        raise GpuError(errors[0])
    return {}


def uncordon(context: Context, host: Host, turn: Turn) -> Result:
    if turn.has_plugin and turn.ending == "validate":
        context.control.let_plugin_settle(turn.node)
    if turn.ends_maintenance:
        fence.lift(context.control, turn.node, forgets_cures=True)
    if any(step.id in ("reboot", "patch") for step in turn.steps):
        note_done(context.kube, context.control.read(turn.node))
    context.roll().put_back(turn.node)
    return _let_go(context, host, turn)


def keep_out(context: Context, host: Host, turn: Turn) -> Result:
    context.roll().keep_out(turn.node, turn.reason)
    return _let_go(context, host, turn)


def leave(context: Context, host: Host, turn: Turn) -> Result:
    """It no longer counts as out of service. One in maintenance, or about to be reset, keeps its cordon."""
    state = NodeState(context.control.read(turn.node))
    remove_marks(context.control, state.node)
    context.roll().put_back(turn.node, stays_cordoned=turn.leaves_cluster or state.maintenance is not None)
    return _let_go(context, host, turn)


def diagnose(context: Context, host: Host, turn: Turn) -> Result:
    is_first = context.run.progress(host.host_name)["taken"] == 1
    return {"changed": Repair(context).diagnose(host, turn, is_first)}


def _let_go(context: Context, host: Host, turn: Turn) -> Result:
    if (schedule := context.run.schedule) and (kind := schedule["kinds"].get(host.host_name)):
        context.run.note("proven", True, kind)
    context.let_go(turn.node)
    return CHANGED


TURN_STEPS: dict[str, Callable[[Context, Host, Turn], Result]] = {
    "diagnose": diagnose,
    "cordon": cordon,
    "free": free,
    "unused": require_unused,
    "rebooting": prepare_reboot,
    "rebooted": wait_after_reboot,
    "partition": have_manager_partition,
    "preflight": kubeadm_steps.check_upgrade,
    "backup": kubeadm_steps.back_up,
    "kubeadm": kubeadm_steps.upgrade_with_kubeadm,
    "kubelet": kubeadm_steps.upgrade_kubelet,
    "certificates": kubeadm_steps.renew_certificates,
    "reset-node": kubeadm_steps.reset_node,
    "test": test_cards,
    "tried": note_tried,
    "read": read_result,
    "loaded": require_driver,
    "resume": resume,
    "validate": validate_node,
    "job-test": require_as_before,
    "uncordon": uncordon,
    "keep": keep_out,
    "leave": leave,
    "end": lambda context, _host, turn: {"changed": context.is_preview and not turn.is_hold},
    "done": end_role,
}
