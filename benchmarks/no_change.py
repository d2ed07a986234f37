"""site.yml with nothing to change, beside Ansible's own gathering of facts. The lab must be provisioned."""

import re
from collections import Counter

from benchmarks.measure import Cost, measure, median, print_row
from lab import fleet, layout

SITE = (str(layout.VENV_BIN / "ansible-playbook"), "site.yml", "-i", "inventory")
SETUP = (str(layout.VENV_BIN / "ansible"), "all", "-i", "inventory", "-m", "setup")
REPEATS = 9
MOST_EXECUTIONS = 3


def module_executions() -> Counter[int]:
    """By SSH port, in a run with nothing to change. With pipelining, each is one start of Python over SSH."""
    _cost, output = measure([*SITE, "-vvv"], cwd=layout.PROJECT)
    _require_no_change(output)
    return Counter(map(int, re.findall(r"SSH: EXEC .* Port=(\d+) .*/usr/bin/python3", output)))


def _require_no_change(output: str) -> None:
    if set(re.findall(r"(?m)^\S+ +: ok=\d+ +changed=(\d+)", output)) != {"0"}:
        raise SystemExit(f"The run had something to change:\n{output[-3000:]}")


def print_rows() -> None:
    nodes = fleet.load(fleet.RUNNING_FLEET)
    _first, *further = (node for node in nodes if node.cards)
    limit = ("--limit", ",".join(node.name for node in nodes if node not in further))
    executions = module_executions()  # it also opens the SSH connections that all later runs reuse
    runs: dict[tuple[str, ...], list[Cost]] = {(*command, *cut): [] for command in (SITE, SETUP) for cut in ((), limit)}
    for _ in range(REPEATS):
        for command, costs in runs.items():
            costs.append(measure(command, cwd=layout.PROJECT)[0])
    site, site_on_one, setup, setup_on_one = map(median, runs.values())

    print_row("site.yml with nothing to change, beside setup", site.seconds, setup.seconds, "s", 4)
    print_row("  module executions on a node, beside their limit", max(executions.values()), MOST_EXECUTIONS, "", 1)
    ours, theirs = site.seconds - site_on_one.seconds, setup.seconds - setup_on_one.seconds
    print_row("Each further node in that run", ours / len(further), theirs / len(further), "s", 1.5)
