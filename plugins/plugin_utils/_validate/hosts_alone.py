"""Validating machines that have no Kubernetes yet: the bus, the driver, the cards' health and their links."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._base.errors import GpuError
from .._hostplan.survey import Survey, surveyed
from .._intent.setting_types import ClusterSettings
from .._nvidia.plugin_config import parse_version
from .checks.host import host_findings
from .checks.peers import peer_findings
from .checks.setup import HARDWARE_ONLY
from .finding import Finding
from .verdict import Judged, Verdict, unread_finding


def validate_hosts_alone(surveys: Sequence[Survey], settings: ClusterSettings, why: str | None = None) -> list[Judged]:
    version = parse_version(settings["nvidia_device_plugin_version"])
    odd_ones = peer_findings({survey["host"]: survey["facts"] for survey in surveyed(surveys)})
    left_out = Finding(
        "host.not-checked",
        f"{why or 'gpu_validate_cluster is off'}, so these were not checked: toolkit, runtime, MIG layout, Kubernetes",
        "For those, give collect.yml a kubeconfig."
        if why
        else "Validate again without that setting once the host is a Node.",
    )
    judged = []
    for survey in surveys:
        if survey["kind"] == "surveyed":
            of_host = host_findings(survey["facts"], survey["count"], HARDWARE_ONLY)
            findings = [left_out, *odd_ones.get(survey["host"], ()), *of_host]
        elif survey["kind"] == "unreachable" or survey["kind"] == "out-of-service":
            findings = [unread_finding(survey)]
        else:
            raise GpuError("gpu_validate_cluster and gpu_validate_ssh are both off, which leaves nothing to check.")
        judged.append(Judged(survey, None, Verdict(findings), version, None, None))
    return judged
