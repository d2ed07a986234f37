"""Reading Kubernetes objects."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any

from .._nvidia.plugin_config import PREFIX

KubeObject = Mapping[str, Any]

GPU_RESOURCE = re.compile(re.escape(PREFIX) + r"(gpu|mig-).*")
DEVICE_CLASS = "deviceclass.resource.kubernetes.io/"
SUFFIXES = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate(("n", "u", "m", "", *"kMGTPE"), -3)},
    **{f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
}
QUANTITY = re.compile(
    r"\+?((?:[0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?)(" + "|".join(SUFFIXES) + ")"
)


def name_of(item: KubeObject) -> str:
    return str(item["metadata"]["name"])


def full_name(item: KubeObject) -> str:
    return f"{item['metadata']['namespace']}/{name_of(item)}"


def only(item: KubeObject, *keys: str) -> dict[str, Any]:
    return {key: item[key] for key in keys if key in item}


def labels_of(item: KubeObject) -> Mapping[str, str]:
    return item.get("metadata", {}).get("labels") or {}


def annotations_of(item: KubeObject) -> Mapping[str, str]:
    return item.get("metadata", {}).get("annotations") or {}


def condition(item: KubeObject, kind: str) -> Mapping[str, str]:
    conditions = item.get("status", {}).get("conditions") or ()
    return next((entry for entry in conditions if entry["type"] == kind), {})


def is_node_ready(node: KubeObject) -> bool:
    return condition(node, "Ready").get("status", "True") == "True"


def quantity(text: str) -> Fraction | None:
    """The value of 500m, 4k or 16Gi. None if it is no quantity."""
    match = QUANTITY.fullmatch(text.strip())
    return Fraction(match[1]) * SUFFIXES[match[2]] if match else None


def amounts(resources: Mapping[str, Any] | None) -> Counter[str]:
    """Rounded up as the scheduler does: CPU to thousandths, and all else to whole units."""
    return Counter({name: _amount(name, str(value)) for name, value in (resources or {}).items()})


@lru_cache(maxsize=4096)
def _amount(name: str, text: str) -> int:
    return math.ceil((quantity(text) or 0) * (1000 if name == "cpu" else 1))


def only_gpus(resources: Mapping[str, int]) -> dict[str, int]:
    return {name: count for name, count in resources.items() if count and GPU_RESOURCE.fullmatch(name)}


def gpu_counts(resources: Mapping[str, Any] | None) -> dict[str, int]:
    """GPU resources above 0. The API server writes 4000 as 4k."""
    return {
        name: count
        for name, value in (resources or {}).items()
        if GPU_RESOURCE.fullmatch(name) and (count := _amount(name, str(value)))
    }


def gpu_resources(node: KubeObject, field: str) -> dict[str, int]:
    return gpu_counts(node.get("status", {}).get(field))


def gpu_requests(pod: KubeObject) -> Counter[str]:
    return Counter(only_gpus(pod_requests(pod["spec"])))


def has_claims(pod: KubeObject) -> bool:
    """A limit on a DeviceClass, or on a resource that one stands for, gets a claim that the spec does not name."""
    if pod["spec"].get("resourceClaims") or (pod.get("status") or {}).get("extendedResourceClaimStatus"):
        return True
    containers = (*(pod["spec"].get("initContainers") or ()), *(pod["spec"].get("containers") or ()))
    return any(name.startswith(DEVICE_CLASS) for each in containers for name in container_requests(each))


def pod_requests(spec: KubeObject) -> Counter[str]:
    """As the scheduler counts: sidecars add up with the containers, other init containers run alone."""
    running: Counter[str] = Counter()
    starting: Counter[str] = Counter()
    for container in spec.get("initContainers") or ():
        if container.get("restartPolicy") == "Always":
            running += container_requests(container)
        else:
            starting |= running + container_requests(container)
    of_containers = sum(map(container_requests, spec.get("containers") or ()), running) | starting
    of_pod = spec.get("resources") or {}
    total = Counter({**amounts(of_pod.get("limits")), **of_containers, **amounts(of_pod.get("requests"))})
    return total + amounts(spec.get("overhead"))


def container_requests(container: KubeObject) -> Counter[str]:
    """A limit stands in for a missing request."""
    resources = container.get("resources") or {}
    return amounts({**(resources.get("limits") or {}), **(resources.get("requests") or {})})


def owner(item: KubeObject) -> Mapping[str, Any]:
    references = item["metadata"].get("ownerReferences") or ()
    return next((reference for reference in references if reference.get("controller")), {})


def describe_resources(resources: Mapping[str, int] | None) -> str:
    if resources is None:
        return "?"
    return " ".join(f"{name.removeprefix(PREFIX)}={count}" for name, count in sorted(resources.items())) or "nothing"


def is_active(pod: KubeObject) -> bool:
    return (pod.get("status") or {}).get("phase") not in ("Succeeded", "Failed")
