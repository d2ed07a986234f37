"""The report as one page that loads nothing."""

from __future__ import annotations

import base64
import hashlib
import re
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from .._nvidia.plugin_config import PREFIX
from . import page_search, page_words
from .burn_in_plot import plots_by_model
from .burn_in_table import OUTCOMES
from .fleet_report import findings_by_host, playbook_of
from .page_words import SHARES
from .report_types import NodeState, Offer, Report, UnitKind
from .table import group_findings
from .totals import hosts_not_added, totals_of

PAGE = Path(__file__).with_name("page")
SCRIPTS = ("search.js", "explain.js", "filter.js")
# None of these is the red of an error or the amber of a warning.
CARD_HUE, SHARE_HUE, UNKNOWN_HUE = 152, 84, 225
INSTANCE_HUES = (212, 268, 186, 318, 238)
SECTIONS: dict[str, tuple[UnitKind, ...]] = {"Whole cards": ("card",), "MIG instances": ("instance",), "Shares": SHARES}
HEADINGS = {"validate": "GPU fleet", "burn_in": "Burn-in", "job_test": "Job test"}
WORST_FIRST: tuple[NodeState, ...] = ("failed", "out-of-service", "not-measured", "warning", "partly-checked", "ok")


def as_html(report: Report) -> str:
    nodes = sorted(report["nodes"], key=lambda node: WORST_FIRST.index(node["state"]))
    totals = totals_of(nodes)
    sections = {title: [total for total in totals if total.offer["unit"] in kinds] for title, kinds in SECTIONS.items()}
    profiles = sorted({offer["profile"] for node in nodes for offer in node["offers"] if offer["profile"]})
    script = "\n".join((PAGE / name).read_text("utf-8") for name in SCRIPTS)
    pages = Environment(
        loader=FileSystemLoader(PAGE), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters.update(
        breakable=_breakable,
        by_resource=lambda offers: {offer["resource"]: offer for offer in offers},
        card_count=page_search.card_count,
        card_line=page_words.card_line,
        colour=lambda state: {"failed": "error", "passed": "ok"}.get(state, state),
        counted=page_words.counted,
        gib=page_words.gib,
        hue=lambda offer: _hue(offer, profiles),
        kinds=page_search.kinds,
        link=lambda host: Markup('<a href="#node-{}">{}</a>').format(quote(host), host),
        model_words=page_search.model_words,
        offer_words=page_search.offer_words,
        outcome_words=OUTCOMES.get,
        readable_time=_readable_time,
        short=lambda resource: resource.removeprefix(PREFIX),
        speed_words=page_words.speed_words,
        unit_words=page_words.unit_words,
        verdict_words=page_words.verdict_words,
        why_use_unknown=lambda node: page_words.WHY_USE_UNKNOWN.get(node["why_use_unknown"], ""),
        with_code=_with_code,
    )
    return pages.get_template("page.html.j2").render(
        time=report["time"],
        nodes=nodes,
        findings=findings_by_host(report),
        groups=group_findings(report["findings"]),
        sections={title: section for title, section in sections.items() if section},
        not_added=hosts_not_added(nodes),
        heading=f"{HEADINGS[playbook_of(report)]} of {page_words.counted(len(nodes), 'node')}",
        tally=page_words.tally(nodes),
        is_test=playbook_of(report) != "validate",
        plots=plots_by_model(nodes),
        card_hue=CARD_HUE,
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _hue(offer: Offer | None, profiles: list[str]) -> int:
    if offer is None:
        return UNKNOWN_HUE
    if offer["profile"]:
        return INSTANCE_HUES[profiles.index(offer["profile"]) % len(INSTANCE_HUES)]
    if offer["unit"] in SHARES:
        return SHARE_HUE
    return CARD_HUE if offer["unit"] == "card" else UNKNOWN_HUE


def _readable_time(iso_time: str) -> str:
    time = datetime.fromisoformat(iso_time)
    return f"{time.day} {time:%B %Y at %H:%M} UTC"


def _with_code(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _breakable(profile: str) -> Markup:
    """The smallest instance is too narrow for its name on a phone, where that then breaks between its parts."""
    return Markup("<wbr>").join(re.split(r"(?<=\.)|(?=[+-])", profile))
