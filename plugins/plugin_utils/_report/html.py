"""The report as one page that loads nothing."""

from __future__ import annotations

import base64
import hashlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from .._nvidia.plugin_config import PREFIX
from .fleet_report import Report, findings_by_host, resource_names
from .table import Row, group_findings

PAGE = Path(__file__).with_name("page")
HUES = (152, 212, 268, 186, 318, 84, 238)  # none of them the red of an error or the amber of a warning


class Meter(NamedTuple):
    """One resource, on a node or in the fleet. None is unknown."""

    resource: str
    found: int | None
    used: int | None
    free: int | None
    expected: int | None = None
    note: str = ""


def as_html(report: Report) -> str:
    findings = findings_by_host(report)
    nodes = sorted(report["nodes"], key=lambda node: (node["passed"], not findings[node["host"]]))
    meters = {node["host"]: list(_meters(node)) for node in nodes}
    resources = sorted({name for node in nodes for name in resource_names(node)})
    script = (PAGE / "filter.js").read_text("utf-8")
    pages = Environment(
        loader=FileSystemLoader(PAGE), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters.update(gib=_gib, short=lambda resource: resource.removeprefix(PREFIX))
    return pages.get_template("page.html.j2").render(
        time=report["time"],
        nodes=nodes,
        findings=findings,
        groups=group_findings(report["findings"]),
        meters=meters,
        totals=list(_totals(nodes, meters)),
        hues={resource: HUES[number % len(HUES)] for number, resource in enumerate(resources)},
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _gib(mib: int) -> str:
    return f"{mib / 1024:.1f}".removesuffix(".0") + " GiB"


def _meters(node: Row) -> Iterator[Meter]:
    for resource in resource_names(node):
        found, used, free, expected = (
            None if node[key] is None else node[key].get(resource, 0) for key in ("found", "used", "free", "expected")
        )
        yield Meter(resource, found, used, free, expected, _sharing_note(node, resource))


def _sharing_note(node: Row, resource: str) -> str:
    shared = [
        each for card in node["gpus"] for each in card["devices"] if each["resource"] == resource and each["sharing"]
    ]
    if not shared:
        return ""
    is_mps, unit = shared[0]["sharing"] == "mps", "instance" if shared[0]["profile"] else "card"
    note = f"{shared[0]['shares']} {'MPS shares' if is_mps else 'time-slices'} per {unit}"
    if sizes := sorted({each["memory_per_share_mib"] for each in shared} - {None}):
        note += f", {' or '.join(map(_gib, sizes))} each"
    return note if is_mps or not sizes else f"{note} (not enforced)"


def _totals(nodes: list[Row], meters: dict[str, list[Meter]]) -> Iterator[Meter]:
    """Nothing is free on a node that takes no pods."""
    by_resource = defaultdict(list)
    for node in nodes:
        for meter in meters[node["host"]]:
            if meter.found is not None:
                by_resource[meter.resource].append(meter if node["schedulable"] else meter._replace(free=0))
    for resource, each in sorted(by_resource.items()):
        found, used, free = (sum(getattr(meter, key) or 0 for meter in each) for key in ("found", "used", "free"))
        yield Meter(resource, found, None, None) if each[0].used is None else Meter(resource, found, used, free)
