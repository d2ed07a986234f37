"""Everything that is downloaded or built once, and then kept in the cache. Only what the nodes need is built."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from lab import host, layout, poses
from lab.build import containerd, debian, drivers, image_store, images, kernel_update, kubernetes, node_layer, toolkit
from lab.fleet import Node
from lab.process import in_parallel, run, step

DEFAULT_SUITE = "bookworm"
RPM_TOOLS = {"rpmbuild": "rpm", "createrepo_c": "createrepo-c"}


@dataclass(frozen=True)
class Built:
    base: Path  # whose nspawn starts every node
    layers: dict[str, list[Path]]  # of each node's root file system, topmost first
    image_stores: dict[str, Path]  # of the nodes that start with their images loaded
    web: dict[Path, str]  # the folders to serve, each with its place


def install_on_host(package_of: dict[str, str]) -> None:
    if packages := host.missing_packages(package_of):
        with step(f"installing {', '.join(packages)} on this machine"):
            run("apt-get", "update")
            run(
                "env",
                "DEBIAN_FRONTEND=noninteractive",
                "apt-get",
                "install",
                "-y",
                "--no-install-recommends",
                *packages,
            )


def install_package_tools() -> None:
    """The light tier runs the real dnf in a temporary root."""
    install_on_host({**RPM_TOOLS, "dnf": "dnf-plugins-core"})


def build_system() -> Path:
    install_on_host(host.DEBIAN_PACKAGE_OF)
    return debian.build(DEFAULT_SUITE)


def build_all(nodes: list[Node], programs: Path | None = None, real_toolkit: Path | None = None) -> Built:
    default = build_system()
    base = default / "root"
    independent: list[Callable[[], Path]] = [
        lambda: images.build_standin(base, node_layer.build(default, DEFAULT_SUITE), programs),
        lambda: images.build_kubernetes(base),
        lambda: debian.unpacked(default, debian.RUNTIME),
    ]
    if any(node.containerd_2 for node in nodes):
        independent.append(containerd.build_programs)
    standin_images, kubernetes_images, runtime = in_parallel(lambda build: build(), independent)[:3]
    images_layers = [standin_images, kubernetes_images]
    layers, web = {}, {toolkit.build(real_toolkit): ""}
    for_real_programs = [toolkit.build_kernel_layer()] if programs or real_toolkit else []
    for node in nodes:
        suite = poses.DEBIAN_SUITES.get(node.system, DEFAULT_SUITE)
        system = debian.build(suite)
        installed = [] if node.bare else _installed_layers(node, system)
        if node.system in poses.KERNELS:
            install_on_host(RPM_TOOLS)
            installed.append(drivers.build_first_kernel(node.system))
        if node.older_kubernetes:
            older = kubernetes.older_programs()
            installed.append(images.build_older_kubernetes(base, node_layer.build(default, DEFAULT_SUITE), older))
            web[kubernetes.build_repository(runtime, older, layout.OLDER_KUBERNETES_VERSION)] = ""
        own = [*for_real_programs, *images_layers, node_layer.build(system, suite)]
        layers[node.name] = [*own, *installed, system / "root"]
        web[system / "mirror"] = "debian"
    if any(node.system in poses.KERNELS or node.board or node.nvidia_packages for node in nodes):
        install_on_host(RPM_TOOLS)
        web[drivers.build(default / "mirror")] = ""
    if any(node.kernel_update for node in nodes):
        web[kernel_update.build(default)] = "kernel-update"
    if any(node.bare for node in nodes):
        web[kubernetes.build_repository(runtime, layout.CONDA / "bin", layout.KUBERNETES_VERSION)] = ""
    return Built(base, layers, _image_stores(nodes, [*images_layers, runtime, base]), web)


def _installed_layers(node: Node, system: Path) -> list[Path]:
    layers = containerd.build_layers() if node.containerd_2 else []
    sets = [poses.REAL_PACKAGES.get(node.system), poses.REAL_PACKAGES.get(node.runtime), debian.RUNTIME]
    return [*layers, kubernetes.build_layer(), *(debian.unpacked(system, packages) for packages in sets if packages)]


def _image_stores(nodes: list[Node], layers: list[Path]) -> dict[str, Path]:
    if not any(node.control_plane for node in nodes):
        return {}
    groups_of = {
        node.name: ("all", "control-plane") if node.control_plane else ("all",) for node in nodes if not node.bare
    }
    kinds = list(set(groups_of.values()))
    stores = in_parallel(lambda groups: image_store.build(layers, list(groups)), kinds)
    return {name: stores[kinds.index(groups)] for name, groups in groups_of.items()}
