"""job_test.yml on large fleets with some bad nodes. The scheduler is real, and stand-ins report for the pods."""

import json
import random
import tempfile
from pathlib import Path

from support.job_pods import VARIABLES, Machine, playing

from benchmarks.inventory import ENVIRONMENT
from benchmarks.measure import Cost, measure, print_row
from benchmarks.scale import FAILED, LARGE, SMALL
from lab import layout
from lab.light import NODES, light_cluster

BAD = (Machine(wrong="product"), Machine(wrong="between"), Machine(tflops=400), Machine(between=150))
ROOM = {"cpu": "128", "memory": "1024Gi", "pods": "110", "nvidia.com/gpu": "8"}


def cost_of(size: int) -> Cost:
    """One node in twenty is bad."""
    names, chance = [f"gpu-{number:04}" for number in range(size)], random.Random(size)
    bad = {name: chance.choice(BAD) for name in chance.sample(names, size // 20)}
    with light_cluster(controllers=True) as cluster, tempfile.TemporaryDirectory() as folder:
        for name in names:
            status = {"capacity": ROOM, "allocatable": ROOM, "conditions": [{"type": "Ready", "status": "True"}]}
            cluster.call("POST", NODES, {"metadata": {"name": name}, "status": status})
        report = Path(folder, "report.json")
        variables = {**VARIABLES, "gpu_kubeconfig": str(cluster.kubeconfig), "gpu_validate_report_json": str(report)}
        command = [str(layout.VENV_BIN / "ansible-playbook"), "gpufleet.cluster.job_test", "-e", json.dumps(variables)]
        with playing(cluster, lambda name: bad.get(name, Machine())):
            cost, _output = measure(command, ENVIRONMENT, Path(folder), FAILED)
        named = {node["host"] for node in json.loads(report.read_text())["nodes"] if node["state"] != "ok"}
    if named != bad.keys():
        raise SystemExit(f"The job test was wrong about {', '.join(sorted(named ^ bad.keys()))}.")
    return cost


def print_rows() -> None:
    small, large = cost_of(SMALL), cost_of(LARGE)
    print_row(f"job_test.yml, {LARGE} nodes beside {SMALL}", large.cpu_seconds, small.cpu_seconds, "s", 11)
