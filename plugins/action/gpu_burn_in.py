"""Choose the hosts whose cards can be tested, test one, and judge them all."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import ClassVar

from ansible.errors import AnsibleConnectionFailure

from ..module_utils._base.errors import GpuError
from ..module_utils._base.record import NodeRecord
from ..module_utils._base.values import whole_number
from ..plugin_utils._ansible import run_end
from ..plugin_utils._ansible.action import ArgumentSpec, HostAction, TaskArgs, TaskResult, failure_of, plain
from ..plugin_utils._ansible.cluster_action import ClusterAction
from ..plugin_utils._ansible.internal import ROUTES, TRIAL
from ..plugin_utils._ansible.output import show
from ..plugin_utils._ansible.verdicts import publish
from ..plugin_utils._cluster.fleet import Fleet, refuse_bad_input, some
from ..plugin_utils._cluster.node_control import NodeControl
from ..plugin_utils._cluster.node_marks import roll_of
from ..plugin_utils._cluster.roll import Roll, Turn
from ..plugin_utils._hostplan.extra_work import Tasks, extra_work
from ..plugin_utils._hostplan.survey import surveyed
from ..plugin_utils._k8s.objects import KubeObject, name_of
from ..plugin_utils._validate.burn_in.gate import follow_outcome
from ..plugin_utils._validate.burn_in.trial import (
    Route,
    Trial,
    dcgm_level,
    dcgm_package,
    memory_share,
    route_of,
    skipped,
    why_busy,
    why_untestable,
)
from ..plugin_utils._validate.burn_in.verdicts import judge_hosts
from ..plugin_utils._validate.verdict import Judged

HOLD_REASON = "burn_in.yml is testing its idle cards"
IN_THE_ROLL = extra_work(["test the cards"], tasks=Tasks(role="gpu_validate", file="burn_in_test"))


class ActionModule(HostAction, ClusterAction):
    _requires_connection = True
    ARGUMENTS: ClassVar[ArgumentSpec] = {
        "state": {"type": "str", "required": True, "choices": ["planned", "tested", "judged"]},
        "node": {"type": "str"},
    }

    def perform(self, arguments: TaskArgs) -> TaskResult:
        whole_number(self.settings["gpu_burn_in_timeout"], "gpu_burn_in_timeout", 1, 3600)
        whole_number(self.settings["gpu_burn_in_dcgm_level"] or 0, "gpu_burn_in_dcgm_level", 0, 4)
        if arguments["state"] == "planned":
            return self._plan()
        if self.check_mode:
            return {"skipped": True, "msg": "No card is tested in check mode."}
        if arguments["state"] == "judged":
            return self._judge()
        trial = self._try_idle_node(arguments["node"]) if arguments["node"] else self._try(None)
        return {"trial": trial}

    @cached_property
    def _node_of(self) -> dict[str, KubeObject]:
        """Machines that run no kubelet need no cluster."""
        if not any(survey["facts"]["kubelet"]["is_running"] for survey in surveyed(self.surveys)):
            return {}
        return Fleet(self.kube, self.surveys).node_of

    @cached_property
    def _roll(self) -> Roll:
        """Idle nodes are all held at once, so gpu_roll_batch does not bind them."""
        return Roll(NodeControl(self.kube, self.settings), sys.maxsize, keep_claim=lambda: run_end.take_claim(self))

    def _plan(self) -> TaskResult:
        refuse_bad_input(self.surveys)
        pods: dict[str, list[KubeObject]] = {name_of(node): [] for node in self._node_of.values()}
        for pod in self.kube.active_pods_on(pods) if pods else ():
            pods[pod["spec"]["nodeName"]].append(pod)
        routes: dict[str, Route] = {}
        for survey in surveyed(self.surveys):
            node = self._node_of.get(survey["host"])
            routes[survey["host"]] = route_of(survey, node, pods[name_of(node)] if node else ())
        idle = [host for host, route in routes.items() if route["way"] == "now"]
        lines = [
            f"{host}: not measured: {route['skip']['reason']}"
            for host, route in routes.items()
            if route["skip"] and route["way"] == "skip"
        ]
        show([f"BURN-IN: testing the idle cards of {some(idle)}" if idle else "BURN-IN: no host is idle", *lines])
        if len(idle) > (forks := self.variables.get("ansible_forks", len(idle))):
            self._display.warning(f"Only {forks} hosts are tested at a time. To test all at once, pass -f {len(idle)}.")
        return {
            "changed": self._release_stale_holds(),
            "routes": routes,
            "work": {host: IN_THE_ROLL for host, route in routes.items() if route["way"] == "roll"},
            "dcgm_packages": {
                survey["host"]: dcgm_package(survey["facts"])
                for survey in surveyed(self.surveys)
                if self.settings["gpu_burn_in_install_dcgm"] and routes[survey["host"]]["way"] != "skip"
            },
        }

    def _release_stale_holds(self) -> bool:
        """Those of a run that was killed. The claim shows that no other is still testing."""
        stale = [node for node in self._node_of.values() if (note := roll_of(node)) and note["reason"] == HOLD_REASON]
        if self._node_of and not self.check_mode:
            run_end.take_claim(self)
            for node in stale:
                self._roll.put_back(name_of(node))
        return bool(stale)

    def _try_idle_node(self, name: str) -> Trial:
        node = NodeControl(self.kube, self.settings).read(name)
        if roll_of(node) is None:
            with self._held(name):
                return self._try(name)
        if node["spec"].get("unschedulable"):  # in maintenance, or left by a stopped roll: it stays so
            return self._try(name)
        return skipped({"is_busy": False, "reason": "a roll has not finished with it. Run site.yml first"})

    @contextmanager
    def _held(self, name: str) -> Iterator[None]:
        run_end.take_claim(self)
        run_end.note_node(name)
        self._roll.cordon(Turn(name, HOLD_REASON, has_consent=False, drain_seconds=0))
        try:
            yield
        finally:
            self._roll.put_back(name)
            run_end.forget_node(name)

    def _try(self, node: str | None) -> Trial:
        """With `node`, the cluster is asked for its pods once more, as the last step before the test."""
        try:
            before = self._read_facts()
            if skip := why_untestable(before) or why_busy(before, self.kube.active_pods(node) if node else ()):
                return skipped(skip)
            result = self._run(
                "gpu_card_test",
                memory_share=memory_share(before),
                timeout=self.settings["gpu_burn_in_timeout"],
                dcgm_level=dcgm_level(before, self.settings["gpu_burn_in_dcgm_level"]),
            )
        except (AnsibleConnectionFailure, GpuError) as error:
            return skipped(
                {"is_busy": False, "reason": f"the test did not finish: {' '.join(str(error).split())[:400]}"}
            )
        try:
            after = self._read_facts()
        except (AnsibleConnectionFailure, GpuError):
            after = None
        return {"skip": None, "before": before, "readings": result["readings"], "after": after}

    def _read_facts(self) -> NodeRecord:
        record: NodeRecord = self._run("gpu_facts", timeout=self.settings["gpu_smi_timeout"])["record"]
        return record

    def _run(self, module: str, **arguments: object) -> TaskResult:
        result = self._execute_module(f"gpufleet.cluster.{module}", arguments, task_vars=self.variables)
        if result.get("failed"):
            raise GpuError(failure_of(result))
        return dict(plain(result))

    def _judge(self) -> TaskResult:
        trials: dict[str, Trial] = {}
        for survey in surveyed(self.surveys):
            registered = self.variables["hostvars"][survey["host"]]
            route: Route = plain(registered[ROUTES]["routes"][survey["host"]])
            untried = skipped(route["skip"] or {"is_busy": False, "reason": "its turn did not come"})
            trials[survey["host"]] = plain(registered.get(TRIAL, {}).get("trial")) or untried
        judged = judge_hosts(self.surveys, trials, self._node_of, self.settings)
        outcomes = {host.survey["host"]: host.burn_in["outcome"] for host in judged if host.burn_in}
        passed = [host for host, outcome in outcomes.items() if outcome == "passed"]
        has_moved_gates, result = self._move_gates(judged), publish(self, judged)
        has_changed = has_moved_gates or result.get("changed", False)
        return {**result, "passed": passed, "outcomes": outcomes, "changed": has_changed}

    def _move_gates(self, judged: list[Judged]) -> bool:
        has_changed = False
        for host in judged:
            if host.node and host.burn_in and host.survey["kind"] == "surveyed":
                control = NodeControl(self.kube, self.settings)
                has_changed |= follow_outcome(control, host.node, host.burn_in, host.survey["gate"])
        return has_changed
