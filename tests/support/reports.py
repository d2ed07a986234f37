"""Made-up fleets, and their reports."""

from datetime import UTC, datetime

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.offerings import OwnPlugin
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.fleet_report import (
    fleet_report,
    gpu_pods,
    node_entry,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.table import row_for
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.finding import Finding
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.verdict import Judged, Verdict

from support.api import without_ssh
from support.cases import survey, working_facts

VERSION = (0, 20, 0)
NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
MARKUP = "</script><img src=x onerror=\"document.title='ran'\">]]>&amp; \\ {{ 6 * 7 }}{% raw %}"
UNHEALTHY = Finding("health.unhealthy", "the plugin marked 1 unhealthy", "Read `dmesg | grep NVRM` on the node.")
BALANCED = (("2g.10gb", 0, 2, 9856), ("1g.5gb", 2, 1, 4864), ("1g.5gb", 3, 1, 4864), ("3g.20gb", 4, 4, 19968))
T4 = {"name": "Tesla T4", "memory_mib": 15360}
H100 = {"name": "NVIDIA H100 80GB HBM3", "memory_mib": 81559}
A100 = {
    "name": "NVIDIA A100-SXM4-40GB",
    "memory_mib": 40960,
    "mig_capable": True,
    "mig_enabled": True,
    "mig_profiles": [{"name": "7g.40gb", "size": 8, "starts": [0], "most": 1, "id": 0}],
    "mig_instances": [
        {"id": start, "profile": profile, "start": start, "size": size, "computes": {0: int(profile[0])}}
        for profile, start, size, _memory in BALANCED
    ],
    "mig_devices": [
        {"gi": start, "ci": 0, "profile": profile, "memory_mib": memory} for profile, start, _size, memory in BALANCED
    ],
}


def node_object(name, resources, labels=None, **spec):
    counts = {key: str(count) for key, count in resources.items()}
    return {
        "metadata": {"name": name, "labels": labels or {}},
        "spec": spec,
        "status": {"capacity": counts, "allocatable": counts},
    }


def host(name, gpu=T4, cards=1, findings=(), offers=None, **variables):
    """A host that was read, as (survey, Node, findings)."""
    surveyed = survey(working_facts(*["20b0"] * cards, gpu=gpu), name, gpu_node_name=name, **variables)
    return surveyed, node_object(name, surveyed["capacity"] if offers is None else offers), findings


def unread_host(name, node=None):
    warning = Finding("host.not-checked", "the host was not read", "Give it SSH.", severity="warning")
    return without_ssh(name), node, [warning]


def labelled_host(name, offers, **labels):
    """One that was not read. `gpu_count` stands for the label nvidia.com/gpu.count."""
    labels = {f"nvidia.com/{key.replace('_', '.')}": str(value) for key, value in labels.items()}
    return unread_host(name, node_object(name, {"nvidia.com/gpu": offers}, labels))


def cordoned(made):
    made[1]["spec"]["unschedulable"] = True
    return made


def pod(name, node, resource="gpu", count=1):
    container = {
        "env": [{"name": "TOKEN", "value": "a-secret"}],
        "resources": {"limits": {f"nvidia.com/{resource}": str(count)}},
    }
    return {"metadata": {"name": name, "namespace": "jobs"}, "spec": {"nodeName": node, "containers": [container]}}


def judged(surveyed, node, version=VERSION):
    offering = OwnPlugin(node) if node else None
    return Judged(surveyed, node, Verdict([]), version, surveyed.get("config"), surveyed.get("capacity"), offering)


def report_of(*hosts, pods=(), time=NOON):
    pods_by_node = None if pods is None else gpu_pods(pods)
    nodes = [
        node_entry(row_for(judged(surveyed, node), found, None), judged(surveyed, node), pods_by_node)
        for surveyed, node, found in hosts
    ]
    findings = [finding.of(surveyed["host"]) for surveyed, _node, found in hosts for finding in found]
    return fleet_report(nodes, findings, time)


def varied_report():
    """A node for each question that the page must answer."""
    return report_of(
        host("sick", H100, 8, [UNHEALTHY], {"nvidia.com/gpu": 7}),
        host("idle", H100, 8),
        host("busy", H100, 8),
        cordoned(host("closed", H100, 4)),
        host("sliced", cards=2, gpu_replicas=8),
        host("small-free", A100),
        host("small-taken", A100),
        host("l4", {"name": "NVIDIA L4"}),
        host("big", {"name": "NVIDIA L40S"}),
        labelled_host("unread", 40),
        pods=[
            pod("train-1", "busy", count=5),
            pod("train-10", "sliced", count=2),
            pod("notebooks", "small-taken", "mig-1g.5gb", 2),
        ],
    )


def hostile_report():
    """Markup wherever text from a node or the cluster can arrive."""
    finding = Finding("plugin.crashing", f"its log says \x1b[31m\x00\udcff{MARKUP}", MARKUP)
    labels = {"nvidia.com/gpu.product": MARKUP, "nvidia.com/gpu.count": "1", "nvidia.com/cuda.driver.major": MARKUP}
    return report_of(
        host(f"a\n{MARKUP}", {**T4, "name": MARKUP}, findings=[finding]),
        unread_host("b", node_object("b", {"nvidia.com/gpu": 1}, labels)),
        unread_host("c"),
        pods=[pod(MARKUP, "b")],
    )


def burn_in_report(model="NVIDIA H100 80GB HBM3"):
    """A sound host, one with a card at half speed, and a busy one. None of them is a Node."""

    def card(index, speed):
        is_fast = speed >= 2000
        copy = {"name": "on-card", "gb_per_second": speed, "median": 2800.0, "floor": 2000.0, "passed": is_fast}
        upload = {"name": "to-card", "gb_per_second": 52.0 + index, "median": None, "floor": None, "passed": True}
        copy["server"], upload["server"] = None, "Server A, x16 slot"
        identity = {"name": f"GPU {index}", "index": index, "uuid": f"GPU-{index}", "model": model}
        outcome = {"outcome": "passed", "reason": ""} if is_fast else {"outcome": "failed", "reason": "it is slow"}
        return identity | outcome | {"tested_mib": 72000, "measurements": [copy, upload]}

    slow = Finding("burn-in.slow", "GPU 1 copies at 1400 GB/s", "Reseat it.", severity="error")
    busy = Finding("burn-in.busy", "a pod holds a card", "Wait.", severity="warning")
    hosts = {
        "sound": ("passed", "", [card(0, 2800.0), card(1, 2801.0)], []),
        "slow": ("failed", "GPU 1 is slow", [card(0, 2700.0), card(1, 1400.0)], [slow]),
        "busy": ("not-measured", "a pod holds a card", [], [busy]),
    }
    nodes, findings = [], []
    for name, (outcome, reason, cards, found) in hosts.items():
        burn_in = {"outcome": outcome, "reason": reason, "dcgm": None, "cards": cards}
        result = Judged(host(name, H100, 2)[0], None, Verdict(found), VERSION, None, None, burn_in=burn_in)
        nodes.append(node_entry(row_for(result, found, None), result, None))
        findings += [finding.of(name) for finding in found]
    return fleet_report(nodes, findings, NOON)
