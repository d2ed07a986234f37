"""Bring the whole lab up, and take it down."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from lab import cgroups, cluster, fleet, layout, machine, network, poses, snapshot
from lab.build import build_all, cache
from lab.build.web import publish
from lab.process import in_parallel, step


def up(
    fleet_file: Path,
    only: list[str] | None = None,
    charts: Sequence[Path] = (),
    programs: Path | None = None,
    toolkit: Path | None = None,
) -> None:
    """Start fresh nodes, in place of any that are running."""
    nodes = fleet.load(fleet_file, only)
    built = build_all(nodes, programs, toolkit)
    down()
    layout.STATE.mkdir(0o700, parents=True)
    layout.STATE_LINK.symlink_to(layout.STATE)
    shutil.copy(fleet_file, fleet.RUNNING_FLEET)
    publish(built.web, charts, layout.WEB_ROOT)
    control = next((node for node in nodes if node.control_plane and not node.bare), None)
    saved = snapshot.location(nodes, built)
    with step(f"booting {', '.join(node.name for node in nodes)}"):
        machine.create_keys(nodes)
        network.create(nodes)
        network.open_ports(nodes)
        layout.REGISTRY_FOLDER.mkdir()
        cgroups.spawn("registry", [sys.executable, "-m", "lab.registry"], layout.STATE / "registry.log")
        in_parallel(lambda node: machine.prepare(node, built), nodes)
        if saved.exists():
            snapshot.restore(saved, nodes)
        in_parallel(lambda node: machine.start(node, built), nodes)
        in_parallel(machine.wait_for_ssh, nodes)
    if saved.exists():
        with step("starting the cluster that kubeadm formed earlier"):
            cluster.wait_for(nodes)
    elif control:
        with step("forming the cluster with kubeadm"):
            cluster.form(control, nodes)
        cache.fill(saved, "keeping it for the next start", lambda folder: snapshot.save(folder, nodes))
    others = [node for node in nodes if node.runtime != "containerd"]
    in_parallel(lambda node: node.run(poses.switch_command(node.runtime, control is not None)), others)


def down() -> None:
    """Needs no record of what was started, so it also cleans up after a crash."""
    cgroups.end_all()
    if shutil.which("ip"):
        network.remove()
    if layout.STATE.exists():
        in_parallel(shutil.rmtree, list(layout.NODES.glob("*")))
        shutil.rmtree(layout.STATE)
    layout.STATE_LINK.unlink(missing_ok=True)
