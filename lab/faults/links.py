"""Faults of NVLink, of the node's first InfiniBand port, and of what a job computes and sends."""

from lab.faults.fault import SIM, Fault, switch
from lab.faults.traces import attribute, together
from lab.hardware import INFINIBAND


def port_shows(name: str, value: str) -> Fault:
    path = f"{SIM}/infiniband/mlx5_0/ports/1/{name}"
    return Fault(f"echo '{value}' > {path}", f"echo '{INFINIBAND[f'ports/1/{name}']}' > {path}")


FAULTS = {
    "nvlink-down": attribute("dead_nvlink", 3),
    "ib-port-slow": port_shows("rate", "100 Gb/sec (1X NDR)"),
    "ib-port-down": together(
        port_shows("state", "1: DOWN"),
        port_shows("phys_state", "2: Polling"),
        port_shows("rate", "10 Gb/sec (4X SDR)"),
        port_shows("counters/link_downed", "3"),
    ),
    "ib-link-flaps": port_shows("counters/link_downed", "40"),
    "rdma-devices-gone": Fault("rm /dev/infiniband/rdma_cm", "/usr/local/lib/lab/rdma-devices"),
    **{name: switch(name) for name in ("job-slow-card", "job-wrong-product", "job-slow-link", "job-wrong-sum")},
}
