"""The RuntimeClass that the plugin needs, and the running GPU pods that should have named it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ....module_utils._base.record import RuntimeFacts
from ....module_utils._runtime.runtimes import HANDLER
from ..._cluster.node_marks import noted_access
from ..._cluster.nvidia_workloads import TOOLKIT
from ..._cluster.offerings import DevicePlugin, Offering
from ..._k8s.objects import KubeObject, full_name
from ..._k8s.runtime_class import misses_runtime_class, needed_runtime_class
from ..._nvidia.device_list import device_list_of
from ..._nvidia.plugin_config import ConfigDocument
from ..advice import RUN_SITE
from ..cluster_view import ClusterView
from ..expectation import Expectation
from ..finding import Finding

MAX_PODS_NAMED = 3


def runtime_class_findings(expected: Expectation, runtime: RuntimeFacts | None, view: ClusterView) -> Iterator[Finding]:
    name = expected.runtime_class
    if name and name not in view.handlers:
        advice = RUN_SITE if expected.has_own_plugin else "Create it, with the handler of NVIDIA's runtime."
        yield Finding("runtime.class-missing", f"the cluster has no RuntimeClass {name}", advice, name, None)
    elif name and expected.has_own_plugin and runtime:
        wanted, found = runtime["handler"], view.handlers[name]
        if found != wanted:
            message = f"the RuntimeClass {name} has the handler {found}, and the node's is {wanted}"
            yield Finding("runtime.class-handler", message, "Delete the RuntimeClass, and run site.yml.", wanted, found)


def pods_without_class_findings(
    offering: Offering,
    config: ConfigDocument | None,
    runtime: RuntimeFacts | None,
    pods: Sequence[KubeObject],
    view: ClusterView,
) -> Iterator[Finding]:
    """Such a pod is given a card, starts, and sees none."""
    default = runtime["live"]["default"] if runtime and runtime["live"] else None
    if not isinstance(offering, DevicePlugin) or not offering.daemonset or HANDLER in (default or ""):
        return
    if runtime is None and (access := noted_access(offering.node)) and not access["needs_class"]:
        return
    toolkit = next(({"spec": daemonset.spec} for daemonset in view.on_node(TOOLKIT, offering.node)), None)
    needed = needed_runtime_class({"spec": offering.daemonset.spec}, toolkit, device_list_of(config or {}))
    names = sorted(
        full_name(pod)
        for pod in pods
        if offering.holds_card(pod) and pod["status"].get("phase") != "Pending" and misses_runtime_class(pod, needed)
    )
    if not names:
        return
    listed = ", ".join(names[:MAX_PODS_NAMED])
    if len(names) > MAX_PODS_NAMED:
        listed += f" and {len(names) - MAX_PODS_NAMED} more"
    unless = (
        f"as the node's default runtime is {default}" if default else "unless NVIDIA's runtime is the node's default"
    )
    message = f"these pods hold a GPU and have no runtimeClassName, so they see none, {unless}: {listed}"
    advice = f"Add runtimeClassName: {needed} to the pods' spec, and start them again."
    yield Finding("idle.no-runtime-class", message, advice, needed, names)
