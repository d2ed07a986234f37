"""A stand-in for the job test's script: what it would report on machines that are sound, slow or wrong."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.job_test.pods import Attempt
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.job_test.seats import Request, Seat

from lab.light import PODS
from lab.light.kubelets import BY_HAND
from lab.process import LabError

VARIABLES = {
    "gpu_job_test_image": "registry.example/torch:1",
    "gpu_job_test_pod": {"metadata": {"annotations": {BY_HAND: ""}}},
}
GPUDIRECT = ["Using network IB", "[receive] via NET/IB/0/GDRDMA"]


@dataclass
class Machine:
    """By default an HGX H100 with eight ports of 400 Gb/s."""

    model: str = "NVIDIA H100 80GB HBM3"
    cards: int = 8
    tflops: float = 650
    within: float = 450
    between: float = 370
    wrong: str = ""  # product, within or between
    stop: dict | None = None
    stop_in_pair: dict | None = None
    log: list = field(default_factory=lambda: list(GPUDIRECT))
    ports: int = 8
    has_rdma_devices: bool = True
    is_stalled: bool = False  # its pod never ends

    def reading(self, cards, partner=None):
        product = {
            "model": self.model,
            "multiprocessors": 132,
            "tflops": self.tflops,
            "is_wrong": self.wrong == "product",
        }
        stop = (self.stop_in_pair or partner.stop_in_pair) if partner else self.stop
        total = {"gb_per_second": self.within, "is_wrong": self.wrong == "within"} if cards > 1 else None
        if partner:
            total = {
                "gb_per_second": min(self.between, partner.between),
                "is_wrong": "between" in (self.wrong, partner.wrong),
            }
        return {
            "products": [] if partner or stop else [product | {"uuid": f"uuid-{index}"} for index in range(cards)],
            "sum": None if stop else total,
            "stop": stop,
            "nvlink_gb_per_second": 478.1,
            "ports": [{"gbit_per_second": 400, "is_infiniband": True}] * self.ports,
            "has_rdma_devices": self.has_rdma_devices,
            "log": [line for line in self.log if partner or "[receive]" not in line],
        }


class Machines:
    """In place of the cluster."""

    def __init__(self, by_node):
        self.by_node, self.rounds, self.pods = by_node, 0, 0
        self.seats = [
            Seat(node, [Request("nvidia.com/gpu", each.cards)], ["rdma/a"] * each.has_rdma_devices)
            for node, each in by_node.items()
        ]

    def alone(self, seats):
        self.rounds, self.pods = self.rounds + 1, self.pods + len(seats)
        return [[Attempt(self.by_node[seat.node].reading(each.cards)) for each in seat.requests] for seat in seats]

    def together(self, pairs):
        nodes = [seat.node for pair in pairs for seat in pair]
        assert len(set(nodes)) == len(nodes)  # the pairs of a round run at once
        self.rounds, self.pods = self.rounds + 1, self.pods + len(nodes)
        machines = [[self.by_node[seat.node] for seat in pair] for pair in pairs]
        return [[Attempt(one.reading(1, other)), Attempt(other.reading(1, one))] for one, other in machines]


@contextmanager
def playing(cluster, machine_of):
    """End the test's pods on a light cluster as their kubelets would. Yield all that were seen, by name."""
    seen, is_over = {}, threading.Event()

    def play():
        while not is_over.wait(0.3):
            pods = [
                pod
                for pod in cluster.items(f"{PODS}?labelSelector=gpufleet.cluster/job-test")
                if pod["spec"].get("nodeName")
            ]
            partners = _partners(pods)
            for pod in pods:
                seen.setdefault(pod["metadata"]["name"], pod)
                with suppress(LabError):  # it has gone meanwhile
                    _advance(cluster, pod, partners.get(pod["metadata"]["name"]), machine_of)

    thread = threading.Thread(target=play)
    thread.start()
    try:
        yield seen
    finally:
        is_over.set()
        thread.join()


def task_of(pod):
    return json.loads(pod["spec"]["containers"][0]["command"][-1])


def _advance(cluster, pod, partner, machine_of):
    path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"
    if "deletionTimestamp" in pod["metadata"]:
        cluster.call("DELETE", path, {"gracePeriodSeconds": 0})
        return
    task, machine = task_of(pod), machine_of(pod["spec"]["nodeName"])
    if pod["status"]["phase"] == "Pending":
        number = int(pod["metadata"]["uid"][:6], 16)
        cluster.call(
            "PATCH",
            f"{path}/status",
            {"status": {"phase": "Running", "podIP": f"10.{number >> 16}.{number >> 8 & 255}.{number & 255}"}},
        )
        return
    if pod["status"]["phase"] != "Running" or machine.is_stalled or (task["ranks"] > task["cards"] and not partner):
        return
    reading = machine.reading(task["cards"], partner and machine_of(partner["spec"]["nodeName"]))
    ended = {"terminated": {"exitCode": int(bool(reading["stop"])), "message": json.dumps(reading)}}
    container = {"name": "test", "image": "", "imageID": "", "ready": False, "restartCount": 0, "state": ended}
    status = {"phase": "Failed" if reading["stop"] else "Succeeded", "containerStatuses": [container]}
    cluster.call("PATCH", f"{path}/status", {"status": status})


def _partners(pods):
    """By the name of each pod of a pair, the other."""
    by_address, partners = {pod["status"].get("podIP"): pod for pod in pods}, {}
    for pod in pods:
        if leader := by_address.get(task_of(pod)["address"].partition(":")[0]):
            partners |= {pod["metadata"]["name"]: leader, leader["metadata"]["name"]: pod}
    return partners
