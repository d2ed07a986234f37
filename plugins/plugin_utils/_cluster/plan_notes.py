"""What a plan says of a node beside its steps: labels that change, the pods that this strands, and missing cards."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ...module_utils._base.record import usable_cards
from .._hostplan.survey import Surveyed, wanted_stack
from .._k8s.objects import KubeObject, full_name, gpu_requests, has_claims, labels_of, name_of, owner
from .._k8s.scheduling import read_constraints
from .._k8s.versions import kubelet_version
from .._nvidia.dra import FIRST_TO_SERVE_LIMITS
from .._nvidia.gfd_labels import GfdLabels
from .._nvidia.plugin_config import GPU, PREFIX
from .disruption import belongs_to_node
from .fleet import some
from .node_marks import PRESENT_LABEL, changes_stack

LabelChanges = Mapping[str, str | None]  # each label's new value, or None for one that goes

DRIVER_LABELS = (f"{PREFIX}cuda.driver", f"{PREFIX}cuda.runtime")
MIG_LABELS = f"{PREFIX}mig-"
MIG_STRATEGY = f"{PREFIX}mig.strategy"


def notes_on_labels(survey: Surveyed, node: KubeObject, pods: Sequence[KubeObject], is_drained: bool) -> list[str]:
    changes = _label_changes(survey, node)
    jobs = [pod for pod in pods if not belongs_to_node(pod)]
    loses_all = wanted_stack(survey).uses_claims and changes
    notes = [f"label: {PREFIX}*, as GFD sets them: removed"] if loses_all else [*_describe_label_changes(changes, node)]
    notes += _stranded_pods(changes, node, jobs)
    # The driver's new version is known only once the node has looked in its repositories.
    if "reload" in survey["work"]["driver"]["steps"]:
        notes += _pods_that_select_a_driver(jobs)
    holders = sorted(full_name(pod) for pod in pods if gpu_requests(pod))
    if holders and not is_drained and _begins_sharing(changes, node):
        notes.append(f"warning: the cards that {some(holders)} now have to themselves may be given to other pods too.")
    return notes


def unserved_pods(survey: Surveyed, node: KubeObject, pods: Sequence[KubeObject]) -> Iterator[str]:
    """Those that could not run here again after a change of gpu_stack."""
    if not changes_stack(survey, node):
        return
    if not wanted_stack(survey).uses_claims:
        for pod in pods:
            if has_claims(pod) and not gpu_requests(pod):
                yield f"warning: {full_name(pod)} has a ResourceClaim, which the node will no longer serve."
        return
    still_served = {GPU} if kubelet_version(node) >= FIRST_TO_SERVE_LIMITS else set()
    for pod in pods:
        if lost := sorted(gpu_requests(pod).keys() - still_served):
            yield (
                f"warning: {full_name(pod)} asks for {', '.join(lost)}, which the node will no longer serve. "
                "It needs a ResourceClaim to run here."
            )


def endless_jobs(pods: Sequence[KubeObject], awaited: Sequence[str]) -> Iterator[str]:
    for pod in pods:
        if full_name(pod) in awaited and owner(pod).get("kind") in (
            "ReplicaSet",
            "ReplicationController",
            "StatefulSet",
        ):
            yield f"warning: {full_name(pod)} belongs to a {owner(pod)['kind']}, so it will not end by itself."


def missing_cards(survey: Surveyed, node: KubeObject) -> str | None:
    facts, stated = survey["facts"], survey["count"]
    on_bus, labelled = len(usable_cards(facts)), GfdLabels(labels_of(node)).cards
    if stated is not None and on_bus < stated:
        return f"a card is missing: the bus has {on_bus}, and gpu_count is {stated}"
    if facts["driver"]["state"] == "working" and len(facts["gpus"]) < on_bus:
        return f"a card is missing: the driver has {len(facts['gpus'])} of the {on_bus} on the bus"
    if stated is None and labelled is not None and on_bus < labelled:
        return f"a card is missing: the bus has {on_bus}, and the Node's labels say {labelled}"
    return None


def _label_changes(survey: Surveyed, node: KubeObject) -> LabelChanges:
    """On a node with several models, GFD may describe any one, and is taken to keep to the one that it does now."""
    now = labels_of(node)
    if wanted_stack(survey).uses_claims and changes_stack(survey, node):  # GFD leaves with the plugin
        return {key: None for key in now if key.startswith(PREFIX) and key != PRESENT_LABEL}
    if not survey["labels"]:
        return {}
    after = max(survey["labels"], key=lambda labels: len(labels.items() & now.items()))
    changes: dict[str, str | None] = {key: value for key, value in after.items() if now.get(key) != value}
    if wanted_stack(survey).is_operated:  # its ClusterPolicy decides this one
        after = {**after, MIG_STRATEGY: now.get(MIG_STRATEGY, "")}
        changes.pop(MIG_STRATEGY, None)
    kept_profiles = tuple(f"{PREFIX}{name}." for name in GfdLabels(after).mig_names)
    for key in now.keys() - after.keys():
        if key == MIG_STRATEGY or (key.startswith(MIG_LABELS) and not key.startswith(kept_profiles)):
            changes[key] = None
    return changes


def _describe_label_changes(changes: LabelChanges, node: KubeObject) -> Iterator[str]:
    """A MIG profile has a dozen labels, which come and go together."""
    now = labels_of(node)
    gone = {key: now[key] for key, value in changes.items() if value is None}
    for key, value in sorted(changes.items()):
        if key in now and not (key in gone and key.startswith(MIG_LABELS)):
            yield f"label: {key}: {now[key]} -> {'removed' if value is None else value}"
    for name in GfdLabels(gone).mig_names:
        yield f"label: {PREFIX}{name}.*: removed"


def _stranded_pods(changes: LabelChanges, node: KubeObject, pods: Sequence[KubeObject]) -> Iterator[str]:
    labels_after = {key: value for key, value in {**labels_of(node), **changes}.items() if value is not None}
    node_after = {"metadata": {"name": name_of(node), "labels": labels_after}}
    for pod in pods:
        constraints = read_constraints(pod["spec"])
        if not constraints.unmet_labels(node) and (unmet := constraints.unmet_labels(node_after)):
            yield (
                f"warning: {full_name(pod)} selects {' and '.join(unmet)}, which the node will not match. "
                "No replacement can start here, and kubelet ends the pod when kubelet next restarts."
            )


def _pods_that_select_a_driver(pods: Sequence[KubeObject]) -> Iterator[str]:
    for pod in pods:
        if keys := [key for key in _selected_keys(pod) if key.startswith(DRIVER_LABELS)]:
            yield f"warning: {full_name(pod)} selects on {', '.join(keys)}, which may change with the driver."


def _begins_sharing(changes: LabelChanges, node: KubeObject) -> bool:
    now = labels_of(node)
    return any(
        key.endswith(".replicas") and now.get(key) == "1" and value not in (None, "0") for key, value in changes.items()
    )


def _selected_keys(pod: KubeObject) -> list[str]:
    constraints = read_constraints(pod["spec"])
    requirements = [*constraints.selector, *(requirement for term in constraints.terms or () for requirement in term)]
    return sorted({requirement.key for requirement in requirements})


def rdma_warnings(survey: Surveyed) -> list[str]:
    return [f"warning: {warning}" for warning in survey["rdma"]["warnings"]] if survey["rdma"] else []
