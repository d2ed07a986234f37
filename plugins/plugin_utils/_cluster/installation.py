"""The plugin's objects and releases in the cluster: what must be added, repaired or taken away."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial

import yaml

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import Document
from ...module_utils._runtime.runtimes import HANDLER, KUBELET_ROOT
from .._hostplan.sharing import DEFAULT_CONFIG, DEFAULT_CONFIG_NAME, config_name
from .._hostplan.survey import Surveyed, wanted_stack
from .._intent.intent import plugin_version
from .._intent.setting_types import ClusterSettings
from .._k8s.client import Kube
from .._k8s.objects import KubeObject, annotations_of, labels_of, name_of
from .._nvidia.device_list import device_list_of, method_of
from .._nvidia.plugin_config import ConfigDocument
from .._nvidia.stacks import Stack
from .changes import Change
from .dra_release import RELEASE as DRA_RELEASE
from .dra_release import dra_values
from .exporter import RELEASE as EXPORTER
from .exporter import exporter_values
from .fleet import Fleet
from .gpu_operator.configs import OperatorConfigs
from .gpu_operator.policy import ClusterPolicy, read_policy
from .helm.client import Helm, Release
from .helm.source import Chart, dra_chart, exporter_chart, helm_program, plugin_chart
from .helm.update import ReleaseUpdate
from .in_use import InUse, in_use_after
from .node_marks import RELEASE_LABEL, note_of_found, planned_config
from .nvidia_workloads import NFD_WORKER, workload_of
from .releases import DRIVER_ROOT, FORMAT, MARKER, configmap_name, nfd_choice, wanted_releases

MADE_HERE = {"app.kubernetes.io/managed-by": "gpufleet.cluster"}
FORMAT_ANNOTATION = {"gpufleet.cluster/format": str(FORMAT)}
POD_SECURITY = {"pod-security.kubernetes.io/enforce": "privileged"}
RUNTIME_CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"
NODE_FEATURE_CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/nodefeatures.nfd.k8s-sigs.io"
MONITOR_CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/servicemonitors.monitoring.coreos.com"
FIRST_TO_NEED_THE_CRD = (0, 19, 0)


class Installation:
    def __init__(self, kube: Kube, settings: ClusterSettings) -> None:
        self.kube, self.settings = kube, settings
        self.namespace: str = settings["nvidia_device_plugin_namespace"]
        self.main_release: str = settings["nvidia_device_plugin_release"]
        self.namespace_path = f"/api/v1/namespaces/{self.namespace}"
        self.configmap_path = f"{self.namespace_path}/configmaps/{configmap_name(settings)}"

    @cached_property
    def releases(self) -> dict[str, Release]:
        """Those that have one of the collection's names, whoever installed them."""
        if self.kube.get(self.namespace_path) is None:
            return {}
        return self._helm.releases(f"^({self.main_release}(-mps-.*)?|{EXPORTER}|{DRA_RELEASE})$")

    @cached_property
    def own_releases(self) -> list[Release]:
        """The plugin's."""
        return [
            release
            for name, release in self.releases.items()
            if name not in (EXPORTER, DRA_RELEASE) and self.owns(name)
        ]

    def owns(self, release: str) -> bool:
        return release in self.releases and MARKER in self.releases[release].current.values

    @property
    def serves_gpus(self) -> bool:
        return bool(self.own_releases) or self.owns(DRA_RELEASE)

    @cached_property
    def daemonsets(self) -> list[KubeObject]:
        """Those of the namespace, as they were at the plan."""
        return list(self.kube.items(f"/apis/apps/v1/namespaces/{self.namespace}/daemonsets"))

    @cached_property
    def can_serve_cdi(self) -> bool:
        """Whether the main release's plugin sees the driver's files. Helm's Secrets are not read."""
        specs = [daemonset["spec"]["template"]["spec"] for daemonset in self.daemonsets]
        own = [spec for spec in specs if spec.get("nodeSelector", {}).get(RELEASE_LABEL) == self.main_release]
        return any(volume["name"] == "driver-root" for spec in own for volume in spec.get("volumes", ()))

    @cached_property
    def policy(self) -> ClusterPolicy | None:
        return read_policy(self.kube)

    @cached_property
    def foreign_daemonsets(self) -> list[KubeObject]:
        """Those of a release under the collection's name are its own, or are refused or taken over with it."""
        own = {self.main_release, DRA_RELEASE, *(release.name for release in self.own_releases)}
        return [
            daemonset
            for daemonset in self.kube.items("/apis/apps/v1/daemonsets")
            if daemonset["metadata"]["namespace"] != self.namespace
            or annotations_of(daemonset).get("meta.helm.sh/release-name") not in own
        ]

    def preparations(self, fleet: Fleet) -> list[Change]:
        """What the releases need. None of it reaches a pod that runs."""
        changes, in_use = [], in_use_after(fleet)
        if in_use.has_own_release:
            own = fleet.configured_for(Stack.PLUGIN, Stack.DRA)
            handlers = {survey["facts"]["runtime"]["handler"] for survey in own}
            changes += [*self._namespace(), *self._runtime_class(handlers)]
        if Stack.PLUGIN in in_use.stacks:
            changes += self._plugin_configs(fleet.configured_for(Stack.PLUGIN))
        if on_operator := [
            survey for survey in fleet.members if wanted_stack(survey).is_operated and survey["host"] not in fleet.held
        ]:
            changes += self._operator_additions(on_operator)
        return changes

    def configs_for(self, survey: Surveyed) -> list[Change]:
        """A card may show only after its change what config it needs."""
        if wanted_stack(survey).is_operated:
            return self._operator_additions([survey])
        return list(self._plugin_configs([survey])) if wanted_stack(survey).runs_own_plugin else []

    def plugin_updates(self, fleet: Fleet) -> list[ReleaseUpdate]:
        """One for each release that the nodes need, the main one first. One that has no titles has nothing to do."""
        updates, in_use = [], in_use_after(fleet)
        if Stack.PLUGIN in in_use.stacks:
            chart, with_cdi = plugin_chart(self.settings), self._configs_with_cdi(fleet)
            wanted = wanted_releases(self.settings, in_use.configs, chart.digest, self._bundles_nfd(), with_cdi)
            updates += [self._update(name, chart, values) for name, values in wanted.items()]
        # Only a run that has one of its hosts knows their kubelet's folder.
        on_dra = [survey for survey in fleet.members if wanted_stack(survey).uses_claims]
        if on_dra and Stack.DRA in in_use.stacks:
            chart = dra_chart(self.settings)
            values = dra_values(self.settings, chart.digest, _kubelet_roots(on_dra))
            updates.append(self._update(DRA_RELEASE, chart, values))
        return updates

    def exporter_changes(self, surveys: Iterable[Surveyed], is_wanted: bool | None) -> list[Change]:
        """None leaves it as it is."""
        # The GPU Operator has its own exporter.
        own = [survey for survey in surveys if not wanted_stack(survey).is_operated]
        if is_wanted and (own or self.serves_gpus):
            roots = _kubelet_roots(own)
            chart = exporter_chart(self.settings)
            values = exporter_values(self.settings, chart.digest, roots, bool(self.kube.get(MONITOR_CRD)))
            update = self._update(EXPORTER, chart, values)
            return [Change("; ".join(update.titles), update.make_at_once)] if update.titles else []
        if is_wanted is False and self.owns(EXPORTER):
            return [self.removal(EXPORTER)]
        return []

    def removal(self, release: str) -> Change:
        return Change(f"remove the release {release}", partial(self._helm.uninstall, release))

    def leftovers(self, in_use: InUse) -> list[Change]:
        configs = in_use.configs | {DEFAULT_CONFIG_NAME}
        changes = [
            self.removal(release.name)
            for release in self.own_releases
            if release.current.values["config"]["default"] not in configs
        ]
        if unused := sorted((self.kube.get(self.configmap_path) or {}).get("data", {}).keys() - configs):
            drop = partial(self.kube.patch, self.configmap_path, {"data": dict.fromkeys(unused)})
            changes.append(Change(f"remove the plugin configs {', '.join(unused)}", drop))
        if Stack.DRA not in in_use.stacks and self.owns(DRA_RELEASE):
            changes.append(self.removal(DRA_RELEASE))
        if Stack.OPERATOR in in_use.stacks:  # no other run needs the permission to read the ClusterPolicy
            changes += self.operator_leftovers(in_use)
        return changes

    def operator_leftovers(self, in_use: InUse) -> list[Change]:
        if self.policy is None:
            return []
        return list(OperatorConfigs(self.kube, self.policy).leftovers(in_use.operator_configs, in_use.layouts))

    def has_other_nfd(self) -> bool:
        return any(map(_is_nfd_worker, self.foreign_daemonsets))

    def _configs_with_cdi(self, fleet: Fleet) -> set[str]:
        """An MPS release keeps what it has for the nodes outside the run, as new values would end their jobs."""
        planned = map(planned_config, fleet.configured_for(Stack.PLUGIN))
        live = [release.current.values for release in self.own_releases]
        return {
            *(config_name(config) for config in planned if method_of(device_list_of(config)) == "cdi"),
            *(values["config"]["default"] for values in live if DRIVER_ROOT in values),
        }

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

    def _operator_additions(self, surveys: Sequence[Surveyed]) -> list[Change]:
        return OperatorConfigs(self.kube, self.policy).additions(surveys) if self.policy else []

    def _plugin_configs(self, surveys: Iterable[Surveyed]) -> Iterator[Change]:
        planned = {config_name(config): config for config in map(planned_config, surveys)}
        configs: Mapping[str, ConfigDocument] = {DEFAULT_CONFIG_NAME: DEFAULT_CONFIG, **planned}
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

    @cached_property
    def _helm(self) -> Helm:
        return Helm(helm_program(self.settings), self.kube, self.namespace)

    def _update(self, name: str, chart: Chart, values: Document) -> ReleaseUpdate:
        live = self.releases.get(name)
        if live and MARKER not in live.current.values and not self.settings["nvidia_device_plugin_take_over"]:
            raise GpuError(
                f"The Helm release {self.namespace}/{name} is not this collection's, and its values "
                "would be lost. Move them to the inventory, then set nvidia_device_plugin_take_over: true."
            )
        return ReleaseUpdate(self.kube, self._helm, name, live, chart, values)

    def _bundles_nfd(self) -> bool:
        choice = nfd_choice(self.settings)
        has_other = choice != "bundled" and self.has_other_nfd()
        if choice == "existing" and not has_other:
            raise GpuError("nvidia_device_plugin_nfd is existing, and the cluster has no NFD worker. Set it to auto.")
        main = self.releases.get(self.main_release)
        # It does so only on a first install, and then before anything that can fail.
        helm_adds_crds = not has_other and main is None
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


def _kubelet_roots(surveys: Iterable[Surveyed]) -> set[str]:
    return {survey["facts"]["runtime"].get("kubelet_root", KUBELET_ROOT) for survey in surveys}
