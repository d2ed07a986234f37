"""What one pod template asks of a node."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from .._k8s.objects import GPU_RESOURCE, container_requests, pod_requests, quantity
from .._k8s.scheduling import REQUIRED, Constraints
from .constraints import parse_constraints
from .fields import Field


class Pod(NamedTuple):
    requests: Counter[str]
    largest_container: Counter[str]
    constraints: Constraints
    warnings: list[str]


def parse_pod(spec: Field) -> Pod:
    if not spec.at("containers").elements():
        raise spec.at("containers").error("is missing or empty. Check its spelling and indentation")
    containers = spec.at("initContainers").elements() + spec.at("containers").elements()
    _check_quantities(spec.at("overhead"))
    warnings = [warning for each in (spec, *containers) for warning in _check_resources(each.at("resources"))]
    largest: Counter[str] = Counter()
    for container in containers:
        if not container.entries():
            raise container.error("is empty")
        for name in sorted(container.entries().keys() & {"limits", "requests"}):
            raise container.at(name).error("belongs under resources. Indent it further")
        largest |= container_requests(container.value)
    if unchecked := _unchecked(spec, containers):
        warnings.append(f"Not checked, and may still keep a pod waiting: {', '.join(unchecked)}.")
    return Pod(pod_requests(spec.value) + Counter(pods=1), largest, parse_constraints(spec), warnings)


def _check_resources(resources: Field) -> list[str]:
    """Raise on what cannot be counted, and return what the API server would refuse."""
    for name, field in resources.entries().items():
        if name not in ("limits", "requests", "claims"):
            raise field.error("is not a field of resources. Amounts go under limits or requests")
    limits, requests = (_check_quantities(resources.at(key)) for key in ("limits", "requests"))
    return [
        f"The API server will refuse {resources.path}: {name} needs a limit equal to its request."
        for name, count in requests.items()
        if limits.get(name) != count
    ]


def _check_quantities(resources: Field) -> dict[str, int]:
    """Return the GPUs among them."""
    gpus = {}
    for name, field in resources.entries().items():
        value = quantity(field.text())
        if value is None or not isinstance(field.value, (str, int, float)):
            raise field.error(f"is {field.value!r:.60}. Set it to a quantity such as 1, 500m or 16Gi")
        if GPU_RESOURCE.fullmatch(name):
            if value.denominator != 1:
                raise field.error(f"is {field.text()}. Ask for a whole number; gpu_replicas splits a card into shares")
            gpus[name] = int(value)
    return gpus


def _unchecked(spec: Field, containers: list[Field]) -> list[str]:
    """What else the scheduler weighs."""
    spreads, volumes = spec.at("topologySpreadConstraints").elements(), spec.at("volumes").elements()
    scheduler = spec.at("schedulerName").text()
    uses = {
        "pod affinity": spec.at("affinity", "podAffinity", REQUIRED).value,
        "pod anti-affinity": spec.at("affinity", "podAntiAffinity", REQUIRED).value,
        "topology spread": any(each.at("whenUnsatisfiable").text() != "ScheduleAnyway" for each in spreads),
        "host ports": any(port.at("hostPort").value for each in containers for port in each.at("ports").elements()),
        "volume claims": any(each.at("persistentVolumeClaim").value or each.at("ephemeral").value for each in volumes),
        "resource claims": spec.at("resourceClaims").value,
        "scheduling gates": spec.at("schedulingGates").value,
        f"the scheduler {scheduler}": scheduler not in ("", "default-scheduler"),
    }
    return [name for name, is_used in uses.items() if is_used]
