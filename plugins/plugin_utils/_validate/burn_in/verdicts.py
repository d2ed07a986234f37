"""A burn-in's verdict on each host: the checks of the host itself, and then its trial."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..._hostplan.survey import Survey, Surveyed, surveyed
from ..._intent.setting_types import ClusterSettings
from ..._k8s.objects import KubeObject
from ..._nvidia.plugin_config import parse_version
from ..checks.host import host_findings
from ..checks.peers import peer_findings
from ..checks.setup import HARDWARE_ONLY
from ..finding import has_error
from ..verdict import Judged, Verdict, unread_finding
from .judging import NOT_MEASURED, Tried, conclude, judge_trials
from .results import BurnIn
from .trial import Trial


def judge_hosts(
    surveys: Sequence[Survey], trials: Mapping[str, Trial], node_of: Mapping[str, KubeObject], settings: ClusterSettings
) -> list[Judged]:
    """Every surveyed host has a trial."""
    tried = judge_trials(
        {survey["host"]: trials[survey["host"]] for survey in surveyed(surveys)}, settings["gpu_burn_in_dcgm_level"]
    )
    version, judged = parse_version(settings["nvidia_device_plugin_version"]), []
    odd_ones = peer_findings({survey["host"]: survey["facts"] for survey in surveyed(surveys)})
    for survey in surveys:
        host = survey["host"]
        if survey["kind"] == "surveyed":
            burn_in, findings = _with_host_findings(survey, trials[host], tried[host])
            findings += odd_ones.get(host, ())
        elif survey["kind"] == "unreachable" or survey["kind"] == "out-of-service":
            burn_in = {"outcome": "not-measured", "reason": survey["reason"], "dcgm": None, "cards": []}
            findings = [unread_finding(survey)]
        else:
            continue
        judged.append(Judged(survey, node_of.get(host), Verdict(findings), version, None, None, burn_in=burn_in))
    return judged


def _with_host_findings(survey: Surveyed, trial: Trial, tried: Tried) -> Tried:
    """From the facts before the test, so that what the test itself caused is told once."""
    of_host = list(host_findings(trial["before"] or survey["facts"], survey["count"], HARDWARE_ONLY))
    of_trial = tried.findings
    if has_error(of_host) and trial["readings"] is None:  # the host's error says why it was not tested
        of_trial = [finding for finding in of_trial if finding.id != NOT_MEASURED]
    findings = [*of_host, *of_trial]
    outcome, reason = conclude(findings)
    burn_in: BurnIn = {**tried.burn_in, "outcome": outcome, "reason": reason}
    return Tried(burn_in, findings)
