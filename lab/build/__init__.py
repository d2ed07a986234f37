"""Everything that is downloaded or built once, and then kept in the cache. Only what the nodes need is built."""

from dataclasses import dataclass
from pathlib import Path

from lab import host, poses
from lab.build import debian, drivers, image_store, images, kubernetes, node_layer, toolkit
from lab.fleet import Node
from lab.process import run, step

DEFAULT_SUITE = "bookworm"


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


def build_system() -> Path:
    install_on_host(host.DEBIAN_PACKAGE_OF)
    return debian.build(DEFAULT_SUITE)


def build_all(nodes: list[Node]) -> Built:
    default = build_system()
    base = default / "root"
    pictures = [images.build_standin(base, node_layer.build(default, DEFAULT_SUITE)), images.build_kubernetes(base)]
    layers, stores, web = {}, {}, {toolkit.build(): ""}
    for node in nodes:
        suite = poses.DEBIAN_SUITES.get(node.system, DEFAULT_SUITE)
        system = debian.build(suite)
        sets = [poses.REAL_PACKAGES.get(node.system), poses.REAL_PACKAGES.get(node.runtime), debian.RUNTIME]
        installed = [kubernetes.build_layer(), *(debian.unpacked(system, packages) for packages in sets if packages)]
        layers[node.name] = [*pictures, node_layer.build(system, suite), *installed * (not node.bare), system / "root"]
        web[system / "mirror"] = "debian"
        if not node.bare and any(each.control_plane for each in nodes):
            groups = ["all", *["control-plane"] * node.control_plane]
            stores[node.name] = image_store.build([*pictures, debian.unpacked(default, debian.RUNTIME), base], groups)
    if any(node.system in poses.KERNELS or node.board for node in nodes):
        install_on_host({"rpmbuild": "rpm", "createrepo_c": "createrepo-c"})
        web[drivers.build(default / "mirror")] = ""
    if any(node.bare for node in nodes):
        web[kubernetes.build_repository(debian.unpacked(default, debian.RUNTIME))] = ""
    return Built(base, layers, stores, web)
