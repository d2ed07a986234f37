"""What NVIDIA's programs were recorded to publish, and nodes and facts to test with."""

import json
import lzma
from pathlib import Path

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.node_plan import survey_node
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.work import PARTS
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._intent.settings import read_intent, read_settings

from support.records import bare_record, working_record

with lzma.open(Path(__file__).parents[1] / "data/device-plugin-cases.jsonl.xz") as lines:
    CASES = {case["id"]: case for case in map(json.loads, lines)}


def record_of(case):
    return {key: case[key] for key in ("gpus", "driver_version", "cuda_version", "machine")}


def recorded_labels(case):
    """The clique label holds a cluster UUID that the cases' input lacks."""
    common = {key: value for key, value in case["labels"].items() if key != "nvidia.com/gpu.clique"}
    return [common | choice for choice in case.get("labels_one_of", [{}])]


def node_of(case):
    resources = {name: str(count) for name, count in case.get("capacity", {}).items()}
    return {
        "metadata": {"name": "node1", "labels": recorded_labels(case)[-1]},
        "spec": {},
        "status": {"capacity": dict(resources), "allocatable": dict(resources)},
    }


def bare_facts(*pci_devices, **changes):
    """A Debian 12 node with containerd and no driver."""
    return bare_record(pci_devices) | changes


def working_facts(*pci_devices, gpu=None, version="580.95.05", **changes):
    """The same, with a driver from elsewhere."""
    facts = working_record(pci_devices, version) | changes
    facts["gpus"] = [healthy | (gpu or {}) for healthy in facts["gpus"]]
    return facts


def package(version, source="nvidia-graphics-drivers", **changes):
    return {"version": version, "source": source, "held": False, "configured": True, **changes}


def settings(**variables):
    return read_settings(variables.get)


def intent(**variables):
    return read_intent(settings(**variables))


def survey(facts, host="node1", **variables):
    return survey_node(host, facts, intent(**variables), PARTS, {})
