"""Judging a bundle: today's parsers read its raw output, and today's validation its hosts and its cluster."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import Gpu, NodeRecord
from ...module_utils._facts.kernel_log import KernelText, kernel_log_of
from ...module_utils._facts.node import ask_driver
from ...module_utils._facts.raw import LEFT_OUT, RawOutput, SmiAnswer
from ...module_utils._smi.command import Answer, Smi, SmiTimeout
from ...module_utils._smi.query import query_numbers
from .._cluster.matching import match_nodes
from .._hostplan.mig_plan import boot_program
from .._hostplan.node_plan import survey_node, survey_without_ssh
from .._hostplan.survey import DeclaredOut, Survey, Surveyed, Unreachable
from .._hostplan.work import PARTS
from .._intent.portable import intent_from, settings_from
from .._intent.setting_types import ClusterSettings
from .._k8s.client import NODES, Kube
from .._k8s.objects import name_of
from .._validate.checks.host import host_findings
from .._validate.checks.setup import HARDWARE_ONLY
from .._validate.finding import Finding, up_to_first_break
from .._validate.hosts_alone import validate_hosts_alone
from .._validate.validation import validate
from .._validate.verdict import Judged, Verdict
from .archive import read_archive
from .bundle import Bundle, HostEvidence, from_files

UNKNOWN_OPTION = Answer(2, "")  # as an older nvidia-smi answers
NO_CLUSTER = "the bundle holds no cluster"
# What the checks trip over in a bundle that has been edited or damaged.
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, RecursionError)


def load_bundle(path: Path) -> Bundle:
    bundle = from_files(read_archive(path))
    if not bundle["hosts"]:
        raise GpuError("It holds no host")
    return bundle


def judge_bundle(bundle: Bundle, kube: Kube | None, warn: Callable[[str], object]) -> list[Judged]:
    """With no `kube`, only the hosts' hardware is judged."""
    surveys = list(map(_survey, bundle["hosts"]))
    # The variables of a host that is out of service were not read.
    lead = min(bundle["hosts"], key=lambda host: host["state"] == "out-of-service")
    settings: ClusterSettings = settings_from(lead["intent"])
    settings["gpu_validate_timeout"] = 0
    if kube is None:
        return validate_hosts_alone(surveys, settings, None if bundle["cluster"] else NO_CLUSTER)
    # Without root the runtime and the toolkit cannot be read, and would seem broken.
    partial = {
        host["host"]: (host, survey)
        for host, survey in zip(bundle["hosts"], surveys, strict=True)
        if survey["kind"] == "surveyed" and host["raw"] and not host["raw"]["is_root"]
    }
    node_of = match_nodes([survey for _host, survey in partial.values()], kube.items(NODES))
    as_asked = [
        _by_name(partial[name][0], name_of(node_of[name])) if (name := survey["host"]) in node_of else survey
        for survey in surveys
    ]
    return [
        _with_hardware(judged, partial[name][1]) if (name := judged.survey["host"]) in node_of else judged
        for judged in validate(kube, settings, as_asked, is_rolling=False, warn=warn)
    ]


def parsed_again(facts: NodeRecord, raw: RawOutput) -> NodeRecord:
    """What the files and processes of the host said stays as it was recorded."""
    if raw["kernel_log"] is not None and LEFT_OUT not in raw["kernel_log"]:
        text = KernelText(raw["kernel_log"], raw["kernel_history"] or "", raw["cleared_xids"])
        facts = {**facts, "kernel_log": kernel_log_of(text)}
    if not raw["nvidia_smi"]:
        return facts
    smi, recorded = _RecordedSmi(raw["nvidia_smi"]), {gpu["bus_id"]: gpu for gpu in facts["gpus"]}

    def add_usage(gpus: list[Gpu]) -> None:
        query_numbers(smi, "utilization.gpu")  # it may have hung there
        for gpu in gpus:
            gpu["processes"] = recorded.get(gpu["bus_id"], gpu)["processes"]
            gpu["idle_samples"] = recorded.get(gpu["bus_id"], gpu).get("idle_samples", 0)

    record, state, message = ask_driver(smi, facts["pci"], add_usage)
    return {**facts, **record, "driver": {**facts["driver"], "state": state, "message": message}}


class _RecordedSmi(Smi):
    def __init__(self, answers: Mapping[str, SmiAnswer]) -> None:
        self._answers = answers

    def ask(self, *arguments: str) -> Answer:
        if (answer := self._answers.get(" ".join(arguments))) is None:
            return UNKNOWN_OPTION
        if answer["status"] is None:
            raise SmiTimeout(answer["text"])
        return Answer(answer["status"], answer["text"].strip())


def _survey(host: HostEvidence) -> Survey:
    name, reason, intent = host["host"], host["reason"] or "", intent_from(host["intent"])
    if host["state"] == "unreachable":
        return Unreachable(kind="unreachable", host=name, reason=reason)
    if host["state"] == "out-of-service":
        return DeclaredOut(kind="out-of-service", host=name, reason=reason, node_name=None, address=None, of=0)
    if host["facts"] is None:
        return survey_without_ssh(name, intent, host["address"], host["state"] == "every-gpu-node")
    facts = parsed_again(host["facts"], host["raw"]) if host["raw"] else host["facts"]
    return survey_node(name, facts, intent, PARTS, boot_program() if intent.mig else {})


def _by_name(host: HostEvidence, node: str) -> Survey:
    return survey_without_ssh(host["host"], intent_from(host["intent"])._replace(node_name=node), None, False)


def _with_hardware(judged: Judged, survey: Surveyed) -> Judged:
    left_out = Finding(
        "host.not-checked",
        "the host was read without root, so these were not checked: MIG layout, toolkit, runtime, idle GPUs",
        "Collect it again with sudo, such as by --ask-become-pass.",
    )
    in_cluster: Sequence[Finding] = [found for found in judged.verdict.findings if found.id != left_out.id]
    on_host = host_findings(survey["facts"], survey["count"], HARDWARE_ONLY)
    return judged._replace(survey=survey, verdict=Verdict(up_to_first_break([left_out], on_host, in_cluster)))
