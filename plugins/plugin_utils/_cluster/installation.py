"""The plugin's objects and releases in the cluster: what must be added, mended or taken away."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import yaml

from ...module_utils._base.errors import GpuError
from ...module_utils._runtime.runtimes import HANDLER, KUBELET_ROOT
from .._hostplan.sharing import DEFAULT_CONFIG, DEFAULT_CONFIG_NAME, config_name
from .._hostplan.survey import Surveyed
from .._intent.intent import plugin_version
from .._intent.setting_types import ClusterSettings
from .._k8s.client import Kube
from .._k8s.objects import KubeObject, annotations_of, labels_of, name_of
from .exporter import RELEASE as EXPORTER
from .exporter import exporter_values
from .helm_records import Release, find_drift, read_releases
from .helm_source import ChartRole, chart_settings, chart_source
from .node_marks import CONFIG_LABEL, RELEASE_LABEL, note_of_found, planned_config
from .nvidia_workloads import NFD_WORKER, workload_of
from .releases import FORMAT, MARKER, configmap_name, nfd_choice, wanted_releases

MADE_HERE = {"app.kubernetes.io/managed-by": "gpufleet.cluster"}
FORMAT_ANNOTATION = {"gpufleet.cluster/format": str(FORMAT)}
POD_SECURITY = {"pod-security.kubernetes.io/enforce": "privileged"}
RUNTIME_CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"
NODE_FEATURE_CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/nodefeatures.nfd.k8s-sigs.io"
MONITOR_CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/servicemonitors.monitoring.coreos.com"
PLUGIN_ROLE: ChartRole = "nvidia_device_plugin"
EXPORTER_ROLE: ChartRole = "dcgm_exporter"
FIRST_TO_NEED_THE_CRD = (0, 19, 0)


class Change(NamedTuple):
    """Made either through the API, or by Helm: with `values` it installs the release, without it removes it."""

    title: str
    make: Callable[[], object] | None = None
    release: str | None = None
    values: Mapping[str, Any] | None = None
    role: ChartRole = PLUGIN_ROLE  # whose variables name the chart


class Installation:
    def __init__(self, kube: Kube, settings: ClusterSettings) -> None:
        self.kube, self.settings = kube, settings
        self.namespace: str = settings["nvidia_device_plugin_namespace"]
        self.main_release: str = settings["nvidia_device_plugin_release"]
        self.namespace_path = f"/api/v1/namespaces/{self.namespace}"
        self.configmap_path = f"{self.namespace_path}/configmaps/{configmap_name(settings)}"

    @cached_property
    def releases(self) -> dict[str, Release]:
        return read_releases(self.kube, self.namespace)

    @cached_property
    def own_releases(self) -> list[Release]:
        mine = (
            each
            for name, each in self.releases.items()
            if name == self.main_release or name.startswith(f"{self.main_release}-mps-")
        )
        return [release for release in mine if MARKER in release.values]

    @cached_property
    def foreign_daemonsets(self) -> list[KubeObject]:
        """Those of a release under the collection's name are its own, or are refused or taken over with it."""
        own = {self.main_release, *(release.name for release in self.own_releases)}
        return [
            each
            for each in self.kube.items("/apis/apps/v1/daemonsets")
            if each["metadata"]["namespace"] != self.namespace
            or annotations_of(each).get("meta.helm.sh/release-name") not in own
        ]

    def additions(self, surveys: Sequence[Surveyed], other_nodes: Iterable[KubeObject]) -> list[Change]:
        """The configs that nodes outside this run have chosen stay as they are."""
        handlers = {each["facts"]["runtime"]["handler"] for each in surveys}
        configs = {DEFAULT_CONFIG_NAME: DEFAULT_CONFIG} | {
            config_name(config): config for config in map(planned_config, surveys)
        }
        in_use = configs.keys() | chosen_configs(other_nodes)
        return [
            *self._namespace(),
            *self._runtime_class(handlers),
            *self.config_changes(configs),
            *self._releases(in_use),
            *self.exporter_changes(surveys, self.settings["dcgm_exporter_enabled"]),
        ]

    def exporter_changes(self, surveys: Iterable[Surveyed], is_wanted: bool | None) -> list[Change]:
        """None leaves it as it is."""
        if is_wanted:
            roots = {each["facts"]["runtime"].get("kubelet_root", KUBELET_ROOT) for each in surveys}
            _arguments, chart_id = chart_source(self.settings, EXPORTER_ROLE)
            values = exporter_values(self.settings, chart_id, roots, bool(self.kube.get(MONITOR_CRD)))
            return list(self._release(EXPORTER, values, EXPORTER_ROLE))
        is_there = EXPORTER in self.releases and MARKER in self.releases[EXPORTER].values
        return [Change(f"remove the release {EXPORTER}", release=EXPORTER)] * (is_there and is_wanted is False)

    def leftovers(self, in_use: set[str]) -> list[Change]:
        in_use = in_use | {DEFAULT_CONFIG_NAME}
        changes = [
            Change(f"remove the release {release.name}", release=release.name)
            for release in self.own_releases
            if release.values["config"]["default"] not in in_use
        ]
        if unused := sorted((self.kube.get(self.configmap_path) or {}).get("data", {}).keys() - in_use):
            drop = partial(self.kube.patch, self.configmap_path, {"data": dict.fromkeys(unused)})
            changes.append(Change(f"remove the plugin configs {', '.join(unused)}", drop))
        return changes

    def has_other_nfd(self) -> bool:
        return any(map(_is_nfd_worker, self.foreign_daemonsets))

    def _create(self, collection: str, name: str, labels: Mapping[str, str], **fields: object) -> Callable[[], object]:
        metadata = {"name": name, "labels": {**MADE_HERE, **labels}, "annotations": FORMAT_ANNOTATION}
        return partial(self.kube.call, "POST", collection, {"metadata": metadata, **fields})

    def _namespace(self) -> Iterator[Change]:
        live = self.kube.get(self.namespace_path)
        if live is None:
            yield Change(
                f"create the namespace {self.namespace}",
                self._create("/api/v1/namespaces", self.namespace, POD_SECURITY),
            )
        elif not POD_SECURITY.items() <= labels_of(live).items():
            metadata = {"labels": POD_SECURITY, "annotations": note_of_found(live, POD_SECURITY)}
            admit = partial(self.kube.patch, self.namespace_path, {"metadata": metadata})
            yield Change(f"let the namespace {self.namespace} run privileged pods", admit)

    def _runtime_class(self, handlers: set[str]) -> Iterator[Change]:
        if len(handlers) > 1:
            raise GpuError(
                f"The nodes name NVIDIA's handler {' and '.join(sorted(handlers))}, and a cluster needs one."
            )
        live = self.kube.get(f"{RUNTIME_CLASSES}/{HANDLER}")
        if live is None:
            create = self._create(RUNTIME_CLASSES, HANDLER, {}, handler=min(handlers, default=HANDLER))
            yield Change(f"create the RuntimeClass {HANDLER}", create)
        elif handlers - {live["handler"]}:
            raise GpuError(
                f"The RuntimeClass {HANDLER} has the handler {live['handler']}, not {min(handlers)}. Remove it."
            )

    def config_changes(self, configs: Mapping[str, Mapping[str, Any]]) -> Iterator[Change]:
        live = self.kube.get(self.configmap_path)
        texts = {name: yaml.safe_dump(config) for name, config in configs.items()}
        differing = {name: text for name, text in texts.items() if (live or {}).get("data", {}).get(name) != text}
        title = f"write the plugin configs {', '.join(sorted(differing))}"
        if live is None:
            yield Change(
                title, self._create(f"{self.namespace_path}/configmaps", configmap_name(self.settings), {}, data=texts)
            )
        elif differing:
            yield Change(title, partial(self.kube.patch, self.configmap_path, {"data": differing}))

    def _releases(self, configs: set[str]) -> Iterator[Change]:
        _arguments, chart_id = chart_source(self.settings, PLUGIN_ROLE)
        for name, values in wanted_releases(self.settings, configs, chart_id, self._bundles_nfd()).items():
            yield from self._release(name, values, PLUGIN_ROLE)

    def _release(self, name: str, values: Mapping[str, Any], role: ChartRole) -> Iterator[Change]:
        if live := self.releases.get(name):
            yield from self._repairs(live)
        if not live or live.manifest is None or live.values != values:
            verb = "upgrade" if live and live.manifest else "install"
            yield Change(
                f"{verb} the release {name}, chart {chart_settings(self.settings, role).version}",
                None,
                name,
                values,
                role,
            )

    def _repairs(self, live: Release) -> Iterator[Change]:
        if MARKER not in live.values and not self.settings["nvidia_device_plugin_take_over"]:
            raise GpuError(
                f"The Helm release {self.namespace}/{live.name} is not this collection's, and its values "
                "would be lost. Move them to the inventory, then set nvidia_device_plugin_take_over: true."
            )
        if live.stuck_records:
            # Without them Helm is back at the last good revision, and what they half did shows as drift.
            for path in live.stuck_records:
                yield Change(
                    f"drop the failed or pending revision {path.rpartition('.')[2]} of {live.name}",
                    partial(self.kube.delete, path),
                )
        for drift in find_drift(self.kube, self.namespace, live):
            yield Change(drift.title, partial(self.kube.call, drift.method, drift.path, drift.body))

    def _bundles_nfd(self) -> bool:
        choice = nfd_choice(self.settings)
        has_other = choice != "bundled" and self.has_other_nfd()
        if choice == "existing" and not has_other:
            raise GpuError("nvidia_device_plugin_nfd is existing, and the cluster has no NFD worker. Set it to auto.")
        main = self.releases.get(self.main_release)
        helm_adds_crds = not has_other and not (main and main.manifest)  # it does so only on a first install
        if (
            plugin_version(self.settings) >= FIRST_TO_NEED_THE_CRD
            and not helm_adds_crds
            and not self.kube.get(NODE_FEATURE_CRD)
        ):
            raise GpuError(
                "GFD needs NFD's NodeFeature CRD, which the cluster lacks and a Helm upgrade does not add. "
                "Apply the CRDs of NFD 0.12 or later, or set nvidia_device_plugin_version below 0.19.0."
            )
        return not has_other


def _is_nfd_worker(daemonset: KubeObject) -> bool:
    workload = workload_of(daemonset)
    return name_of(daemonset) == "nfd-worker" or bool(workload and workload.program == NFD_WORKER)


def chosen_configs(nodes: Iterable[KubeObject]) -> set[str]:
    return {labels_of(node)[CONFIG_LABEL] for node in nodes if {CONFIG_LABEL, RELEASE_LABEL} <= labels_of(node).keys()}
