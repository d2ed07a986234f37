"""The real ansible-playbook on large fleets, on the light tier."""

import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.cluster import GrowingFleet
from benchmarks.inventory import ENVIRONMENT, Inventory, Rolled, burn_in_of_idle_machines
from benchmarks.measure import Cost, measure, print_row
from lab import layout
from lab.light import light_cluster

SMALL, LARGE, WITHOUT_SSH = 100, 1000, 5000
MOST_MIB = 500
T4_HOSTS = (9, 14)  # one is rolled at each size; the first hosts must stay as they are, to be copied


NO_CHANGE = "site.yml with nothing to change"
FAILED = 2  # the exit status
# With its options and its exit status. Every host runs a job.
OTHERS: dict[str, tuple[list[str], int]] = {
    "validate": ([], 0),
    "repair": ([], 0),
    "maintain": (["-e", "gpu_maintenance=reboot", "-e", "gpu_maintenance_if_needed=true"], 0),
    "uninstall": ([], FAILED),
    "discover": ([], 0),
    "fit": ([], 0),
}


class Costs(NamedTuple):
    ping: Cost
    playbooks: dict[str, Cost]
    one_odd_host: dict[str, Cost]
    roll: Rolled


def costs_of(inventory: Inventory, rolled: int) -> Costs:
    inventory.run("gpufleet.cluster.site")  # which notes the cards on each Node that it has not seen
    ping = inventory.run_one_module("ansible.builtin.ping")
    site, output = inventory.run("gpufleet.cluster.site")
    if "PLAN: nothing to change" not in output or re.search(r"changed=[1-9]", output):
        raise SystemExit(f"The run had something to change:\n{output[-3000:]}")
    playbooks = {NO_CHANGE: site}
    for name, (options, status) in OTHERS.items():
        playbooks[f"{name}.yml"] = inventory.run(f"gpufleet.cluster.{name}", *options, status=status)[0]
    playbooks["burn_in.yml"] = burn_in_of_idle_machines(len(inventory.fleet.surveys), inventory.folder)
    one_odd_host = {
        "Refusing": inventory.run_with_one_odd_host(FAILED, gpu_isolation=True),
        "Failing": inventory.run_with_one_odd_host(FAILED, gpu_count=64),
    }
    roll = inventory.roll_one_node(rolled)
    return Costs(ping, playbooks, {**one_odd_host, "Rolling": roll.cost}, roll)


def print_inventory_rows(small: Costs, large: Costs) -> None:
    unchanged = large.playbooks[NO_CHANGE]
    for name in (NO_CHANGE, "validate.yml"):
        cost = large.playbooks[name]
        print_row(f"{name}, {LARGE} hosts, beside ping", cost.cpu_seconds, large.ping.cpu_seconds, "s", 1.5)
        print_row("  largest process, beside its limit", cost.peak_mib, MOST_MIB, "MiB", 1)
    for name, cost in large.playbooks.items():
        print_row(f"{name}, {LARGE} hosts beside {SMALL}", cost.cpu_seconds, small.playbooks[name].cpu_seconds, "s", 11)
    print_row(f"  ping itself, beside {SMALL} hosts", large.ping.cpu_seconds, small.ping.cpu_seconds, "s")
    for verb, cost in large.one_odd_host.items():
        print_row(f"{verb} one host of {LARGE}, beside no change", cost.cpu_seconds, unchanged.cpu_seconds, "s", 1.15)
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
