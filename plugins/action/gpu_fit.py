"""List the free GPUs, and say whether a manifest fits, or what is wrong with a pod."""

from __future__ import annotations

from functools import cached_property

from ..module_utils._base.errors import GpuError
from ..plugin_utils._ansible.action import GpuAction, TaskArgs, TaskResult, runs_for
from ..plugin_utils._ansible.output import show
from ..plugin_utils._fit.cluster_reader import parse_pod_name
from ..plugin_utils._fit.manifest import load_manifest, parse_manifest
from ..plugin_utils._fit.nodes import Cluster
from ..plugin_utils._fit.questions import ask_about_manifest, ask_about_pod, ask_what_is_free
from ..plugin_utils._fit.report import free_rows, largest_pods, render_free, render_pod, render_verdict
from ..plugin_utils._fit.results import FitResult, PodVerdict, Verdict
from ..plugin_utils._intent.documents import read_file
from ..plugin_utils._intent.settings import near_misses
from ..plugin_utils._k8s.client import Kube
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
        return self._answer(ask_what_is_free(self.kube), None, [])

    def _judge_manifest(self, path: str) -> TaskResult:
        try:
            manifest = parse_manifest(load_manifest(read_file(path)))
        except GpuError as error:
            raise GpuError(f"gpu_fit_manifest: {error}") from error
        verdict, cluster = ask_about_manifest(self.kube, manifest)
        return self._answer(cluster, verdict, render_verdict(verdict))

    def _explain_pod(self, given: str) -> TaskResult:
        namespace, name = parse_pod_name(given)
        verdict, cluster = ask_about_pod(self.kube, namespace, name)
        return self._answer(cluster, verdict, render_pod(verdict["pod"]))

    def _answer(self, cluster: Cluster, verdict: Verdict | PodVerdict | None, lines: list[str]) -> TaskResult:
        rows = free_rows(cluster.nodes, cluster.adds_tolerations)
        show([*render_free(rows), "", *lines] if lines else render_free(rows))
        is_refused = verdict is not None and not verdict["fits"] and self.settings["gpu_fit_required"]
        result: FitResult = {"free": rows, "largest": largest_pods(rows), "is_refused": is_refused}
        return {**(verdict or {}), **result}
