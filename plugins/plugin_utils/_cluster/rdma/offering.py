"""Which nodes the collection's RDMA plugin runs on, and which are another's to serve."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

from ..._hostplan.survey import Surveyed
from ..._k8s.client import NODES, Kube
from ..._k8s.daemon_placement import unmet_labels
from ..._k8s.objects import KubeObject, amounts, annotations_of, labels_of, name_of
from ..changes import Change
from ..fleet import some
from ..node_marks import RDMA_LABEL
from ..nvidia_workloads import RDMA, Workload
from .daemonset import CONFIG_ANNOTATION, COUNT, DAEMONSETS, RESOURCE, config_name, daemonset, daemonset_name

NETWORK_OPERATOR_LABEL = "network.nvidia.com/operator.mofed.wait"
# As the shared plugin, the SR-IOV plugin and the clouds name theirs.
RDMA_RESOURCE = re.compile(r"rdma/.*|.*/(.*[-_])?(rdma|hca|mlnx|mlnxnics|roce|ib|infiniband|hostdev|efa)([-_\d].*)?")


def rdma_resources(node: KubeObject, field: str) -> dict[str, int]:
    """Those at 0 too."""
    listed = node.get("status", {}).get(field) or {}
    return dict(amounts({name: count for name, count in listed.items() if RDMA_RESOURCE.fullmatch(name)}))


def is_own(plugin: Workload) -> bool:
    return RDMA_LABEL in plugin.spec.get("nodeSelector", {})


def plugins_for(node: KubeObject, daemonsets: Iterable[Workload]) -> list[Workload]:
    return [plugin for plugin in daemonsets if plugin.program == RDMA and not unmet_labels(plugin.spec, node)]


def is_served_by_another(node: KubeObject, daemonsets: Iterable[Workload]) -> bool:
    """The Network Operator keeps its plugin off a node until its driver is up, and labels the node from the start."""
    return NETWORK_OPERATOR_LABEL in labels_of(node) or not all(map(is_own, plugins_for(node, daemonsets)))


def wanted_label(survey: Surveyed) -> str | None:
    offer = survey["rdma"]
    return config_name(offer["selectors"]) if offer and offer["selectors"] and not offer["is_left_alone"] else None


def offer_changes(kube: Kube, image: str, hosts: Sequence[tuple[Surveyed, KubeObject]]) -> list[Change]:
    """For hosts whose part `rdma` was planned. Neither a restart of the plugin nor its end touches a pod that runs."""
    wanted = {
        name: daemonset(survey["rdma"]["selectors"], image)
        for survey, _node in hosts
        if survey["rdma"] and (name := wanted_label(survey))
    }
    changes = [change for item in wanted.values() for change in _daemonset_changes(kube, item)]
    due = {name_of(node): wanted_label(survey) for survey, node in hosts if needs_label(survey, node)}
    if offering := {node: label for node, label in due.items() if label}:
        changes.append(Change(describe_offer(sorted(offering)), partial(_label, kube, offering)))
    if ending := {node: label for node, label in due.items() if not label}:
        changes.append(Change(f"stop offering {RESOURCE} on {some(sorted(ending))}", partial(_label, kube, ending)))
    return changes


def needs_label(survey: Surveyed, node: KubeObject) -> bool:
    """Ports that have vanished are for validation to report, so the label stays."""
    label = wanted_label(survey)
    return bool(label or not is_wanted(survey)) and labels_of(node).get(RDMA_LABEL) != label


def is_wanted(survey: Surveyed) -> bool:
    return survey["rdma"] is not None and not survey["rdma"]["is_left_alone"]


def describe_offer(nodes: Sequence[str]) -> str:
    return f"offer {RESOURCE}={COUNT} on {some(nodes)}"


def unused_daemonsets(kube: Kube, daemonsets: Iterable[KubeObject], in_use: Iterable[str | None]) -> list[Change]:
    kept = {daemonset_name(config) for config in in_use if config}
    unused = [name_of(item) for item in daemonsets if RDMA_LABEL in labels_of(item) and name_of(item) not in kept]
    return [Change(f"remove the DaemonSet {name}", partial(kube.delete, f"{DAEMONSETS}/{name}")) for name in unused]


def _daemonset_changes(kube: Kube, wanted: KubeObject) -> Iterator[Change]:
    path = f"{DAEMONSETS}/{name_of(wanted)}"
    if (live := kube.get(path)) is None:
        yield Change(f"create the DaemonSet {name_of(wanted)}", partial(kube.call, "POST", DAEMONSETS, wanted))
    elif _essence(live) != _essence(wanted):
        yield Change(f"update the DaemonSet {name_of(wanted)}", partial(kube.call, "PUT", path, wanted))


def _essence(item: KubeObject) -> list[object]:
    """A site may add to the rest, such as a pull secret."""
    template = item["spec"]["template"]
    image = template["spec"]["containers"][0]["image"]
    return [image, annotations_of(template).get(CONFIG_ANNOTATION), template["spec"].get("nodeSelector")]


def _label(kube: Kube, labels: Mapping[str, str | None]) -> None:
    for node, label in labels.items():
        kube.patch(f"{NODES}/{node}", {"metadata": {"labels": {RDMA_LABEL: label}}})
