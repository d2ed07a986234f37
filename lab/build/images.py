"""Container images, as one-layer archives that `ctr images import` reads."""

import hashlib
import io
import json
import re
import tarfile
from pathlib import Path
from typing import Any

from lab import layout
from lab.build.cache import cached
from lab.process import LabError, run

Files = dict[str, Path]  # path in the image: file or folder to put there

LOADER = "/lib64/ld-linux-x86-64.so.2"
LIBRARIES = "/usr/lib/x86_64-linux-gnu"
# NVIDIA's MPS daemon is not among them: it starts a program of the driver's that needs a real card.
PLUGIN_PROGRAMS = ("nvidia-device-plugin", "gpu-feature-discovery", "config-manager")
STACK_PROGRAMS = ("gpu-kubelet-plugin", "gpu-operator", "nvidia-validator", "nvidia-mig-manager")
REAL_PROGRAMS = (*PLUGIN_PROGRAMS, *STACK_PROGRAMS, "kubelet-plugin-prestart.sh", "nvidia-mig-parted")
STANDIN_COMMANDS = (
    *PLUGIN_PROGRAMS,
    *STACK_PROGRAMS,
    *("mps-control-daemon", "dcgm-exporter", "nfd-master", "nfd-worker", "nfd-gc", "gpu-job"),
)
# What the scripts in NVIDIA's own pods call.
SHELL_TOOLS = ("bash", "basename", "cat", "date", "env", "find", "grep", "head", "ln", "ls", "rm", "sh", "touch")
UNUSED_PYTHON = re.compile(r"/(config-3[^/]*|lib2to3|pydoc_data|unittest|test)(/|$)")


def build_kubernetes(base: Path) -> Path:
    """A layer with the images that kubeadm asks for."""
    inputs: list[Path | str] = [Path(__file__), str(base), layout.KUBERNETES_VERSION, layout.ETCD_VERSION]
    return cached("kubernetes", "building the Kubernetes images", inputs, lambda layer: _kubernetes(layer, base))


def build_older_kubernetes(base: Path, node_layer: Path, programs: Path) -> Path:
    def build(layer: Path) -> None:
        folder = layer / "opt/images/older"
        _write_kubernetes(folder, base, programs, layout.OLDER_KUBERNETES_VERSION)
        pause = {"/pause": node_layer / "usr/local/lib/lab/pause"}
        _write_image(folder / "all", "pause", "3.10", pause, Entrypoint=["/pause"])

    inputs: list[Path | str] = [Path(__file__), str(base), str(node_layer), str(programs)]
    return cached("kubernetes-older-images", "building the older Kubernetes's images", inputs, build)


def real_programs(folder: Path) -> Files:
    found = {f"/usr/bin/{name}": (folder / name).resolve() for name in REAL_PROGRAMS if (folder / name).is_file()}
    if not found:
        raise LabError(f"{folder} has none of NVIDIA's programs. --programs takes these: {', '.join(REAL_PROGRAMS)}.")
    if (folder / "assets").is_dir():
        found["/opt/gpu-operator"] = (folder / "assets").resolve()  # the manifests that the Operator makes pods from
    return found


def build_standin(base: Path, node_layer: Path, programs: Path | None = None) -> Path:
    """A layer with the pause image, and the image that stands in for NVIDIA's and NFD's."""
    real = real_programs(programs) if programs else {}
    inputs: list[Path | str] = [Path(__file__), str(node_layer), layout.STANDINS / "image", *real.values()]
    return cached(
        "standin", "building the stand-in image", inputs, lambda layer: _standin(layer, base, node_layer, real)
    )


def _kubernetes(layer: Path, base: Path) -> None:
    programs, folder = layout.CONDA / "bin", layer / "opt/images"
    _write_kubernetes(folder, base, programs, layout.KUBERNETES_VERSION)
    files = {f"/usr/local/bin/{name}": programs / name for name in ("etcd", "etcdctl")}
    _write_image(folder / "control-plane", "etcd", f"v{layout.ETCD_VERSION}", files | _loader(base))


def _loader(base: Path) -> Files:
    """conda-forge's programs are position-independent: they need it though they are static."""
    return {LOADER: base / LIBRARIES[1:] / Path(LOADER).name}


