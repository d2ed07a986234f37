"""job_test.yml: run a small PyTorch job on each free node and between them, and then look for a suspect's port."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from ....module_utils._base.errors import GpuError
from ..._cluster.disruption import NO_USE, card_use
from ..._cluster.fleet import Fleet, refuse_bad_input, some
from ..._cluster.gpu_nodes import is_gpu_node
from ..._cluster.nvidia_workloads import PLUGIN, program_of
from ..._hostplan.survey import Survey, facts_of
from ..._intent.intent import plugin_version
from ..._intent.setting_types import ClusterSettings
from ..._k8s.client import NODES
from ..._k8s.dra_api import read_gpu_pools
from ..._k8s.objects import KubeObject, name_of
from ..._k8s.trimmed_pods import trimmed
from ..._validate.finding import Finding
from ..._validate.job_test.alone import Alone, not_measured
from ..._validate.job_test.pods import PodRunner, check_settings
from ..._validate.job_test.rails import RailJob, plan_rails, rail_figures, rail_findings
from ..._validate.job_test.rounds import Tested, run_rounds, tested_as
from ..._validate.job_test.seats import Seat, seat_of
from ..._validate.verdict import Judged, Verdict, unread_finding
from ..context import Context, Host, Result
from ..goal import Goal
from ..run import Surveying
from ..verdicts import publish

NO_GPU = "no GPU computed: gpu_job_test_on_cpu is set, so PyTorch ran on the CPU, with gloo"


class JobTest(Goal):
    @classmethod
    def surveying(cls, settings: ClusterSettings, tags: Sequence[str]) -> Surveying:
        return {"parts": [], "without_ssh": "every GPU node" if "every-node" in tags else "where asked"}

    def play_rounds(self) -> Result:
        context, settings = self.context, self.settings
        refuse_bad_input(self.run.surveys())
        check_settings(settings)
        surveys, fleet = self._fleet()
        seats = self._seats(surveys, fleet)
        free = [seat.node for seat in seats if not seat.why_not]
        verb = "would test" if context.is_preview else "testing"
        context.say(f"JOB TEST: {verb} {some(free)}" if free else "JOB TEST: no node is free")
        if context.is_preview:
            self.run.note("job-test", {seat.node: seat.why_not for seat in seats})
            return {}
        tested = run_rounds(seats, PodRunner(context.kube, settings), settings["gpu_job_test_on_cpu"])
        self.run.note("job-test", tested)
        self.run.note("rails", plan_rails(tested, fleet.members, fleet.node_of))
        return {}

    def conclude(self) -> tuple[Result, Mapping[str, str]]:
        surveys, fleet = self._fleet()
        noted = self.run.recall("job-test")
        hosts = [survey["host"] for survey in surveys if survey["kind"] != "out-of-service"]
        of_host = {host: noted[name_of(node)] for host, node in fleet.node_of.items() if name_of(node) in noted}
        if self.context.is_preview:
            reasons = {
                host: of_host.get(host, "it cannot be reached, or is not a Node of this cluster") for host in hosts
            }
            return {}, self._failures(
                {host: f"{host} would not be measured: {why}." for host, why in reasons.items() if why}
            )
        judged = [
            self._judged(survey, fleet.node_of.get(survey["host"]), of_host.get(survey["host"])) for survey in surveys
        ]
        result = publish(self.context, judged)
        tests = {host.survey["host"]: host.job_test for host in judged if host.job_test}
        result |= {
            "outcomes": {host: test["outcome"] for host, test in tests.items()},
            "passed": [host for host, test in tests.items() if test["outcome"] == "passed"],
        }
        unproven = {
            host: f"{host} was not measured: {tests[host]['reason']}."
            for host in hosts
            if tests[host]["outcome"] != "passed"
        }
        return result, self._failures(unproven | result["errors"])

    def _failures(self, by_host: Mapping[str, str]) -> Mapping[str, str]:
        if by_host and "every-node" in self.run.opening["tags"]:  # one host stands for them all
            summary = f"These nodes have not passed: {some(sorted(by_host))}."
            return {self.run.opening["hosts"][0]: f"{summary}\n{next(iter(by_host.values()))}"}
        return by_host

    def _fleet(self) -> tuple[list[Survey], Fleet]:
        surveys, nodes = self.run.surveys(), list(self.context.kube.items(NODES))
        if (first := surveys[0])["kind"] == "without-ssh" and first["every_gpu_node"]:
            pools = read_gpu_pools(self.context.kube) or {}
            names = [name_of(node) for node in nodes if is_gpu_node(node) or name_of(node) in pools]
            if not names:
                raise GpuError(f"No Node of the cluster in {self.context.kube.source} shows an NVIDIA card.")
            fleet = Fleet([], nodes)
            fleet.node_of = {name_of(node): node for node in nodes}
            return [first | {"host": name} for name in names], fleet
        return surveys, Fleet(surveys, nodes)

    def _seats(self, surveys: Sequence[Survey], fleet: Fleet) -> list[Seat]:
        kube, members = self.context.kube, [survey for survey in surveys if survey["host"] in fleet.node_of]
        pools, pods_on = read_gpu_pools(kube) or {}, defaultdict(list)
        for pod in kube.active_pods_on([name_of(fleet.node(survey)) for survey in members]):
            pods_on[pod["spec"]["nodeName"]].append(pod if program_of(pod) == PLUGIN else trimmed(pod))
        seats = []
        for survey in members:
            node, facts = fleet.node(survey), facts_of(survey)
            seats.append(
                seat_of(node, pods_on[name_of(node)], card_use(facts) if facts else NO_USE, pools.get(name_of(node)))
            )
        return seats

    def _judged(self, survey: Survey, node: KubeObject | None, noted: Sequence[object] | None) -> Judged:
        on_cpu = self.settings["gpu_job_test_on_cpu"]
        if noted:
            result, findings = self._with_rails(survey["host"], _recalled(noted))
            if on_cpu and result["cards"]:
                findings.append(Finding("job.not-checked", NO_GPU))
        else:
            if survey["kind"] == "unreachable" or survey["kind"] == "out-of-service":
                why = unread_finding(survey)
            else:
                why = not_measured("it is not a Node of this cluster")
            result, findings = tested_as(Alone(Seat(""), []), [why], (), on_cpu)
            result["outcome"], result["reason"] = "not-measured", why.message.removeprefix("it was not measured: ")
        return Judged(survey, node, Verdict(findings), plugin_version(self.settings), None, None, job_test=result)

    @cached_property
    def _rail_jobs(self) -> dict[str, RailJob]:
        return _rail_jobs(self.context)

    def _with_rails(self, host: str, tested: Tested) -> Tested:
        if job := self._rail_jobs.get(host):
            measured = self.run.recall("rail-readings", host) or "its host did not answer"
            if isinstance(measured, str):
                message = f"its ports were not measured: {measured}"
                tested.findings.append(Finding("job.not-checked", message, "Install perftest on both hosts."))
            else:
                tested.result["rails"] = rail_figures(job, measured)
                tested.findings.extend(rail_findings(job, measured))
        return tested


def serve_rails(context: Context, host: Host) -> Result:
    for suspect, job in _rail_jobs(context).items():
        if (job["partner"] or suspect) == host.host_name:
            try:
                host.run_module("rdma_rail_test", ports=job["partner_ports"])
            except GpuError as error:
                context.run.note("rail-readings", f"{host.host_name}: {error}", suspect)
    return {}


def measure_rails(context: Context, host: Host) -> Result:
    job = _rail_jobs(context).get(host.host_name)
    if job and context.run.recall("rail-readings", host.host_name) is None:
        try:
            measured = host.run_module("rdma_rail_test", ports=job["ports"], server=job["address"])["rails"]
        except GpuError as error:
            measured = str(error)
        context.run.note("rail-readings", measured, host.host_name)
    return {}


def _rail_jobs(context: Context) -> dict[str, RailJob]:
    return context.run.recall("rails") or {}


def _recalled(noted: Any) -> Tested:
    """JSON has made lists of its tuples."""
    result, findings = noted
    return Tested(result, [Finding(*fields) for fields in findings])
