"""The lab's command line."""

import argparse
import os
import sys
from pathlib import Path

from lab import faults, fleet, host, lifecycle
from lab.build import build_all, build_system, install_package_tools
from lab.process import LabError


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m lab", description="Kubernetes nodes with simulated GPUs.")
    commands = parser.add_subparsers(dest="command", required=True)
    build = commands.add_parser("build", help="download and build all that the nodes need")
    build.add_argument("--system-only", action="store_true", help="only Debian, which needs no Kubernetes or Helm")
    commands.add_parser("dnf", help="install dnf and rpm's tools on this machine, for the tests of Rocky's packages")
    up = commands.add_parser("up", help="start fresh, driverless nodes in place of any that are running")
    up.add_argument("--fleet", type=Path, default=fleet.DEFAULT_FLEET, help="a file like lab/fleet.yml")
    up.add_argument("--only", nargs="+", metavar="NODE", help="start these nodes; without a control plane, no cluster")
    up.add_argument(
        "--chart",
        type=Path,
        action="append",
        default=[],
        help="serve this chart in place of the lab's",
    )
    up.add_argument("--programs", type=Path, metavar="DIR", help="run NVIDIA's own programs from this folder")
    up.add_argument("--toolkit", type=Path, metavar="DIR", help="install NVIDIA's own container toolkit from here")
    commands.add_parser("down", help="stop the lab and remove its state")
    ssh = commands.add_parser("ssh", help="log in to a node, or run a command on it")
    ssh.add_argument("node")
    ssh.add_argument("words", nargs=argparse.REMAINDER)
    for name, summary in (("break", "inject a fault"), ("mend", "take a fault away")):
        fault = commands.add_parser(name, help=summary)
        fault.add_argument("node")
        fault.add_argument("fault", choices=faults.FAULTS)
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    host.require()
    match arguments.command:
        case "build" if arguments.system_only:
            build_system()
        case "build":
            build_all(fleet.load(fleet.DEFAULT_FLEET))
        case "dnf":
            install_package_tools()
        case "up":
            lifecycle.up(arguments.fleet, arguments.only, arguments.chart, arguments.programs, arguments.toolkit)
        case "down":
            lifecycle.down()
        case "ssh":
            os.execvp("ssh", [*fleet.running(arguments.node).ssh_command(), *arguments.words])
        case "break":
            faults.inject(fleet.running(arguments.node), arguments.fault)
        case "mend":
            faults.mend(fleet.running(arguments.node), arguments.fault)


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        sys.exit(f"lab: {error}")
