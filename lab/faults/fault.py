"""A fault, as the commands that cause and undo it."""

from collections.abc import Callable
from dataclasses import dataclass

from lab.fleet import Node

SIM = "/var/lib/gpu-sim"


@dataclass(frozen=True)
class Fault:
    """Shell commands for the node."""

    cause: str
    undo: str


@dataclass(frozen=True)
class ClusterFault:
    """Functions that change the cluster's objects."""

    cause: Callable[[Node], object]
    undo: Callable[[Node], object]


def switch(name: str, *programs: str) -> Fault:
    """The stand-ins obey a marker file; programs that read it only at start are told to start over."""
    reload = "".join(f"; pkill -HUP -f '^{program} ' || true" for program in programs)
    return Fault(f"touch {SIM}/{name}{reload}", f"rm -f {SIM}/{name}{reload}")
