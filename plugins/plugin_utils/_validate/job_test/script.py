"""What runs in a pod of the job test. It needs only Python 3.9 and PyTorch, and judges nothing.

Usage: script.py TASK, which is JSON. One process drives each card, and this one ends them at the deadline.
Its report is the pod's termination message, so that one list of the pods brings all results.
"""

from __future__ import annotations

import importlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal, TypedDict

MAX_REPORT_BYTES = 4096  # kubelet keeps no more
TELLING = re.compile(
    r"NCCL WARN|Using network|No device found|open libibverbs|RDMA Disabled|IB_DISABLE|\[receive\] via"
)
PRODUCTS_AT_ONCE = 8


class Task(TypedDict):
    cards: int
    on_cpu: bool
    load_seconds: float  # of multiplying; none in a pair
    ranks: int  # of the all-reduce, in all its pods; none on a MIG instance, where NCCL does not work
    first_rank: int
    address: str  # of rank 0, with its port
    deadline_seconds: int
    report: str  # the file to write


class Product(TypedDict):
    model: str
    uuid: str
    multiprocessors: int
    tflops: float
    is_wrong: bool


class Sum(TypedDict):
    gb_per_second: float  # the bus bandwidth
    is_wrong: bool


class Port(TypedDict):
    gbit_per_second: float
    is_infiniband: bool


class Stop(TypedDict):
    kind: Literal["no-gpu", "fewer-cards", "crash", "hung"]
    message: str


class Reading(TypedDict):
    products: list[Product]
    sum: Sum | None
    stop: Stop | None
    nvlink_gb_per_second: float  # of the first card's links together
    ports: list[Port]  # the node's active ones
    has_rdma_devices: bool
    log: list[str]  # NCCL's telling lines


