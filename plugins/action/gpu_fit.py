"""List the free GPUs, and say whether a manifest fits, or what is wrong with a pod."""

from __future__ import annotations

from functools import cached_property

from ..module_utils._base.errors import GpuError
from ..plugin_utils._ansible.action import GpuAction, TaskArgs, TaskResult, runs_for
from ..plugin_utils._ansible.output import show
from ..plugin_utils._fit.cluster_reader import (
    ClusterEvidence,
    find_pod,
    parse_pod_name,
    read_cluster_policies,
    read_dra_objects,
)
from ..plugin_utils._fit.dra.resources import add_gpu_devices
from ..plugin_utils._fit.live_pod import explain_pod
from ..plugin_utils._fit.manifest import load_manifest, parse_manifest
from ..plugin_utils._fit.nodes import Cluster, read_cluster
from ..plugin_utils._fit.report import free_rows, largest_pods, render_free, render_pod, render_verdict
from ..plugin_utils._fit.results import FitResult, PodVerdict, Verdict
from ..plugin_utils._fit.verdict import judge
from ..plugin_utils._intent.documents import read_file
from ..plugin_utils._intent.settings import near_misses
from ..plugin_utils._k8s.client import ACTIVE, NODES, PODS, Kube
from ..plugin_utils._run.context import Context
from ..plugin_utils._run.run import Run


class ActionModule(GpuAction):
    @cached_property
    def kube(self) -> Kube:
        return Context(Run.latest(runs_for(self.variables)), self.settings, show, self._display.warning).kube

    def perform(self, arguments: TaskArgs) -> TaskResult:
        result = self._look()
        Run.latest(runs_for(self.variables)).close({})
        return result

    def _look(self) -> TaskResult:
        for warning in near_misses(self.variables):
            self._display.warning(warning)
        path, pod = self.settings["gpu_fit_manifest"], self.settings["gpu_fit_pod"]
        if path and pod:
            raise GpuError("gpu_fit_manifest and gpu_fit_pod are both set. Keep one.")
        if path:
            return self._judge_manifest(path)
        if pod:
            return self._explain_pod(pod)
        cluster = read_cluster(self.kube.items(NODES), self.kube.items(PODS, fieldSelector=ACTIVE))
        add_gpu_devices(cluster, read_dra_objects(self.kube, for_claims=False))
        return self._answer(cluster, None, [])

    def _judge_manifest(self, path: str) -> TaskResult:
        try:
            manifest = parse_manifest(load_manifest(read_file(path)))
        except GpuError as error:
            raise GpuError(f"gpu_fit_manifest: {error}") from error
        nodes = list(self.kube.items(NODES))  # first, so that bad credentials fail the run at once
        policies = read_cluster_policies(self.kube, {workload.namespace for workload in manifest.workloads})
        specs = [group.pod.spec for workload in manifest.workloads for group in workload.shape.groups]
        policies.dra = read_dra_objects(self.kube, for_claims=any(spec.get("resourceClaims") for spec in specs))
        verdict, cluster = judge(manifest, nodes, self.kube.items(PODS, fieldSelector=ACTIVE), policies)
        return self._answer(cluster, verdict, render_verdict(verdict))

    def _explain_pod(self, given: str) -> TaskResult:
        namespace, name = parse_pod_name(given)
        pod = find_pod(self.kube, namespace, name)
        nodes, pods = self.kube.items(NODES), self.kube.items(PODS, fieldSelector=ACTIVE)
        dra = read_dra_objects(self.kube, for_claims=bool(pod["spec"].get("resourceClaims")))
        explanation, cluster = explain_pod(pod, nodes, pods, ClusterEvidence(self.kube), dra)
        causes = "; also ".join(cause["cause"] for cause in explanation["causes"])
        verdict: PodVerdict = {"fits": not causes, "reason": causes or explanation["summary"], "pod": explanation}
        return self._answer(cluster, verdict, render_pod(explanation))

    def _answer(self, cluster: Cluster, verdict: Verdict | PodVerdict | None, lines: list[str]) -> TaskResult:
        rows = free_rows(cluster.nodes, cluster.adds_tolerations)
        show([*render_free(rows), "", *lines] if lines else render_free(rows))
        is_refused = verdict is not None and not verdict["fits"] and self.settings["gpu_fit_required"]
        result: FitResult = {"free": rows, "largest": largest_pods(rows), "is_refused": is_refused}
        return {**(verdict or {}), **result}
