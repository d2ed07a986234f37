"""Compare what each node offers with what it must."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import ClassVar

from ansible.utils.display import Display

from ..module_utils._base.errors import GpuError
from ..plugin_utils._ansible.action import ArgumentSpec, GpuAction, TaskArgs, TaskResult, show
from ..plugin_utils._ansible.internal import PLAN
from ..plugin_utils._cluster.fleet import refuse_bad_input
from ..plugin_utils._cluster.offerings import Dra
from ..plugin_utils._hostplan.survey import Survey
from ..plugin_utils._k8s.client import ACTIVE, PODS
from ..plugin_utils._report.files import SHOW_USE, report_paths, write_reports
from ..plugin_utils._report.fleet_report import PodsByNode, fleet_report, gpu_pods, node_entry
from ..plugin_utils._report.summary import summarise
from ..plugin_utils._report.table import render
from ..plugin_utils._validate.finding import has_error
from ..plugin_utils._validate.smoke import Outcome, smoke_test
from ..plugin_utils._validate.validation import validate
from ..plugin_utils._validate.verdict import Judged


class ActionModule(GpuAction):
    ARGUMENTS: ClassVar[ArgumentSpec] = {"rolling": {"type": "bool", "default": False}}

    def perform(self, arguments: TaskArgs) -> TaskResult:
        rolling = arguments["rolling"]
        surveys: list[Survey] = [self.own_survey] if rolling else self.surveys
        refuse_bad_input(surveys)
        judged = validate(
            self.kube, self.settings, surveys, rolling, lifts_gates=PLAN in self.variables, warn=Display().warning
        )
        result = summarise(judged, {} if rolling else self._smoke_test(judged))
        rows, findings, errors = result["nodes"], result["findings"], result["errors"]
        show(render(rows, findings))
        if rolling:
            return {**result, "failed": True, "msg": " ".join(errors.values())} if errors else dict(result)
        if not (paths := report_paths(self.settings)):
            return dict(result)
        pods = self._gpu_pods() if paths.keys() & SHOW_USE else None
        nodes = [node_entry(row, host, pods) for row, host in zip(rows, judged, strict=True)]
        report = fleet_report(nodes, findings, datetime.now(UTC))
        return {**result, **write_reports(report, paths, self.check_mode)}

    def _gpu_pods(self) -> PodsByNode | None:
        try:
            return gpu_pods(self.kube.items(PODS, fieldSelector=ACTIVE))
        except GpuError as error:
            Display().warning(f"The reports cannot say which GPUs are in use. {error}")
            return None

    def _smoke_test(self, judged: list[Judged]) -> dict[str, Outcome]:
        if self.check_mode or not self.settings["gpu_validate_smoke_test"]:
            return {}
        # The test's pod asks for a resource, and a DRA driver offers none.
        testable = [host for host in judged if not isinstance(host.offering, Dra)]
        sound = [host.node for host in testable if host.node and not has_error(host.verdict.findings)]
        return smoke_test(self.kube, self.settings, sound)
