"""dcgm-exporter: exports nothing, but holds the cards, and starts only where the real one would."""

import signal

from . import Refused, machine


def main(_arguments: list[str]) -> None:
    gpus = machine.read()["gpus"]
    if not machine.may_monitor(gpus):
        raise Refused("CacheManager Init Failed. Error: -17")
    machine.hold(gpus)
    signal.pause()
