"""The real ansible-playbook on large fleets, on the light tier."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.cluster import GrowingFleet
from benchmarks.inventory import ENVIRONMENT, Inventory, Rolled
from benchmarks.measure import Cost, measure, print_row
from lab import layout
from lab.light import light_cluster

SMALL, LARGE, WITHOUT_SSH = 100, 1000, 5000
MOST_MIB = 500
T4_HOSTS = (9, 14)  # one is rolled at each size; the first hosts must stay as they are, to be copied


class Costs(NamedTuple):
    ping: Cost
    facts: Cost
    playbooks: dict[str, Cost]
    roll: Rolled


def costs_of(inventory: Inventory, rolled: int) -> Costs:
    ping, facts = map(inventory.run_one_module, ("ansible.builtin.ping", "gpufleet.cluster.gpu_facts"))
    site, output = inventory.run("gpufleet.cluster.site")
    if "PLAN: nothing to change" not in output:
        raise SystemExit(f"The run had something to change:\n{output[-3000:]}")
    playbooks = {"site.yml with nothing to change": site, "validate.yml": inventory.run("gpufleet.cluster.validate")[0]}
    return Costs(ping, facts, playbooks, inventory.roll_one_node(rolled))


def print_inventory_rows(small: Costs, large: Costs) -> None:
    for name, cost in large.playbooks.items():
        print_row(f"{name}, {LARGE} hosts, beside ping", cost.cpu_seconds, large.ping.cpu_seconds, "s", 2)
        print_row("  beside gpu_facts alone", cost.cpu_seconds, large.facts.cpu_seconds, "s")
        print_row(f"  beside {SMALL} hosts", cost.cpu_seconds, small.playbooks[name].cpu_seconds, "s", 11)
        print_row("  largest process, beside its limit", cost.peak_mib, MOST_MIB, "MiB", 1)
    print_row(f"  ping itself, beside {SMALL} hosts", large.ping.cpu_seconds, small.ping.cpu_seconds, "s")
    unchanged = next(iter(large.playbooks.values()))
    print_row(
        f"Rolling one node of {LARGE}, beside no change", large.roll.cost.cpu_seconds, unchanged.cpu_seconds, "s", 1.5
    )
    print_row(
        f"  read from the API in its turn, beside {SMALL}",
        large.roll.bytes_read / 1e3,
        small.roll.bytes_read / 1e3,
        "kB",
        1.2,
    )


def print_kubeconfig_rows(fleet: GrowingFleet, folder: Path) -> None:
    kubeconfig = fleet.cluster.kubeconfig
    playbook = ["ansible-playbook", "gpufleet.cluster.validate", "-e", f"gpu_kubeconfig={kubeconfig}"]
    kubectl = [
        "kubectl",
        f"--kubeconfig={kubeconfig}",
        f"--cache-dir={folder}",
        "get",
        "nodes,pods",
        "-A",
        "-o",
        "json",
    ]
    ours, theirs = (
        measure([layout.VENV_BIN / program, *words], ENVIRONMENT, folder)[0] for program, *words in (playbook, kubectl)
    )
    title = f"validate.yml without SSH, {WITHOUT_SSH} nodes, beside kubectl"
    print_row(title, ours.cpu_seconds, theirs.cpu_seconds, "s", 1)
    print_row("  largest process", ours.peak_mib, theirs.peak_mib, "MiB")


def print_rows() -> None:
    with light_cluster(scheduler=False) as cluster, tempfile.TemporaryDirectory() as folder:
        fleet = GrowingFleet(cluster)
        inventory, costs = Inventory(fleet, Path(folder)), []
        for size, rolled in zip((SMALL, LARGE), T4_HOSTS, strict=True):
            fleet.grow_to(size)
            costs.append(costs_of(inventory, rolled))
        print_inventory_rows(*costs)
        fleet.grow_to(WITHOUT_SSH)
        print_kubeconfig_rows(fleet, Path(folder))
