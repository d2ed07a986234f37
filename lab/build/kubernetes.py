"""Kubernetes's own programs: as a layer, and as packages with the names and shape of its repository."""

import shutil
import sys
from pathlib import Path

from lab import layout
from lab.build import repositories
from lab.build.cache import cached
from lab.build.repositories import Package
from lab.process import run

SOURCE = layout.STANDINS / "kubernetes"
PROGRAMS = ("kubelet", "kubeadm", "kubectl")
INPUTS: list[Path | str] = [Path(__file__), SOURCE, layout.KUBERNETES_VERSION]


def build_layer() -> Path:
    def build(layer: Path) -> None:
        Package(
            "", "", {"/": SOURCE, **{f"/usr/bin/{name}": layout.CONDA / "bin" / name for name in PROGRAMS}}
        ).lay_out(layer)
        (layer / "opt/cni").mkdir(parents=True)
        (layer / "opt/cni/bin").symlink_to("/usr/lib/cni")
        enabled = layer / "etc/systemd/system/multi-user.target.wants"
        enabled.mkdir(parents=True)
        (enabled / "containerd.service").symlink_to("/lib/systemd/system/containerd.service")

    return cached("kubelet", "copying Kubernetes's programs", INPUTS, build)


def older_programs() -> Path:
    def build(folder: Path) -> None:
        tools = ("env", f"PYTHONPATH={layout.PROJECT}", sys.executable, "-m", "lab.tools")
        run(*tools, folder, layout.OLDER_KUBERNETES_VERSION)

    return (
        cached("kubernetes-older", "installing an older Kubernetes", [layout.OLDER_KUBERNETES_VERSION], build) / "bin"
    )


def build_repository(runtime_layer: Path, programs: Path, version: str) -> Path:
    def build(web: Path) -> None:
        folder = web / f"kubernetes/v{version.rpartition('.')[0]}/deb"
        files: dict[str, dict[str, Path]] = {name: {f"/usr/bin/{name}": programs / name} for name in PROGRAMS}
        files["kubelet"]["/usr"] = SOURCE / "usr"
        files["kubernetes-cni"] = {"/opt/cni/bin": runtime_layer / "usr/lib/cni"}
        needs = {"kubelet": ["kubernetes-cni"]}
        packages = [Package(name, f"{version}-1.1", files[name], needs.get(name, ())) for name in files]
        repositories.flat_apt(folder, packages)
        shutil.copy(repositories.signing_key() / "public", folder / "Release.key")

    inputs = [*INPUTS, version, repositories.signing_key()]
    return cached("kubernetes-packages", "packing Kubernetes's programs", inputs, build)
