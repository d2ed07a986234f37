"""Whether a GPU pod must name a RuntimeClass to see its cards.

The API does not show a node's default runtime. On a node that the collection has not noted it for, NVIDIA's own pods
are the evidence.
"""

from __future__ import annotations

import re

from .._nvidia.device_list import Method, method_of
from .objects import KubeObject, gpu_requests

# The GPU Operator's toolkit makes NVIDIA's runtime the default unless one of these says false.
SET_AS_DEFAULT = ("NVIDIA_RUNTIME_SET_AS_DEFAULT", "CONTAINERD_SET_AS_DEFAULT", "DOCKER_SET_AS_DEFAULT")


def needed_runtime_class(
    plugin_pod: KubeObject, toolkit_pod: KubeObject | None = None, device_list: object = None
) -> str | None:
    """The class that GPU pods on the device plugin's node need, unless NVIDIA's runtime is that node's default.

    `toolkit_pod` is the GPU Operator's on that node. `device_list` is the deviceListStrategy of the plugin's config.
    """
    if device_list_method(plugin_pod, device_list) == "cdi":  # any runtime then adds the cards by itself
        return None
    if toolkit_pod and not any(variables_of(toolkit_pod).get(name, "").lower() == "false" for name in SET_AS_DEFAULT):
        return None
    return plugin_pod["spec"].get("runtimeClassName") or None


def device_list_method(plugin_pod: KubeObject, device_list: object) -> Method:
    """The plugin's flags and variables beat its config."""
    words = [word for container in plugin_pod["spec"]["containers"] for word in container.get("args") or ()]
    flags = re.findall(r"-device-list-strategy[= ](\S+)", " ".join(words))
    return method_of(flags or variables_of(plugin_pod).get("DEVICE_LIST_STRATEGY") or device_list)


def misses_runtime_class(pod: KubeObject, needed: str | None) -> bool:
    """A pod that names another class, such as nvidia-cdi or a Kata class, is taken to know better."""
    return (
        bool(needed) and bool(gpu_requests(pod)) and pod["spec"].get("runtimeClassName") in (None, "", "runc", "crun")
    )


def variables_of(pod: KubeObject) -> dict[str, str]:
    return {
        variable["name"]: variable.get("value") or ""
        for container in pod["spec"]["containers"]
        for variable in container.get("env") or ()
    }
