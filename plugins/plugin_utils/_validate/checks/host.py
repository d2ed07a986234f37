"""Faults that a node's own facts show, from the bus up. A record without the facts for a check passes it."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._base.record import NodeRecord
from ..finding import Finding, up_to_first_break
from .bus import bus_findings
from .cuda import NOT_READY, cuda_findings
from .driver import driver_findings
from .environment import environment_findings
from .health import health_findings, switch_findings
from .nvlink import nvlink_findings
from .peers import odd_card_findings
from .rdma import acs_findings, rdma_findings
from .setup import WHOLE_HOST, HostScope, setup_findings


def host_findings(record: NodeRecord, count: int | None = None, scope: HostScope = WHOLE_HOST) -> Iterator[Finding]:
    setup = list(setup_findings(record, scope))
    # CUDA only knows that the fabric is not ready. A finding about the fabric says why.
    knows_why = any(finding.layer == "fabric" and finding.severity == "error" for finding in setup)
    yield from up_to_first_break(
        bus_findings(record, count),
        driver_findings(record),
        environment_findings(record),
        switch_findings(record),
        health_findings(record),
        (finding for finding in cuda_findings(record) if not (knows_why and finding.id == NOT_READY)),
        setup,
        link_findings(record),
    )


def link_findings(record: NodeRecord) -> Iterator[Finding]:
    """Warnings first, so that an error does not hide them."""
    findings = [*nvlink_findings(record), *rdma_findings(record), *acs_findings(record), *odd_card_findings(record)]
    yield from sorted(findings, key=lambda finding: finding.severity == "error")
