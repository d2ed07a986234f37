"""What the API server adds to a pod as it is created, and what makes it refuse one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from .._k8s.objects import KubeObject, amounts, container_requests, pod_requests, quantity
from .._k8s.scheduling import Toleration
from .nodes import Cluster
from .pod import Pod, all_containers
from .policies import Limit, Policies
from .words import amount, listed

CONTAINER_LISTS = ("initContainers", "containers")
# HAMi's scheduler counts these by itself, and no Node lists them.
HAMI_RESOURCES = ("nvidia.com/gpumem", "nvidia.com/gpumem-percentage", "nvidia.com/gpucores", "nvidia.com/priority")


def admitted(pod: Pod, namespace: str, policies: Policies, cluster: Cluster) -> Pod:
    """The pod as the scheduler would get it."""
    pod = _with_runtime_class(_within_limits(pod, policies.limits_in(namespace)), policies)
    if cluster.adds_tolerations:
        pod = with_resource_tolerations(pod)
    return as_counted(pod, cluster)


def as_counted(pod: Pod, cluster: Cluster) -> Pod:
    """In terms of the nodes' resources, where another scheduler divides the cards."""
    if share := pod.share:
        for node in cluster.nodes:
            node.add_share(share)
        pod = replace(pod, claimed={share.resource: share.cards})
    return _without_hami_resources(pod, cluster)


def with_resource_tolerations(pod: Pod) -> Pod:
    """The admission plugin ExtendedResourceToleration tolerates a taint that is named after a requested resource."""
    added = [Toleration(name, None, "NoSchedule") for name in pod.requests if "/" in name]
    return replace(pod, constraints=pod.constraints._replace(tolerations=[*pod.constraints.tolerations, *added]))


def _without_hami_resources(pod: Pod, cluster: Cluster) -> Pod:
    asked = [name for name in HAMI_RESOURCES if name in pod.requests]
    if not asked or not cluster.has_hami:
        return pod

    def without(resources: KubeObject | None) -> KubeObject:
        return {name: value for name, value in (resources or {}).items() if name not in asked}

    def stripped(container: KubeObject) -> KubeObject:
        resources = container.get("resources") or {}
        return {**container, "resources": {key: without(resources.get(key)) for key in ("limits", "requests")}}

    spec = {**pod.spec, **{key: list(map(stripped, pod.spec.get(key) or ())) for key in CONTAINER_LISTS}}
    return replace(pod, spec=spec, not_checked=(*pod.not_checked, f"HAMi's {listed(asked, 4)}"))


def pod_limits(spec: KubeObject) -> Counter[str]:
    """Added up as requests are."""

    def only_limits(holder: KubeObject) -> KubeObject:
        return {**holder, "resources": {"requests": (holder.get("resources") or {}).get("limits")}}

    lists = {key: list(map(only_limits, spec.get(key) or ())) for key in CONTAINER_LISTS}
    return pod_requests({**only_limits(spec), **lists})


def _with_runtime_class(pod: Pod, policies: Policies) -> Pod:
    runtime_class = policies.runtime_classes.get(pod.runtime_class)
    if runtime_class is None:
        if not pod.runtime_class or "RuntimeClass" in policies.unread:
            return pod
        present = f"it has {listed(sorted(policies.runtime_classes))}" if policies.runtime_classes else "it has none"
        refusal = f"a pod with runtimeClassName {pod.runtime_class}: the cluster has no such RuntimeClass ({present})"
        return replace(pod, refusals=(*pod.refusals, refusal))
    constraints = pod.constraints._replace(
        selector=[*pod.constraints.selector, *runtime_class.constraints.selector],
        tolerations=[*pod.constraints.tolerations, *runtime_class.constraints.tolerations],
    )
    overhead = runtime_class.overhead or pod.spec.get("overhead")
    return replace(pod, spec={**pod.spec, "overhead": overhead}, constraints=constraints)


def _within_limits(pod: Pod, limits: Sequence[Limit]) -> Pod:
    """With the defaults of the namespace's LimitRanges, and refused if it is outside their bounds."""
    if not limits:
        return pod
    spec = dict(pod.spec)
    for key in CONTAINER_LISTS:
        spec[key] = [_with_defaults(container, limits) for container in spec.get(key) or ()]
    refusals = [
        f"a pod, as the LimitRange {limit.range_name} {breach}" for limit in limits for breach in _breaches(spec, limit)
    ]
    return replace(pod, spec=spec, refusals=(*pod.refusals, *refusals))


def _with_defaults(container: KubeObject, limits: Sequence[Limit]) -> KubeObject:
    resources = container.get("resources") or {}
    own_limits = resources.get("limits") or {}
    ceilings, requests = dict(own_limits), {**own_limits, **(resources.get("requests") or {})}
    for limit in limits:
        if limit.type == "Container":
            ceilings, requests = {**limit.default_limit, **ceilings}, {**limit.default_request, **requests}
    return {**container, "resources": {"limits": ceilings, "requests": requests}}


def _breaches(spec: KubeObject, limit: Limit) -> Iterator[str]:
    if limit.type == "Pod":
        yield from _out_of_bounds("a pod", pod_requests(spec), pod_limits(spec), limit)
    elif limit.type == "Container":
        for container in all_containers(spec):
            requests, ceilings = container_requests(container), amounts(container["resources"]["limits"])
            yield from _out_of_bounds("a container", requests, ceilings, limit)
            for name, default in amounts(limit.default_limit).items():
                if ceilings[name] == default < requests[name]:
                    yield (
                        f"gives a container a limit of {amount(name, default)} {name}, "
                        f"which is below its request of {amount(name, requests[name])}"
                    )


def _out_of_bounds(what: str, requests: Mapping[str, int], ceilings: Mapping[str, int], limit: Limit) -> Iterator[str]:
    for name, most in amounts(limit.most).items():
        if (asked := max(ceilings.get(name, 0), requests.get(name, 0))) > most:
            yield f"allows {what} at most {amount(name, most)} {name}, and it asks for {amount(name, asked)}"
        elif name not in ceilings and limit.type == "Pod":
            yield f"needs {what} to have a limit for {name}"
    for name, least in amounts(limit.least).items():
        if (asked := requests.get(name, 0)) < least:
            yield f"needs {what} to ask for at least {amount(name, least)} {name}, not {amount(name, asked)}"
    for name, ratio in limit.most_ratio.items():
        if not 0 < ceilings.get(name, 0) <= requests.get(name, 0) * (quantity(str(ratio)) or 0):
            yield f"needs {what} to have a limit for {name} of at most {ratio} times its request"
