"""List the free GPUs, and say whether a manifest fits."""

from __future__ import annotations

from ..module_utils._base.errors import GpuError
from ..plugin_utils._ansible.action import GpuAction, TaskArgs, TaskResult, show
from ..plugin_utils._fit.manifest import Workload, parse_manifest
from ..plugin_utils._fit.nodes import read_cluster
from ..plugin_utils._fit.report import free_rows, largest_pods, render_free, render_verdict
from ..plugin_utils._fit.verdict import judge
from ..plugin_utils._intent.documents import load_documents, read_file
from ..plugin_utils._intent.settings import near_misses
from ..plugin_utils._k8s.client import ACTIVE, NODES, PODS


class ActionModule(GpuAction):
    def perform(self, arguments: TaskArgs) -> TaskResult:
        for warning in near_misses(self.variables):
            self._display.warning(warning)
        workloads = self._workloads()
        nodes = self.kube.items(NODES)
        pods = self.kube.items(PODS, fieldSelector=ACTIVE)
        verdict, cluster = judge(workloads, nodes, pods) if workloads else ({}, read_cluster(nodes, pods))
        rows = free_rows(cluster.nodes)
        show(render_free(rows) + (["", *render_verdict(verdict)] if verdict else []))
        is_refused = bool(verdict) and not verdict["fits"] and self.settings["gpu_fit_required"]
        return {**verdict, "free": rows, "largest": largest_pods(rows), "is_refused": is_refused}

    def _workloads(self) -> list[Workload]:
        if not (path := self.settings["gpu_fit_manifest"]):
            return []
        try:
            return parse_manifest(load_documents(read_file(path)))
        except GpuError as error:
            raise GpuError(f"gpu_fit_manifest: {error}") from error
