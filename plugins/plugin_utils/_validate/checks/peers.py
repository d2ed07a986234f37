"""The odd one out: a card or a node that differs from those of its kind."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from ....module_utils._base.record import NodeRecord
from ..._hostplan.rdma_ports import is_active, serving_ports
from ..finding import Finding
from .health import card_name

Traits = dict[str, str]  # by a name that reads well in a sentence


def odd_card_findings(record: NodeRecord) -> Iterator[Finding]:
    """Within one node. Makers give one chip different VBIOSes, so a card's kind takes in its maker's id."""
    kinds: dict[object, dict[str, Traits]] = defaultdict(dict)
    for gpu in record["gpus"]:
        if vbios := gpu.get("vbios"):
            kinds[gpu.get("pci_device"), gpu.get("pci_subsystem")][card_name(gpu)] = {"VBIOS": vbios}
    for number, ports in enumerate(serving_ports(rdma) if (rdma := record.get("rdma")) else ()):
        kinds[number] = {f"the port {port['name']}": {"firmware": port["firmware"]} for port in ports}
    for members in kinds.values():
        for name, trait, found, usual, count in _odd_ones(members):
            message = f"{name} has the {trait} {found}, and {count} of its kind on the node have {usual}"
            yield Finding("peers.card-differs", message, expected=usual, found=found)


def peer_findings(records: Mapping[str, NodeRecord]) -> dict[str, list[Finding]]:
    """By host. Nodes are of one kind if they are the same model of machine, with the same GPUs."""
    kinds: dict[object, dict[str, Traits]] = defaultdict(dict)
    for host, record in records.items():
        if record["gpus"]:
            cards = tuple(sorted(gpu.get("pci_device") or "" for gpu in record["gpus"]))
            kinds[record.get("machine"), cards][host] = _traits(record)
    findings = defaultdict(list)
    for members in kinds.values():
        for host, trait, found, usual, count in _odd_ones(members):
            message = f"its {trait} is {found}, and that of {count} nodes of its kind is {usual}"
            findings[host].append(Finding("peers.node-differs", message, expected=usual, found=found))
    return findings


def _traits(record: NodeRecord) -> Traits:
    gpus = record["gpus"]
    traits = {"driver": record.get("driver_version") or ""}
    versions = {gpu.get("vbios") or "" for gpu in gpus}
    if len(versions) == 1:  # else a finding names the card
        traits["VBIOS"] = versions.pop()
    links = [links for gpu in gpus if (links := gpu.get("nvlinks")) and not gpu.get("mig_enabled")]
    if len(links) == len(gpus):
        traits["number of active NVLinks"] = str(sum(len(of_gpu["up"]) for of_gpu in links))
    if rdma := record.get("rdma"):
        active = [port for ports in serving_ports(rdma) for port in ports if is_active(port)]
        traits["number of active InfiniBand and RoCE ports"] = str(len(active))
        if active:
            traits["fastest port's rate"] = f"{max(port['gbit_per_second'] or 0 for port in active):g} Gb/s"
    return {trait: value for trait, value in traits.items() if value}


def _odd_ones(members: Mapping[str, Traits]) -> Iterator[tuple[str, str, str, str, int]]:
    """The member, the trait, its value, the usual one and how many have that. Usual is what more than half have."""
    for trait in dict.fromkeys(trait for traits in members.values() for trait in traits):
        values = {name: traits[trait] for name, traits in members.items() if trait in traits}
        ((usual, count),) = Counter(values.values()).most_common(1)
        if count > len(values) / 2:
            yield from ((name, trait, value, usual, count) for name, value in values.items() if value != usual)
