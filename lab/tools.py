"""Install Kubernetes, etcd and Helm from conda-forge into the virtual environment.

Given a folder and a version, install only that version of Kubernetes there.
"""

import asyncio
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import rattler

from lab import layout
from lab.process import step

PACKAGES = (
    f"kubernetes-server={layout.KUBERNETES_VERSION}",
    f"kubernetes-client={layout.KUBERNETES_VERSION}",
    f"kubernetes-helm={layout.HELM_VERSION}",
    f"etcd={layout.ETCD_VERSION}",
)


async def install(packages: Sequence[str], folder: Path) -> None:
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, folder, show_progress=False)


def install_tools() -> None:
    with step("installing Kubernetes and Helm"):
        asyncio.run(install(PACKAGES, layout.CONDA))
    for program in ("helm", "kubectl"):
        link = layout.VENV_BIN / program
        link.unlink(missing_ok=True)
        link.symlink_to(f"../conda/bin/{program}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        asyncio.run(install([f"kubernetes-{part}={sys.argv[2]}" for part in ("server", "client")], Path(sys.argv[1])))
    else:
        install_tools()
    # Skip Python's shutdown, which crashes if one of rattler's threads is still delivering its result.
    os._exit(0)
