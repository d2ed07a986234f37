"""Facts of nodes with RDMA cards."""

from ansible_collections.gpufleet.cluster.plugins.module_utils._base.system_facts import digest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan import rdma_plan
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.node_plan import survey_node

from support.cases import intent

RESOURCE = "rdma/rdma_shared_device_a"


def add_card(facts, device="1021", link_layer="InfiniBand", **changes):
    number = len(facts["rdma"]["ports"])
    bus_id, adapter = f"0000:{0x60 + number:02x}:00.0", f"mlx5_{number}"
    port = {
        "name": f"{adapter}/1",
        "bus_id": bus_id,
        "board": f"{device}-{link_layer}",
        "firmware": "28.39.1002",
        "link_layer": link_layer,
        "state": "ACTIVE",
        "physical_state": "LinkUp",
        "gbit_per_second": 400.0,
        "lanes": 4,
        "is_beside_gpu": False,
        "manages_nvswitch": False,
        "counters": {},
        "growth": {},
    }
    facts["rdma"]["ports"].append(port | changes)
    facts["rdma"]["uptime"] = 9000
    facts["rdma_setup"]["cards"].append(
        {"bus_id": bus_id, "vendor": "15b3", "device": device, "interface": f"ib{number}"}
    )
    facts["rdma_setup"]["adapters"].append(adapter)
    return facts


def with_cards(facts, count=2):
    for __ in range(count):
        add_card(facts)
    facts["driver"]["modules"] = "open"
    return facts


def rdma_survey(facts, **variables):
    return survey_node("node1", facts, intent(gpu_rdma=True, **variables), ["rdma"], {})


def set_up(facts, **variables):
    """As the host is once its plan is carried out."""
    work = rdma_survey(facts, **variables)["work"]["rdma"]
    facts["files"] |= {path: digest(text) for path, text in work["files"].items()}
    facts["rdma_setup"] |= {
        "packages": list(rdma_plan.PACKAGES["apt"]),
        "modules": work["details"].get("load", []),
        "can_lock_memory": True,
    }
    return facts
