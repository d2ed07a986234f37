"""What a rolling update needs beyond the steady state, and whether it can finish."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._k8s.objects import KubeObject, annotations_of, container_requests, gpu_requests, labels_of
from .nodes import pod_name
from .pod import Pod
from .results import RollingUpdate
from .words import counted, listed
from .workload import Group, Workload, gpus_needed

# Why there is no room for a workload as these groups, beside these old pods of its own. None if there is room.
Obstacle = Callable[[Sequence[Group], Sequence[KubeObject]], str | None]


class Update(NamedTuple):
    result: RollingUpdate
    blockers: list[str]  # the old pods that keep the manifest's pods out, if applying it starts such an update


def rolling_update(workload: Workload, own_pods: Sequence[KubeObject], obstacle: Obstacle) -> Update | None:
    """None for a workload that stops an old pod before it starts a new one, or that has no GPU."""
    groups = workload.shape.groups
    surging = [(group, group.surge) for group in groups if group.surge and group.replicas]
    needs = dict(gpus_needed(group._replace(replicas=surge.most) for group, surge in surging))
    if not needs:
        return None
    least = [group._replace(replicas=surge.least) for group, surge in surging if surge.least]
    extra = listed([f"{count} more {resource}" for resource, count in needs.items()])
    start = f"a rolling update of {workload.title} asks for up to {extra}"

    def update(can_finish: bool, reason: str, blockers: Sequence[KubeObject] = ()) -> Update:
        name = f"{workload.kind.name}/{workload.name}"
        result: RollingUpdate = {"workload": name, "needs": needs, "can_finish": can_finish, "reason": reason}
        return Update(result, [pod_name(pod) for pod in blockers])

    if not least:
        return update(True, f"{start}, and can finish without that, as it may stop old pods first")
    old_pods = _outdated(groups[0], own_pods)[: groups[0].replicas] if len(groups) == 1 else []
    if old_pods:
        wanted = [groups[0]._replace(replicas=groups[0].replicas + least[0].replicas - len(old_pods))]
    else:
        wanted = [
            group._replace(replicas=group.replicas + (group.surge.least if group.surge else 0)) for group in groups
        ]
    if (why := obstacle(wanted, old_pods)) is None:
        return update(True, f"{start}, and there is room for it to finish")
    first = listed([counted(group.replicas, f"new {group.noun}") for group in least])
    stuck = f"it must start {first} before it stops an old one, and {why}. {surging[0][1].cure}"
    if old_pods:
        return update(False, f"the rolling update of {workload.title} waits for ever: {stuck}", old_pods)
    return update(False, f"{start}, and would wait for ever: {stuck}")


def _outdated(group: Group, own_pods: Sequence[KubeObject]) -> list[KubeObject]:
    """The pods with a node that the manifest would replace."""
    placed = [pod for pod in own_pods if pod["spec"].get("nodeName") and not pod["metadata"].get("deletionTimestamp")]
    # After `kubectl rollout restart`, only the hash tells the old pods from the new.
    waiting = [pod for pod in own_pods if not pod["spec"].get("nodeName") and not _differs(group.pod, pod)]
    new_hashes = {labels_of(pod).get("pod-template-hash") for pod in waiting}
    return [
        pod
        for pod in placed
        if _differs(group.pod, pod) or (new_hashes and labels_of(pod).get("pod-template-hash") not in new_hashes)
    ]


def _differs(template: Pod, pod: KubeObject) -> bool:
    """In what the template states. The API server adds much to a pod, so the rest cannot be compared."""
    spec = pod["spec"]
    if gpu_requests({"spec": template.spec}) != gpu_requests(pod):
        return True
    if template.runtime_class not in ("", spec.get("runtimeClassName")):
        return True
    if _lacks(annotations_of(pod), template.annotations):
        return True
    if _lacks(spec.get("nodeSelector") or {}, template.spec.get("nodeSelector") or {}):
        return True
    by_name = {container.get("name"): container for container in spec.get("containers") or ()}
    for container in template.spec["containers"]:
        live = by_name.get(str(container.get("name")))
        if live is None and not template.is_partial:
            return True
        if live is not None and _container_differs(container, live):
            return True
    return False


def _lacks(live: KubeObject, stated: KubeObject) -> bool:
    return any(str(value).lower() != str(live.get(key)).lower() for key, value in stated.items() if value is not None)


def _container_differs(stated: KubeObject, live: KubeObject) -> bool:
    if any(stated.get(key) and stated[key] != live.get(key) for key in ("image", "command", "args")):
        return True
    requests = container_requests(live)
    if any(requests[name] != count for name, count in container_requests(stated).items()):
        return True
    values = [(variable.get("name"), variable.get("value")) for variable in live.get("env") or ()]
    variables = stated["env"] if isinstance(stated.get("env"), list) else []
    plain = [variable for variable in variables if isinstance(variable, dict) and variable.get("value")]
    return any((variable.get("name"), variable["value"]) not in values for variable in plain)
