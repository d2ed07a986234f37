"""One host's turn in a burn-in: whether it may be tested, and what came of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypedDict

from ....module_utils._base.record import NodeRecord
from ....module_utils._burn_in.readings import Readings
from ..._cluster.disruption import gpu_users
from ..._cluster.fleet import some
from ..._cluster.node_marks import CONFIG_LABEL, is_withdrawable
from ..._hostplan.sharing import is_mps
from ..._hostplan.survey import Surveyed
from ..._k8s.objects import KubeObject, full_name, labels_of

DEFAULT_DCGM_LEVEL = 2
MEMORY_SHARE = 0.9
UNIFIED_MEMORY_SHARE = 0.25  # where the card's memory is the machine's own, as on a GB10


class Skip(TypedDict):
    is_busy: bool  # else something is wrong
    reason: str


class Trial(TypedDict):
    """It is stored between tasks, so it is plain JSON. It has either `skip`, or `before` and `readings`."""

    skip: Skip | None
    before: NodeRecord | None
    readings: Readings | None
    after: NodeRecord | None  # None if the node could not be read again


class Route(TypedDict):
    way: Literal["now", "roll", "skip"]
    skip: Skip | None  # in the roll: what is said if its turn does not come


def skipped(skip: Skip) -> Trial:
    return {"skip": skip, "before": None, "readings": None, "after": None}


def route_of(survey: Surveyed, node: KubeObject | None, pods: Sequence[KubeObject]) -> Route:
    facts = survey["facts"]
    if unfit := why_untestable(facts):
        return Route(way="skip", skip=unfit)
    if node is None and facts["kubelet"]["is_running"]:
        reason = "it runs kubelet and is not a Node of this cluster, so pods cannot be kept off it"
        return Route(way="skip", skip={"is_busy": False, "reason": reason})
    busy = why_busy(facts, pods)
    has_strangers = any(not process.get("pod_uid") for gpu in facts["gpus"] for process in gpu["processes"])
    # The roll can stop only this collection's plugin, and no process outside Kubernetes.
    can_roll = node is not None and is_withdrawable(survey, node) and not has_strangers
    has_mps = node is not None and is_mps(labels_of(node).get(CONFIG_LABEL))  # its daemon may hold idle cards
    if can_roll and survey["allow_disruption"] and (busy or has_mps):
        return Route(way="roll", skip=busy)
    return Route(way="skip" if busy else "now", skip=busy)


def why_untestable(facts: NodeRecord) -> Skip | None:
    if facts["driver"]["state"] != "working" or not facts["gpus"]:
        return {
            "is_busy": False,
            "reason": f"the driver lists no card: {facts['driver']['message'] or 'there is none'}",
        }
    if facts["cuda"] and facts["cuda"]["state"] in ("absent", "hung", "failed"):
        return {"is_busy": False, "reason": f"CUDA does not start: {facts['cuda']['message']}"}
    return None


def why_busy(facts: NodeRecord, pods: Sequence[KubeObject]) -> Skip | None:
    users = sorted(map(full_name, gpu_users(pods)))
    processes = {
        f"{process.get('name')} (pid {process['pid']})" for gpu in facts["gpus"] for process in gpu["processes"]
    }
    if users or processes:
        return {"is_busy": True, "reason": f"its cards are in use by {some(users or sorted(processes))}"}
    return None


def memory_share(facts: NodeRecord) -> float:
    has_own_memory = all(gpu.get("memory_mib", 1) is not None or gpu.get("mig_enabled") for gpu in facts["gpus"])
    return MEMORY_SHARE if has_own_memory else UNIFIED_MEMORY_SHARE


def dcgm_level(facts: NodeRecord, asked: int | None) -> int:
    """DCGM refuses most MIG layouts."""
    if any(gpu.get("mig_enabled") for gpu in facts["gpus"]):
        return 0
    return DEFAULT_DCGM_LEVEL if asked is None else asked
