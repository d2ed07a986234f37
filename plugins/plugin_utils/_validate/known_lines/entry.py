"""One entry of the table of known log lines."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple


class Circumstances(NamedTuple):
    """What a cure may depend on, beside the line itself."""

    image: str = ""
    kubelet_version: str = ""  # it names the distribution, as in v1.31.4+rke2r1
    runtime_class: str = ""
    has_started: bool = True


class KnownLine(NamedTuple):
    name: str
    pattern: str  # searched for in each line, in either case
    cause: str  # may quote the pattern's named groups; none that differs from node to node, so that like nodes group
    cure: str | Callable[[Circumstances], str]
    is_effect: bool = False  # several faults end in this line, and another line may say which
