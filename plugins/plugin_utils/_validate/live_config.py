"""The config that a running plugin has on a Node, found as NVIDIA's config-manager and the plugin find it."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from posixpath import basename, dirname, join, normpath
from typing import Any

from ...module_utils._base.errors import GpuError
from .._cluster.node_marks import CONFIG_LABEL
from .._cluster.nvidia_workloads import Workload
from .._k8s.objects import KubeObject, labels_of
from .._nvidia.plugin_config import Version, parse_config
from .cluster_view import ClusterView


class NoSuchConfig(GpuError):
    """The pod asks for a ConfigMap or a key that is not there."""


class HiddenConfig(GpuError):
    """The API does not show it."""


class InvalidConfig(GpuError):
    """The plugin would exit on it."""


def live_config(plugin: Workload, node: KubeObject, view: ClusterView, version: Version) -> Mapping[str, Any]:
    document = _file(plugin, node, view)
    if isinstance(document, GpuError):
        raise InvalidConfig(str(document))
    document = {} if document is None else document
    strategy = _flag(plugin.container, "mig-strategy")  # the command line and the environment beat the file
    if strategy and isinstance(document, Mapping) and isinstance(flags := document.get("flags") or {}, Mapping):
        document = {**document, "flags": {**flags, "migStrategy": strategy}}
    try:
        parse_config(document, version)
    except GpuError as error:
        raise InvalidConfig(str(error)) from error
    return dict(document)


def _file(plugin: Workload, node: KubeObject, view: ClusterView) -> Any:
    for container in (*plugin.spec["containers"], *plugin.spec.get("initContainers", ())):
        if folder := _variable(container, "CONFIG_FILE_SRCDIR"):
            source, files = _mounted(plugin, container, folder, view)
            label = _variable(container, "NODE_LABEL") or CONFIG_LABEL
            return _chosen(container, label, labels_of(node).get(label), source, files)
    if not (path := _flag(plugin.container, "config-file")):
        return None
    mount = _mount(plugin.container, path)
    source, files = _mounted(plugin, plugin.container, path if mount else dirname(path), view)
    name = mount.get("subPath") or basename(path)
    if name not in files:
        raise NoSuchConfig(f"the plugin reads {path}, and the ConfigMap {source} has no {name}")
    return files[name]


def _chosen(manager: KubeObject, label: str, value: str | None, source: str, files: Mapping[str, Any]) -> Any:
    choices = f"the ConfigMap {source} has {', '.join(sorted(files)[:10]) or 'no config'}"
    if name := value or _variable(manager, "DEFAULT_CONFIG"):
        if name not in files:
            raise NoSuchConfig(f"{f'the label {label}' if value else 'the default config'} is {name}, and {choices}")
        return files[name]
    for fallback in (_variable(manager, "FALLBACK_STRATEGIES") or "").split(","):
        if fallback == "named" and "default" in files:
            return files["default"]
        if fallback == "single" and len(files) == 1:
            return next(iter(files.values()))
        if fallback == "empty":
            return None
    raise NoSuchConfig(f"the label {label} is missing and there is no default config; {choices}")


def _mount(container: KubeObject, path: str) -> Mapping[str, str]:
    mounts = container.get("volumeMounts", ())
    return next((mount for mount in mounts if normpath(join("/", mount["mountPath"])) == normpath(path)), {})


def _mounted(plugin: Workload, container: KubeObject, path: str, view: ClusterView) -> tuple[str, Mapping[str, Any]]:
    """The ConfigMap at that path, and its documents by file name."""
    name = _mount(container, path).get("name")
    volume = next((entry.get("configMap") for entry in plugin.spec.get("volumes", ()) if entry["name"] == name), None)
    if not volume:
        raise HiddenConfig(f"the plugin's config is in {path}, which is no ConfigMap")
    source, files = f"{plugin.namespace}/{volume['name']}", view.configs(plugin.namespace, volume["name"])
    if files is None:
        raise NoSuchConfig(f"the plugin's ConfigMap {source} does not exist")
    renamed = {item["path"]: files[item["key"]] for item in volume.get("items", ()) if item["key"] in files}
    return source, renamed or files


def _flag(container: KubeObject, name: str) -> str | None:
    words = " ".join((*container.get("command", ()), *container.get("args", ()))).replace("=", " ").split()
    given = [value for flag, value in itertools.pairwise(words) if flag in (f"-{name}", f"--{name}")]
    return given[-1] if given else _variable(container, name.upper().replace("-", "_"))


def _variable(container: KubeObject, name: str) -> str | None:
    entry: Mapping[str, str] = {entry["name"]: entry for entry in container.get("env") or ()}.get(name, {})
    if "valueFrom" in entry:
        raise HiddenConfig(f"the plugin takes {name} from another object")
    return entry.get("value")
