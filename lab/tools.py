"""Install Kubernetes, etcd and Helm from conda-forge into the virtual environment."""

import asyncio
import os

import rattler

from lab import layout
from lab.process import step

PACKAGES = (
    f"kubernetes-server={layout.KUBERNETES_VERSION}",
    f"kubernetes-client={layout.KUBERNETES_VERSION}",
    f"kubernetes-helm={layout.HELM_VERSION}",
    f"etcd={layout.ETCD_VERSION}",
)


async def install() -> None:
    records = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, layout.CONDA, show_progress=False)
    for program in ("helm", "kubectl"):
        link = layout.VENV_BIN / program
        link.unlink(missing_ok=True)
        link.symlink_to(f"../conda/bin/{program}")


if __name__ == "__main__":
    with step("installing Kubernetes and Helm"):
        asyncio.run(install())
    # Skip Python's shutdown, which crashes if one of rattler's threads is still delivering its result.
    os._exit(0)
