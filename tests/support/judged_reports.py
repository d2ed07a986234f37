"""Reports of made-up machines, with the verdicts of the real validation, burn-in and job test."""

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s.resource_slices import pools_of
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.fleet_report import (
    add_claims,
    fleet_report,
    gpu_pods,
    node_entry,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.summary import summarise
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.burn_in.trial import skipped
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.burn_in.verdicts import judge_hosts
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.job_test.rounds import run_rounds
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.verdict import Judged, Verdict

from lab.standins.image import slices
from support.api import over_ssh, without_ssh
from support.burn_in import readings_for
from support.cases import CASES, recorded_labels, settings, survey, working_facts
from support.claims import allocated, resource_slice
from support.gpu_stacks import GPU, Stack, gfd_labels
from support.job_pods import Machines
from support.reports import A100, NOON, T4, VERSION, pod

GONE = {"kind": "unreachable", "host": "gone", "reason": "ssh: connection timed out"}
AWAY = {"kind": "out-of-service", "host": "away", "reason": "at the vendor", "node_name": None, "address": None}
BUSY = skipped({"is_busy": True, "reason": "its cards are in use by jobs/train"})


def _report(judged, pods_by_node=None, has_claims=False):
    summary = summarise(judged, {})
    rows = zip(summary["nodes"], judged, strict=True)
    nodes = [node_entry(row, host, pods_by_node, has_claims) for row, host in rows]
    return fleet_report(nodes, summary["findings"], NOON)


def mixed_report(lists_pods=True, lists_claims=True):
    """A node for each way of offering cards, and a host that cannot be reached."""
    stack = Stack()
    surveys = [*_dra_nodes(stack), _mps_node(stack), *_hami_nodes(stack), GONE]
    pods = gpu_pods([pod("chat", "mps", count=3), pod("embed", "hami")])
    claims = [allocated("tune", "dra", "gpu-0"), allocated("notebook", "dra", "gpu-2-mig-1g5gb-0-1")]
    if lists_claims:
        add_claims(pods, claims, pools_of(stack.objects["resourceslices"]))
    return _report(list(stack.verdicts(*surveys).values()), pods if lists_pods else None, lists_pods and lists_claims)


def _dra_nodes(stack):
    driver, card = stack.dra_driver(), {**A100, "compute_capability": "8.0"}
    whole = {**card, "mig_enabled": False, "mig_instances": [], "mig_devices": []}
    for name, cards in {"dra": [whole, whole, card], "dra-dynamic": [whole]}.items():
        gpus = [{**gpu, "uuid": f"GPU-{name}-{index}"} for index, gpu in enumerate(cards)]
        machine = {"driver_version": "580.95.05", "cuda_version": "13.0", "machine": "server", "gpus": gpus}
        devices = slices.devices(machine)
        if name == "dra-dynamic":
            devices[0]["consumesCounters"] = [{"counterSet": "gpu-0-counter-set"}]
        stack.node(name, labels={f"{GPU}.present": "true"})
        stack.place(driver, name)
        stack.add("resourceslices", resource_slice(name, devices))
        yield over_ssh(machine, name)


def _mps_node(stack):
    case = next(case for case in CASES.values() if case.get("mps_daemon_commands") and GPU in case.get("capacity", ()))
    stack.node("mps", case["capacity"], {**recorded_labels(case)[-1], "plugin": "on"})
    plugin = stack.daemonset("nvidia-device-plugin-ctr", case["plugin_version"], nodeSelector={"plugin": "on"})
    stack.configure(plugin, {"mps": case["config"]}, DEFAULT_CONFIG="mps")
    stack.pod(plugin, "mps")
    stack.pod(stack.daemonset("mps-control-daemon-ctr", nodeSelector={"plugin": "on"}), "mps")
    return over_ssh(case, "mps")


def _hami_nodes(stack):
    hami = stack.hami()
    for name, offers in {"hami": 20, "hami-renamed": {"nvidia.com/vgpu": 20}}.items():
        stack.node(name, offers, {"gpu": "on", **gfd_labels(2, "NVIDIA-A100-SXM4-40GB")})
        stack.place(hami, name)
        yield without_ssh(name)


def burnt(name, machine="Server A", gpu=T4, trial=None, first_card=None, **figures):
    """A host with two cards, as (survey, trial). `figures` are those of both."""
    facts = working_facts("1eb8", "1eb8", gpu=gpu, machine=machine)
    readings = readings_for(facts, **figures | (first_card or {}))
    readings["devices"][1]["figures"] |= figures
    return survey(facts, name), trial or {"skip": None, "before": facts, "readings": readings, "after": facts}


def burnt_report(*hosts, unread=()):
    trials = {surveyed["host"]: trial for surveyed, trial in hosts}
    return _report(judge_hosts([*(surveyed for surveyed, _trial in hosts), *unread], trials, {}, settings()))


def job_test_report(machines, busy=(), rails=None):
    """`machines` and `rails` are by Node."""
    fleet, judged = Machines(machines), []
    seats = [seat._replace(why_not="its GPUs are in use") if seat.node in busy else seat for seat in fleet.seats]
    for name, (result, findings) in run_rounds(seats, fleet, on_cpu=False).items():
        result["rails"] = (rails or {}).get(name, [])
        judged.append(Judged(without_ssh(name), None, Verdict(findings), VERSION, None, None, job_test=result))
    return _report(judged)
