"""GPU requests, replicas and selectors that lie where Kubernetes would not read them.

An object is looked at after its kind's reader has been through it. Whatever that reader did not touch is suspect.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches

from .._k8s.scheduling import REQUIRED
from .fields import Field

# Not GFD's labels, such as nvidia.com/gpu.product, which begin alike.
GPU_REQUEST = re.compile(r"(?i)nvidia\.com/(gpu|mig-(\d+c\.)?\d+g\.\d+gb([.+-](me|gfx|all))*)(\.shared)?(?![\w.-])")
IN_A_CONTAINER = "A GPU request belongs under resources.limits of a container"
IN_THE_POD = "It belongs in the pod's spec, beside containers"
IN_THE_AFFINITY = f"The order is affinity, nodeAffinity, {REQUIRED}, nodeSelectorTerms, matchExpressions"
COUNTS = "Check its indentation, and how this kind counts its pods: a Deployment has replicas, and a Job parallelism"
STRUCTURE = "Check its indentation"
# These mean one thing wherever they are.
UNMISTAKABLE = {
    **dict.fromkeys(("nodeSelector", "nodeName", "affinity", "tolerations", "runtimeClassName"), IN_THE_POD),
    **dict.fromkeys(("nodeAffinity", "nodeSelectorTerms"), IN_THE_AFFINITY),
    **dict.fromkeys(("replicas", "parallelism"), COUNTS),
}
# The rest have other meanings too, as in a volume claim, and are only looked for beside keys that were read.
DECIDING = {
    **UNMISTAKABLE,
    **dict.fromkeys(("resources", "limits", "requests", "gpu", "gpus"), IN_A_CONTAINER),
    **dict.fromkeys((REQUIRED, "matchExpressions", "matchFields"), IN_THE_AFFINITY),
    **dict.fromkeys(("completions", "replicaCount", "minReplicas", "maxReplicas", "size", "instances"), COUNTS),
    **dict.fromkeys(("numOfHosts", "numNodes", "containers", "initContainers", "template", "spec"), STRUCTURE),
    "selector": "A choice of nodes belongs under nodeSelector, in the pod's spec",
    "namespace": "It belongs under the object's metadata",
}
FREE_FORM = ("labels", "annotations", "matchLabels")


def check_places(item: Field, asks_for_gpus: bool) -> list[str]:
    """Raise on what would change the answer, and return warnings of other keys that Kubernetes does not know."""
    unknown = []
    for holder, key, found in _unread(item):
        is_structure = holder.path in item.trail.opened and not holder.path.endswith(FREE_FORM)
        if advice := _advice(key, found.value, is_structure, asks_for_gpus):
            raise found.error(f"is not a field there, so Kubernetes would not read it. {advice}")
        if holder.path in item.trail.closed:
            unknown.append(f"{found.path:.200} is not a known field. kubectl may refuse it, and it was not counted.")
    return unknown[:5]


def _unread(holder: Field) -> Iterator[tuple[Field, str, Field]]:
    if isinstance(holder.value, list):
        for element in holder.elements():
            yield from _unread(element)
    elif isinstance(holder.value, Mapping):
        for key in holder.value:
            found = holder.child(key)
            if found.path in holder.trail.passed_over:
                continue
            if found.path not in holder.trail.read:
                yield holder, key, found
            yield from _unread(found)


def _advice(key: str, value: object, is_structure: bool, asks_for_gpus: bool) -> str | None:
    # Labels, annotations and a driver's options may have any name, but hold only text.
    may_be_free_form = not is_structure and isinstance(value, str)
    if GPU_REQUEST.fullmatch(key):
        is_a_label = may_be_free_form and (asks_for_gpus or not str(value).strip().isdecimal())
        return None if is_a_label else IN_A_CONTAINER
    if not is_structure:
        return None if may_be_free_form else UNMISTAKABLE.get(key)
    if "/" in key:
        return "A label belongs under nodeSelector or labels, and an amount under resources.limits. Indent it further"
    if value in (None, {}, []):  # as Helm charts leave behind
        return None
    if key in DECIDING:
        return DECIDING[key]
    spellings = {name.lower(): name for name in DECIDING}
    meant = get_close_matches(key.lower(), spellings, 1, 0.85)
    return f"Did you mean {spellings[meant[0]]}? If so, correct its spelling" if meant else None
