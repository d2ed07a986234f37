"""What a container or its pod's events say of a fault, and the known cause and cure behind those words."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from ..._text.redaction import without_credentials
from ..finding import Finding
from ..known_logs import Circumstances, Explanation, explain_log

KLOG_HEADER = re.compile(r"^[IWEF]\d{4} [\d:.]+ +\d+ \S+\] |^\d{4}/\d\d/\d\d [\d:]+ |^time=\S+ ")
# Best first. The plugin's last words are often only the effect of the first.
TELLING_LINES = (
    re.compile(r"(?i)(could not|failed to) (load|initialize) NVML|incompatible (platform|strategy)"),
    re.compile(r"(?i)^[EF]\d{4} |error|fail|panic|fatal"),
    re.compile(r"\S"),
)
MAX_QUOTED = 300


class Words(NamedTuple):
    line: str  # the one that tells most; empty if there is none
    explanation: Explanation | None

    def added_to(self, finding: Finding) -> Finding:
        if self.explanation:
            message = f"{finding.message}, because {self.explanation.cause}. It says: {self.line}"
            return finding._replace(message=message, next=self.explanation.cure)
        return finding._replace(message=f"{finding.message}: {self.line}") if self.line else finding


def words_in(texts: Iterable[str], circumstances: Circumstances) -> Words:
    """The first text with a known line speaks, and the later ones are not read."""
    line = ""
    for text in texts:
        if explanation := explain_log(text, circumstances):
            return Words(quoted(KLOG_HEADER.sub("", explanation.line)), explanation)
        line = line or telling_line(text)
    return Words(line, None)


def telling_line(log: str) -> str:
    lines = log.splitlines()[::-1]
    line = next((line for pattern in TELLING_LINES for line in lines if pattern.search(line)), "")
    return quoted(KLOG_HEADER.sub("", line))


def quoted(text: str) -> str:
    """Without container ids, which differ on each node. Wrapped errors have their cause at the end."""
    text = " ".join(re.sub(r"[0-9a-f]{64}", "ID", without_credentials(text)).split())
    return text if len(text) <= MAX_QUOTED else f"{text[: MAX_QUOTED // 2]} ... {text[-MAX_QUOTED // 2 :]}"
