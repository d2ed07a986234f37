"""The report as one page that loads nothing."""

from __future__ import annotations

import base64
import hashlib
import re
from datetime import datetime
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from .._nvidia.plugin_config import PREFIX
from .burn_in_plot import strips_by_model
from .burn_in_table import OUTCOMES
from .fleet_report import findings_by_host, playbook_of
from .job_test_table import figure_words, rail_words
from .report_types import NodeEntry, NodeState, Offer, Report, UnitKind
from .table import group_findings
from .totals import hosts_not_added, totals_of

PAGE = Path(__file__).with_name("page")
# None of these is the red of an error or the amber of a warning.
CARD_HUE, SHARE_HUE, UNKNOWN_HUE = 152, 84, 225
INSTANCE_HUES = (212, 268, 186, 318, 238)
SHARES: tuple[UnitKind, ...] = ("time-slice", "mps-share")
SECTIONS: dict[str, tuple[UnitKind, ...]] = {"Whole cards": ("card",), "MIG instances": ("instance",), "Shares": SHARES}
HEADINGS = {"validate": "GPU fleet", "burn_in": "Burn-in", "job_test": "Job test"}
WORST_FIRST: tuple[NodeState, ...] = ("failed", "out-of-service", "not-measured", "warning", "partly-checked", "ok")


def as_html(report: Report) -> str:
    nodes = sorted(report["nodes"], key=lambda node: WORST_FIRST.index(node["state"]))
    totals = totals_of(nodes)
    sections = {title: [total for total in totals if total.offer["unit"] in kinds] for title, kinds in SECTIONS.items()}
    profiles = sorted({offer["profile"] for node in nodes for offer in node["offers"] if offer["profile"]})
    script = (PAGE / "filter.js").read_text("utf-8")
    pages = Environment(
        loader=FileSystemLoader(PAGE), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters.update(
        breakable=_breakable,
        by_resource=lambda offers: {offer["resource"]: offer for offer in offers},
        counted=lambda number, noun: f"{number} {noun}" if number == 1 else f"{number} {noun}s",
        figure_words=figure_words,
        gib=_gib,
        hue=lambda offer: _hue(offer, profiles),
        rail_words=rail_words,
        readable_time=_readable_time,
        search_words=_search_words,
        short=lambda resource: resource.removeprefix(PREFIX),
        unit_words=_unit_words,
        verdict_words=_verdict_words,
        with_code=_with_code,
    )
    return pages.get_template("page.html.j2").render(
        time=report["time"],
        nodes=nodes,
        findings=findings_by_host(report),
        groups=group_findings(report["findings"]),
        sections={title: section for title, section in sections.items() if section},
        not_added=hosts_not_added(nodes),
        use_unknown=sum(node["used"] is None for node in nodes),
        heading=HEADINGS[playbook_of(report)],
        is_test=playbook_of(report) != "validate",
        strips=strips_by_model(nodes),
        outcomes=OUTCOMES,
        card_hue=CARD_HUE,
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _hue(offer: Offer, profiles: list[str]) -> int:
    if offer["profile"]:
        return INSTANCE_HUES[profiles.index(offer["profile"]) % len(INSTANCE_HUES)]
    if offer["unit"] in SHARES:
        return SHARE_HUE
    return CARD_HUE if offer["unit"] == "card" else UNKNOWN_HUE


def _gib(mib: int) -> str:
    return f"{mib / 1024:.1f}".removesuffix(".0") + " GiB"


def _readable_time(iso_time: str) -> str:
    time = datetime.fromisoformat(iso_time)
    return f"{time.day} {time:%B %Y at %H:%M} UTC"


def _with_code(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _breakable(profile: str) -> Markup:
    """The smallest instance is too narrow for its name on a phone, where that then breaks between its parts."""
    return Markup("<wbr>").join(re.split(r"(?<=\.)|(?=[+-])", profile))


def _verdict_words(node: NodeEntry) -> str:
    words = {"warning": "passed with a warning", "partly-checked": "partly checked"}
    return words.get(node["state"], node["verdict"])


def _unit_words(offer: Offer) -> str:
    if offer["unit"] == "unknown":
        return "Whole cards or shares: not checked"
    if offer["unit"] not in SHARES:
        return "MIG instances" if offer["profile"] else "Whole cards"
    is_mps, device = offer["unit"] == "mps-share", "instance" if offer["profile"] else "card"
    words = f"{offer['shares']} {'MPS shares' if is_mps else 'time-slices'} per {device}"
    if size := offer["memory_per_share_mib"]:
        words += f", {_gib(size)} each" if is_mps else f", {_gib(size)} each (not enforced)"
    return words


def _search_words(offer: Offer) -> str:
    """Each way in which a person may name the offer."""
    model, resource = offer["model"] or "", offer["resource"]
    kinds = {
        "card": "whole cards",
        "instance": "instances",
        "time-slice": "shared shares time-slices time-sliced time-slicing timeslicing",
        "mps-share": "shared shares mps",
        "unknown": "",
    }
    profile = f"mig {offer['profile']}" if offer["profile"] else ""
    return " ".join((resource, resource.removeprefix(PREFIX), model, *model.split("-"), profile, kinds[offer["unit"]]))
