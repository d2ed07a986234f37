"""Compare what each node offers with what it must."""

from __future__ import annotations

from typing import ClassVar

from ansible.utils.display import Display

from ..plugin_utils._ansible.action import ArgumentSpec, TaskArgs, TaskResult
from ..plugin_utils._ansible.cluster_action import ClusterAction
from ..plugin_utils._ansible.internal import PLAN
from ..plugin_utils._ansible.output import IS_FOR_A_PROGRAM, progress, show
from ..plugin_utils._ansible.verdicts import publish
from ..plugin_utils._cluster.fleet import refuse_bad_input
from ..plugin_utils._cluster.offerings import Dra
from ..plugin_utils._hostplan.survey import Survey
from ..plugin_utils._report.summary import summarise
from ..plugin_utils._report.table import render
from ..plugin_utils._validate.finding import has_error
from ..plugin_utils._validate.hosts_alone import validate_hosts_alone
from ..plugin_utils._validate.smoke import Outcome, smoke_test
from ..plugin_utils._validate.validation import validate
from ..plugin_utils._validate.verdict import Judged


class ActionModule(ClusterAction):
    ARGUMENTS: ClassVar[ArgumentSpec] = {"rolling": {"type": "bool", "default": False}}

    def perform(self, arguments: TaskArgs) -> TaskResult:
        with progress("Validation is still waiting for the cluster to offer what it must"):
            return self._validate(arguments["rolling"])

    def _validate(self, rolling: bool) -> TaskResult:
        surveys: list[Survey] = [self.own_survey] if rolling else self.surveys
        refuse_bad_input(surveys)
        if rolling:
            return self._validate_own_node(surveys)
        # site.yml has just changed the cluster, and so always checks it.
        if not self.settings["gpu_validate_cluster"] and PLAN not in self.variables:
            return publish(self, validate_hosts_alone(surveys, self.settings))
        judged = validate(
            self.kube, self.settings, surveys, False, lifts_gates=PLAN in self.variables, warn=Display().warning
        )
        return publish(self, judged, self._smoke_test(judged))

    def _validate_own_node(self, surveys: list[Survey]) -> TaskResult:
        result = summarise(validate(self.kube, self.settings, surveys, is_rolling=True), {})
        # An error is the task's message, which the roll leaves on the Node.
        show(render(result["nodes"], [finding for finding in result["findings"] if finding["severity"] != "error"]))
        if errors := result["errors"]:
            return {**(result if IS_FOR_A_PROGRAM else {}), "failed": True, "msg": " ".join(errors.values())}
        return dict(result)

    def _smoke_test(self, judged: list[Judged]) -> dict[str, Outcome]:
        if self.check_mode or not self.settings["gpu_validate_smoke_test"]:
            return {}
        # The test's pod asks for a resource, and a DRA driver offers none.
        testable = [host for host in judged if not isinstance(host.offering, Dra)]
        sound = [host.node for host in testable if host.node and not has_error(host.verdict.findings)]
        return smoke_test(self.kube, self.settings, sound)
