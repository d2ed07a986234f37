"""k8s-rdma-shared-dp: offer the chosen RDMA cards as one resource, of which one unit gives a pod them all."""

import json
import time
from collections.abc import Iterator
from pathlib import Path

import grpc

from .protobuf import field, repeated
from .rdma_rules import Card, resources_of
from .registration import SOCKETS, serve, start_over_with_kubelet

CONFIG, CARDS = Path("/k8s-rdma-shared-dev-plugin/config.json"), Path("/dev/lab-rdma-cards")


def read_cards() -> list[Card]:
    """As upstream, it passes over a card that lacks one of its device files."""
    cards: list[Card] = []
    for line in CARDS.read_text().splitlines() if CARDS.exists() else ():
        number, vendor, device, *interface = line.split()
        files = [f"/dev/infiniband/{name}" for name in ("rdma_cm", f"umad{number}", f"uverbs{number}")]
        if all(Path(file).exists() for file in files):
            cards.append({"vendor": vendor, "device": device, "interface": "".join(interface), "files": files})
    return cards


def main(_arguments: list[str]) -> None:
    config = json.loads(CONFIG.read_text())
    (resource,) = resources_of(config, ())

    def list_and_watch(_request: bytes, context: grpc.ServicerContext) -> Iterator[bytes]:
        while context.is_active():
            count, _cards = resources_of(config, read_cards())[resource]
            yield b"".join(field(1, field(1, str(number)) + field(2, "Healthy")) for number in range(count))
            time.sleep(config["periodicUpdateInterval"])

    def allocate(request: bytes, _context: grpc.ServicerContext) -> bytes:
        files = sorted({file for card in resources_of(config, read_cards())[resource][1] for file in card["files"]})
        answer = b"".join(field(3, field(1, file) + field(2, file) + field(3, "rwm")) for file in files)
        return field(1, answer) * len(repeated(request))

    socket = SOCKETS / f"{resource.partition('/')[2]}.sock"
    start_over_with_kubelet({socket: serve(resource, socket, list_and_watch, allocate)})
