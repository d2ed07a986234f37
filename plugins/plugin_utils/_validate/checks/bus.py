"""Cards that the PCI bus lacks, or has lost."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._base.record import NodeRecord, usable_cards
from ..._cluster.node_marks import noted_cards
from ..._hostplan.survey import Survey, stated_count
from ..._k8s.objects import KubeObject, labels_of
from ..._nvidia.gfd_labels import GfdLabels
from ..._nvidia.xids import OFF_THE_BUS, describe_xids, xids_of
from ..finding import Finding


def bus_findings(record: NodeRecord, count: int | None) -> Iterator[Finding]:
    on_bus = usable_cards(record) if "pci" in record else []
    cards = on_bus if "pci" in record else record["gpus"]
    in_driver = {gpu.get("bus_id") for gpu in record["gpus"]}
    fallen = [xid for xid in xids_of(record) if xid["code"] == OFF_THE_BUS and xid["bus_id"] not in in_driver]
    silent = {card["bus_id"] for card in on_bus if card.get("answers") is False}
    if lost := sorted(silent | {xid["bus_id"] for xid in fallen}):
        message = f"the bus lost the GPU at {', '.join(lost)}: {describe_xids(fallen) or 'it does not answer'}"
        advice = "Cordon and drain the node, then power it off and on. If it recurs, check seating, power and cooling."
        yield Finding("bus.card-lost", message, advice, "every card answers", lost)
    if count is not None and len(cards) != count:
        advice = "Check `lspci -d 10de:`, and the cards' seating and power. If the cards were changed, set gpu_count."
        yield Finding("bus.count", f"gpu_count is {count}, and the bus has {len(cards)}", advice, count, len(cards))
    if record.get("pci") and not cards:
        advice = "Unbind them from vfio-pci, or take the host out of gpu_nodes."
        yield Finding("bus.vfio", "every GPU is bound to vfio-pci, for virtual machines", advice, "a GPU", 0)
    if not cards:
        advice = "Check `lspci -d 10de:`, or take the host out of gpu_nodes."
        yield Finding("bus.no-gpu", "no NVIDIA GPU on the bus", advice, "a GPU", 0)


def lost_card_findings(survey: Survey, node: KubeObject) -> Iterator[Finding]:
    """Without SSH, GFD's count is that of all cards only where they are of one model and have no MIG."""
    noted, labels = noted_cards(node), GfdLabels(labels_of(node))
    if noted is None or stated_count(survey) is not None:
        return
    found = None
    if survey["kind"] == "surveyed":
        found = len(usable_cards(survey["facts"]))
    elif noted["models"] == 1 and labels_of(node).get("nvidia.com/mig.strategy", "none") == "none":
        found = labels.cards
    if found is not None and found < noted["count"]:
        advice = (
            "Check `lspci -d 10de:`, and the cards' seating and power. If a card was taken out on purpose, set "
            f"gpu_count: {found} for the host, and run site.yml."
        )
        yield Finding(
            "bus.count", f"the node had {noted['count']} cards, and has {found}", advice, noted["count"], found
        )