class Card:
    def __init__(self, index: int, on_cpu: bool) -> None:
        self.torch: Any = importlib.import_module("torch")
        self.index, self.on_cpu = index, on_cpu
        self.device = "cpu" if on_cpu else f"cuda:{index}"
        if on_cpu:
            self.torch.set_num_threads(1)

    def now(self) -> float:
        if not self.on_cpu:
            self.torch.cuda.synchronize()
        return time.perf_counter()

    def multiply(self, seconds: float) -> Product:
        """Sums of -1, 0 and 1 are small whole numbers, which even half precision holds exactly in any order."""
        torch, size = self.torch, 256 if self.on_cpu else 4096
        properties = None if self.on_cpu else torch.cuda.get_device_properties(self.index)
        has_tensor_cores = properties is not None and properties.major >= 7
        left, right = (torch.randint(-1, 2, (size, size), dtype=torch.int8) for __ in range(2))
        factors = [factor.to(self.device, torch.half if has_tensor_cores else torch.float) for factor in (left, right)]
        first = torch.mm(*factors)
        # The CPU checks the first product through one vector, in far fewer steps than it would take to repeat it.
        probe = torch.randint(1, 1000, (size,), dtype=torch.double)
        is_wrong = not torch.equal(first.cpu().double() @ probe, left.double() @ (right.double() @ probe))
        times: list[float] = []
        end = time.monotonic() + seconds
        while not times or time.monotonic() < end:
            started = self.now()
            products = [torch.mm(*factors) for __ in range(PRODUCTS_AT_ONCE)]
            times.append((self.now() - started) / PRODUCTS_AT_ONCE)
            is_wrong |= not all(torch.equal(product, first) for product in products)
        return {
            "model": properties.name if properties else "CPU",
            "uuid": str(getattr(properties, "uuid", "")),
            "multiprocessors": properties.multi_processor_count if properties else 0,
            # By the second half, when the card is warm.
            "tflops": _rounded(2 * size**3 / statistics.median(times[len(times) // 2 :]) / 1e12),
            "is_wrong": is_wrong,
        }

    def reduce(self, task: Task) -> Sum | None:
        """A lone card still joins a group, so that NCCL says which network it would use."""
        torch, ranks, rank = self.torch, task["ranks"], task["first_rank"] + self.index
        group = importlib.import_module("torch.distributed")
        patience = timedelta(seconds=task["deadline_seconds"] * 2)
        backend = "gloo" if self.on_cpu else "nccl"
        group.init_process_group(backend, f"tcp://{task['address']}", patience, ranks, rank)
        token = torch.zeros(1, device=self.device)
        group.all_reduce(token)
        if ranks == 1:
            self.now()
            return None
        # 1 GiB on a card: smaller messages do not fill its links. Each place has its own number.
        rows = (torch.arange(256 if self.on_cpu else 65536, device=self.device) % 241).float()[:, None]
        columns = (torch.arange(4096, device=self.device) % 251).float()
        values, times, is_wrong = rows + columns, [], False
        for step in range(5):
            torch.add(rows, columns + rank + step, out=values)
            group.all_reduce(token)
            started = self.now()
            group.all_reduce(values)
            times.append(self.now() - started)
            errors = values.sub_(ranks * rows).sub_(ranks * (columns + step) + sum(range(ranks)))
            is_wrong |= bool(errors.any())
        group.all_reduce(token)  # rank 0 must outlive the others' last message
        self.now()
        rate = values.numel() * values.element_size() / statistics.median(times[1:]) / 1e9
        return {"gb_per_second": _rounded(rate * 2 * (ranks - 1) / ranks), "is_wrong": is_wrong}


def drive_card(task: Task, index: int) -> dict[str, object]:
    found: dict[str, object] = {}
    try:
        card = Card(index, task["on_cpu"])
        if not task["on_cpu"]:
            if (seen := card.torch.cuda.device_count()) < task["cards"]:
                message = f"PyTorch {card.torch.__version__} sees {seen} of the pod's {task['cards']} GPUs"
                return {"stop": Stop(kind="fewer-cards" if seen else "no-gpu", message=message)}
            card.torch.cuda.set_device(index)
        if task["load_seconds"]:
            found["product"] = card.multiply(task["load_seconds"])
        if task["ranks"]:
            found["sum"] = card.reduce(task)
    except Exception as error:
        traceback.print_exc()
        found["stop"] = Stop(kind="crash", message=" ".join(f"{type(error).__name__}: {error}".split())[:400])
    return found


def run_cards(task: Task, folder: Path) -> Reading:
    environment = {
        **os.environ,
        "NCCL_DEBUG": "INFO",
        "NCCL_DEBUG_SUBSYS": "INIT,NET,ENV",
        "NCCL_DEBUG_FILE": f"{folder}/nccl.%p",
    }
    if task["ranks"] > task["cards"]:  # a tree would report more than the network carries
        environment["NCCL_ALGO"] = "Ring"
    files = [folder / f"card-{index}" for index in range(task["cards"])]
    commands = ([sys.executable, __file__, json.dumps(task), str(index), str(file)] for index, file in enumerate(files))
    children = [subprocess.Popen(command, env=environment) for command in commands]
    end = time.monotonic() + task["deadline_seconds"]
    # When one has failed, the others would wait for it until the deadline.
    while None in (statuses := [child.poll() for child in children]) and not any(statuses) and time.monotonic() < end:
        time.sleep(0.2)
    for child in children:
        child.kill()
    results = [json.loads(file.read_text()) for file in files if file.exists()]
    stop: Stop | None = next((result["stop"] for result in results if "stop" in result), None)
    if not stop and any(statuses):
        stop = {"kind": "crash", "message": f"a card's process ended with the status {next(filter(None, statuses))}"}
    elif not stop and None in statuses:
        stop = {"kind": "hung", "message": f"it had not ended after {task['deadline_seconds']} s"}
    sums = [result["sum"] for result in results if result.get("sum")]
    log = "".join(file.read_text(errors="replace") for file in sorted(folder.glob("nccl.*")))
    return {
        "products": [result["product"] for result in results if "product" in result],
        "sum": min(sums, key=lambda each: (not each["is_wrong"], each["gb_per_second"]), default=None),
        "stop": stop,
        "nvlink_gb_per_second": 0 if task["on_cpu"] else _nvlink_rate(),
        "ports": _active_ports(),
        "has_rdma_devices": any(Path("/dev/infiniband").glob("uverbs*")),
        "log": telling_lines(log),
    }


def telling_lines(log: str) -> list[str]:
    """One of each kind, without the process that wrote it and the ranks of a channel."""
    lines: dict[str, str] = {}
    for line in filter(TELLING.search, log.splitlines()):
        said = re.sub(r".*?(NCCL INFO |(?=NCCL WARN))(.*(?=\[receive\]))?", "", line, count=1).strip()[:200]
        lines.setdefault(re.sub(r"\d+", "", said), said)
    return sorted(lines.values(), key=lambda said: said.startswith("NCCL WARN"))[:12]


def _nvlink_rate() -> float:
    try:
        command = ["nvidia-smi", "nvlink", "--status", "--id=0"]
        listing = subprocess.run(command, capture_output=True, text=True, timeout=20, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return 0
    return _rounded(sum(map(float, re.findall(r"([\d.]+) GB/s", listing))))


def _active_ports() -> list[Port]:
    ports: list[Port] = []
    for port in Path("/sys/class/infiniband").glob("*/ports/*"):
        try:
            state, rate, layer = ((port / name).read_text() for name in ("state", "rate", "link_layer"))
        except OSError:
            continue
        if "ACTIVE" in state and not (port.parents[1] / "device/physfn").exists():
            ports.append({"gbit_per_second": float(rate.split()[0]), "is_infiniband": "InfiniBand" in layer})
    return sorted(ports, key=lambda port: -port["gbit_per_second"])[:16]


def _rounded(figure: float) -> float:
    return float(f"{figure:.4g}")


def main() -> None:
    task: Task = json.loads(sys.argv[1])
    if sys.argv[2:]:
        found = drive_card(task, int(sys.argv[2]))
        Path(f"{sys.argv[3]}.new").write_text(json.dumps(found))
        os.replace(f"{sys.argv[3]}.new", sys.argv[3])
        os._exit(int("stop" in found))  # NCCL can hang as it shuts down
    reading = run_cards(task, Path(tempfile.mkdtemp()))
    while len(text := json.dumps(reading, separators=(",", ":"))) > MAX_REPORT_BYTES and reading["log"]:
        reading["log"].pop()
    Path(task["report"]).write_text(text)
    print(text)
    sys.exit(int(reading["stop"] is not None))


if __name__ == "__main__":
    main()
