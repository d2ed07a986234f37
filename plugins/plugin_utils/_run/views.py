"""What the playbooks ask of a run: whose play it is, and what each host's tasks need. It imports no cluster client."""

from __future__ import annotations

from collections.abc import Callable

from .._hostplan.removal_plan import plan_removal
from .._nvidia.dcgm import dcgm_packages
from .run import Run

MOST_ROUNDS = 64  # Ansible keeps each of them in memory for each host
TITLES = {
    "diagnose": "Judge the node, and choose its next remedy",
    "cordon": "Cordon the node",
    "free": "Free the GPUs",
    "unused": "Make sure that the GPUs are still unused",
    "preflight": "Have the new kubeadm check the cluster",
    "backup": "Save the control plane's backup",
    "kubeadm": "Upgrade with kubeadm",
    "kubelet": "Upgrade kubelet",
    "certificates": "Renew the certificates",
    "test": "Test the cards",
    "tried": "Note on the Node what was tried",
    "read": "Read the result",
    "resume": "Start the plugin",
    "validate": "Validate the node",
    "job-test": "Run the job test",
    "uncordon": "Uncordon the node",
    "keep": "Keep the node out for maintenance",
    "leave": "Remove the collection's marks from the Node",
    "end": "End the turn",
}


def hosts_of(run: Run, play: str) -> list[str]:
    """A run that is over has no play left but its verdict."""
    if (verdict := run.verdict) is None:
        return [] if play == "failed" else PLAYS[play](run)
    if play != "failed" or not (failed := list(verdict["failures"])):
        return []
    # Ansible ends the whole playbook with a play in which every host fails.
    return failed if verdict["ends_playbook"] else failed + _one_host(run, but=failed)


def steps_of(run: Run, host: str) -> list[dict[str, object]]:
    """Each with the task file of the role gpu_node that takes it.

    Ansible runs an include that two hosts share once, where the first host has it. By `among`, they share all or none.
    """
    steps = run.next_steps(host)
    return [
        {"id": step, "among": steps, "title": TITLES.get(step), "file": "controller" if step in TITLES else step}
        for step in steps
    ]


def next_rounds(run: Run) -> list[int]:
    """Their numbers. Those that come after the roll's end do nothing."""
    taken = run.recall("rounds") or 0
    return list(range(taken + 1, taken + 2 + min(taken // 4, MOST_ROUNDS)))


def is_rolling(run: Run, host: str) -> bool:
    return not run.recall("rolled") and bool(run.steps_left(host))


def host_view(run: Run, host: str) -> dict[str, object]:
    if (run.recall("survey", host) or {}).get("kind") == "out-of-service":
        return {"steps": []}
    survey, turn = run.survey(host), run.turn(host)
    facts, driver = survey["facts"], survey["facts"]["driver"]
    return {
        "steps": survey["steps"] if turn else [],
        "work": survey["work"],
        "allow_disruption": survey["allow_disruption"],
        "hooks": survey["hooks"],
        "reboot_timeout": survey["reboot_timeout"],
        "has_persistence_daemon": driver["has_persistence_daemon"],
        "loaded_modules": driver["loaded_modules"],
        "runs_fabric_manager": facts["fabric"]["is_running"],
        "package_manager": facts["system"]["package_manager"],
        "dcgm_packages": dcgm_packages(facts),
        "uses_mig_manager": bool(turn and turn.uses_mig_manager),
        "bus_ids": turn.bus_ids if turn else [],
        "leaves_cluster": bool(turn and turn.leaves_cluster),
        "removal": plan_removal(facts, survey["remove_packages"]),
    }


def _one_host(run: Run, but: list[str] | None = None) -> list[str]:
    """It lends its variables to a step that runs once. It must be one that Ansible has not failed."""
    schedule, failed = run.schedule, {*run.names_with("failure"), *(but or ())}
    in_service = set(schedule["in_service"] if schedule else ())
    for host in run.opening["hosts"]:
        if host not in failed and not (host in in_service and run.next_steps(host)):
            return [host]
    return []


def _cleaning(run: Run) -> list[str]:
    if (schedule := run.schedule) is None or run.recall("stopped"):
        return []
    has_left = (host for host in schedule["planned"] if not run.progress(host)["put_off"] and not run.steps_left(host))
    return [host for host in has_left if run.recall("failure", host) is None]


def _with_rails(run: Run) -> list[str]:
    jobs = run.recall("rails") or {}
    return sorted({*jobs, *(job["partner"] for job in jobs.values() if job["partner"])})


PLAYS: dict[str, Callable[[Run], list[str]]] = {
    "others": lambda run: [host for host in run.scope.get("others", ()) if host not in run.opening["hosts"]],
    "planning": _one_host,
    "suspects": lambda run: (run.recall("repair") or {}).get("suspects", []),
    "in_service": lambda run: schedule["in_service"] if (schedule := run.schedule) else [],
    "installing": lambda run: _one_host(run) if (schedule := run.schedule) and schedule["installs"] else [],
    "rolling": lambda run: schedule["rolling"] if (schedule := run.schedule) else [],
    "removing": lambda run: _one_host(run) if run.schedule and not run.recall("stopped") else [],
    "cleaning": _cleaning,
    "rails": _with_rails,
}
