"""Whether a namespace's ResourceQuotas let pods be created."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from .._k8s.objects import GPU_RESOURCE, KubeObject, pod_requests
from .admission import pod_limits
from .pod import all_containers
from .policies import Quota, Scope
from .words import amount, listed
from .workload import Group

COMPUTE = ("cpu", "memory")  # a quota on either makes every container state it
NATIVE = (*COMPUTE, "ephemeral-storage")


def used_by_others(quota: Quota, own_pods: Sequence[KubeObject], other_pods: Sequence[KubeObject]) -> Counter[str]:
    """A quota's status lags behind the pods, and the API server goes by the status."""
    return (quota.used - used_by(quota, own_pods)) | used_by(quota, other_pods)


def used_by(quota: Quota, pods: Sequence[KubeObject]) -> Counter[str]:
    used: Counter[str] = Counter()
    for pod in pods:
        if _namespace(pod) == quota.namespace and _covers(quota, pod["spec"]):
            used.update(_charge(pod["spec"]))
    return used


def quota_refusals(quota: Quota, groups: Sequence[Group], used: Counter[str]) -> Iterator[str]:
    """`groups` are those in the quota's namespace."""
    title = f"the ResourceQuota {quota.namespace}/{quota.name}"
    covered = [group for group in groups if _covers(quota, group.pod.spec)]
    needed: Counter[str] = Counter()
    for group in covered:
        needed.update({key: count * group.replicas for key, count in _charge(group.pod.spec).items()})
    for key, hard in sorted(quota.hard.items(), key=lambda entry: "/" not in entry[0]):
        if needed[key] and used[key] + needed[key] > hard:
            resource = key.removeprefix("requests.").removeprefix("limits.")
            allowed, taken, asked = (amount(resource, count) for count in (hard, used[key], needed[key]))
            in_use = f", of which {taken} in use," if used[key] else ","
            yield f"{title} allows {allowed} {key}{in_use} and it needs {asked}"
    for group in covered:
        if not group.pod.is_partial and (missing := _unstated(quota, group.pod.spec)):
            yield f"{title} refuses a pod unless each container sets {listed(missing, 4)}"


def idle_gpu_entries(quota: Quota) -> list[str]:
    """The API server takes these, and never enforces them."""
    return [key for key in quota.hard if GPU_RESOURCE.fullmatch(key.removeprefix("limits."))]


def quota_not_checked(quota: Quota, groups: Sequence[Group]) -> Iterator[str]:
    counts_objects = (key.startswith("count/") and key != "count/pods" for key in quota.hard)
    if any(counts_objects) or any("storage" in key and "ephemeral" not in key for key in quota.hard):
        yield f"the objects and storage that the ResourceQuota {quota.name} limits"
    has_no_class = any(not group.pod.spec.get("priorityClassName") for group in groups)
    if has_no_class and any(scope.name == "PriorityClass" for scope in quota.scopes):
        yield f"whether a default priority class brings it under the ResourceQuota {quota.name}"


def _namespace(pod: KubeObject) -> str:
    return str((pod.get("metadata") or {}).get("namespace", "default"))


def _charge(spec: KubeObject) -> Counter[str]:
    """Under each name that a quota may have for it."""
    charge, limits = Counter({"pods": 1, "count/pods": 1}), pod_limits(spec)
    for name, count in pod_requests(spec).items():
        charge[f"requests.{name}"] = count
        if name in NATIVE or name.startswith("hugepages-"):
            charge[name] = count
    charge.update({f"limits.{name}": limits[name] for name in NATIVE})
    return charge


def _unstated(quota: Quota, spec: KubeObject) -> list[str]:
    if spec.get("resources"):  # amounts for the whole pod lift the rule
        return []
    missing = set()
    for container in all_containers(spec):
        resources = container.get("resources") or {}
        limits, requests = resources.get("limits") or {}, resources.get("requests") or {}
        for name in COMPUTE:
            if f"limits.{name}" in quota.hard and name not in limits:
                missing.add(f"limits.{name}")
            if quota.hard.keys() & {name, f"requests.{name}"} and name not in limits and name not in requests:
                missing.add(f"requests.{name}")
    return sorted(missing)


def _covers(quota: Quota, spec: KubeObject) -> bool:
    return all(_is_in_scope(scope, spec) for scope in quota.scopes)


def _is_in_scope(scope: Scope, spec: KubeObject) -> bool:
    if scope.name in ("Terminating", "NotTerminating"):
        return (spec.get("activeDeadlineSeconds") is not None) == (scope.name == "Terminating")
    if scope.name in ("BestEffort", "NotBestEffort"):
        requests = pod_requests({**spec, "overhead": None})
        return any(requests[name] for name in COMPUTE) == (scope.name == "NotBestEffort")
    if scope.name == "PriorityClass":
        priority = spec.get("priorityClassName")
        is_listed = priority in scope.values if scope.operator in ("In", "NotIn") else bool(priority)
        return is_listed == (scope.operator in ("In", "Exists"))
    return False  # scopes of volumes, and of pod affinity, which is not checked
