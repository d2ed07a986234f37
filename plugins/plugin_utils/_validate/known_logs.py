"""From a container's log, its status message or a pod's event to the cause and the cure."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from .known_lines import driver, exporter, kubernetes, operator, other_plugins, plugin, toolkit
from .known_lines.entry import Circumstances, KnownLine

__all__ = ["KNOWN_LINES", "Circumstances", "Explanation", "explain_log"]

# Where one line matches several entries, the first speaks. An error that wraps another has the cause at its end,
# so the lower layers come first.
KNOWN_LINES = (
    *driver.LINES,
    *toolkit.LINES,
    *other_plugins.LINES,
    *plugin.LINES,
    *operator.LINES,
    *exporter.LINES,
    *kubernetes.LINES,
)
# These read like errors, and programs that work print them.
HARMLESS = re.compile(
    r"Ignoring error"
    r"|Detected non-(NVML|Tegra) platform"
    r"|Not collecting .* metrics"
    r"|No pre-installed driver detected on the host"
    r"|Error signaling \S+, attempt"
    r"|Failed to resolve owner references"
    r"|Could not create symlink"
    r"|continuing with health checks disabled"
    r"|failed to create fsnotify watcher"  # kubelet's own, when it follows a log
)
# Programs try again. What went wrong before one of these lines is over.
RECOVERED = re.compile(
    r"Registered device plugin"
    r"|device-plugin registered with the kubelet"
    r"|Successfully signaled"
    r"|Done, now waiting for signal"
    r"|Test PASSED"
    r"|\| NVIDIA-SMI \d"
)


class Explanation(NamedTuple):
    name: str
    cause: str  # a clause, to go inside a message
    cure: str
    line: str  # the one that gave the cause away


def explain_log(text: str, circumstances: Circumstances) -> Explanation | None:
    """The latest known line speaks. One that only tells of an effect speaks when no line tells of a cause."""
    matches = list(_latest_first(text))
    if not matches:
        return None
    causes = [(known, match) for known, match in matches if not known.is_effect]
    known, match = causes[0] if causes else min(matches, key=lambda found: KNOWN_LINES.index(found[0]))
    cause = known.cause.format_map(match.groupdict())
    if not circumstances.has_started:
        cause += ", so the container never started and has no log"
    cure = known.cure if isinstance(known.cure, str) else known.cure(circumstances)
    return Explanation(known.name, cause, cure, match.string.strip())


def _latest_first(text: str) -> Iterator[tuple[KnownLine, re.Match[str]]]:
    for line in reversed(text.splitlines()):
        if RECOVERED.search(line):
            return
        if HARMLESS.search(line):
            continue
        for known in KNOWN_LINES:
            if match := re.search(known.pattern, line, re.IGNORECASE):
                yield known, match
                break