def _write_kubernetes(folder: Path, base: Path, programs: Path, version: str) -> None:
    for name in ("kube-apiserver", "kube-controller-manager", "kube-scheduler"):
        files = {f"/usr/local/bin/{name}": programs / name, **_loader(base)}
        _write_image(folder / "control-plane", name, f"v{version}", files)
    iptables = _with_libraries(base, "/usr/sbin/xtables-legacy-multi", f"{LIBRARIES}/xtables")
    for name in ("iptables", "iptables-save", "iptables-restore"):
        iptables[f"/usr/sbin/{name}"] = base / "usr/sbin/xtables-legacy-multi"
    _write_image(
        folder / "all",
        "kube-proxy",
        f"v{version}",
        {"/usr/local/bin/kube-proxy": programs / "kube-proxy", **iptables},
    )


def _standin(layer: Path, base: Path, node_layer: Path, real: Files) -> None:
    folder, compiled = layer / "opt/images/all", node_layer / "usr/local/lib/lab"
    _write_image(folder, "pause", "3.10.1", {"/pause": compiled / "pause"}, Entrypoint=["/pause"])
    packages = (f"/usr/lib/python3/dist-packages/{name}" for name in ("yaml", "grpc"))
    tools = ["/usr/bin/dash", "/usr/bin/sleep", "/usr/sbin/chroot"]
    if real:
        tools += [f"/usr/bin/{name}" for name in SHELL_TOOLS]
    files = _with_libraries(base, "/usr/bin/python3.11", "/usr/lib/python3.11", *tools, *packages)
    # For the nvidia-smi that the runtime adds, and for NVIDIA's programs.
    for library in ("libpthread.so.0", "libdl.so.2", "librt.so.1", "libresolv.so.2"):
        files[f"{LIBRARIES}/{library}"] = base / LIBRARIES[1:] / library
    files["/bin/sh"] = base / "usr/bin/dash"
    files["/usr/lib/python3/dist-packages/image"] = layout.STANDINS / "image"
    files |= {f"/usr/bin/{command}": compiled / "launcher" for command in STANDIN_COMMANDS}
    files["/bin/k8s-rdma-shared-dp"] = compiled / "launcher"
    files |= real
    environment = ["PATH=/usr/local/sbin:/usr/local/bin:/usr/bin:/bin:/usr/sbin", "NVIDIA_VISIBLE_DEVICES=all"]
    _write_image(folder, "standin", "1", files, Env=environment, Cmd=["gpu-job"])
    # The same layer again, for a chart that refuses to run NFD as root.
    _write_image(folder, "standin-nfd", "1", files, Env=environment[:1], User="65534")


def _with_libraries(base: Path, *paths: str) -> Files:
    files = {path: base / path[1:] for path in paths}
    binaries = [file for source in files.values() for file in (source, *source.rglob("*.so")) if _is_elf(file)]
    linked = run("chroot", base, "ldd", *(f"/{file.relative_to(base)}" for file in binaries if not file.is_symlink()))
    for library in re.findall(r"=> (/\S+)", linked):
        files[f"{LIBRARIES}/{Path(library).name}"] = (base / LIBRARIES[1:] / Path(library).name).resolve()
    return files | _loader(base)


def _is_elf(file: Path) -> bool:
    return file.is_file() and file.read_bytes().startswith(b"\x7fELF")


def _as_root(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    if UNUSED_PYTHON.search(member.name):
        return None
    member.uid = member.gid = 0
    member.mode = 0o755
    return member


def _write_image(folder: Path, name: str, tag: str, files: Files, **config: Any) -> None:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as layer:
        for target, source in sorted(files.items()):
            layer.add(source, target[1:], filter=_as_root)
    content = buffer.getvalue()
    description = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Env": ["PATH=/usr/local/bin:/usr/sbin"], **config},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(content).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [f"{layout.REGISTRY}/{name}:{tag}"], "Layers": ["layer.tar"]}]
    members = {
        "layer.tar": content,
        "config.json": json.dumps(description).encode(),
        "manifest.json": json.dumps(manifest).encode(),
    }
    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(folder / f"{name}.tar", "w") as archive:
        for member_name, data in members.items():
            member = tarfile.TarInfo(member_name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
