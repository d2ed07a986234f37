"""The mirrors of Ubuntu's, Rocky's and NVIDIA's stand-in packages. Only nvidia-smi in them is real."""

import shutil
import tempfile
from pathlib import Path

from lab.build import driver_packages as packages
from lab.build import repositories, toolkit
from lab.build.cache import cached
from lab.process import run, write

INPUTS: list[Path | str] = [Path(__file__), Path(packages.__file__), packages.SOURCE, Path(repositories.__file__)]
FIRST_KERNEL = "var/lib/first-kernel"  # a node's init installs it from here
STREAM = """---
document: modulemd
version: 2
data:
  name: nvidia-driver
  stream: latest-dkms
  version: 1
  context: "00000000"
  arch: x86_64
  summary: Stand-in
  description: A stream that hides the driver's packages until it is enabled.
  license: {{module: [MIT]}}
  artifacts: {{rpms: [{rpms}]}}
...
"""


def build(debian_mirror: Path) -> Path:
    inputs = [*INPUTS, *toolkit.INPUTS, repositories.signing_key()]
    return cached("drivers", "building the stand-in drivers", inputs, lambda web: _build(web, debian_mirror))


def build_first_kernel(system: str) -> Path:
    """A layer with the packages of the kernel that a node of this system starts on."""

    def build_layer(layer: Path) -> None:
        if system == "rocky-9":
            repositories.dnf(layer / FIRST_KERNEL, list(packages.rocky_kernel(packages.ROCKY_KERNELS[0])))
            write(layer / FIRST_KERNEL / "install", f"rpm --install --nosignature /{FIRST_KERNEL}/*.rpm\n")
        else:
            # As on a cloud image: no headers, and none of the extra modules.
            modules, image, _extra, _headers = packages.ubuntu_kernel(45)
            virtual = next(packages.ubuntu_metapackages(45))
            repositories.flat_apt(layer / FIRST_KERNEL, [modules, image, virtual])
            write(layer / FIRST_KERNEL / "install", f"dpkg --install /{FIRST_KERNEL}/*.deb\n")

    return cached("kernel", f"building a kernel for {system}", [*INPUTS, system], build_layer)


def _build(web: Path, debian_mirror: Path) -> None:
    key, cuda = repositories.signing_key() / "public", web / "compute/cuda/repos"
    with tempfile.TemporaryDirectory() as scratch:
        run("dpkg-deb", "--extract", next(debian_mirror.rglob("nvidia-smi_*.deb")), scratch)
        smi = {"/usr/bin/nvidia-smi": next(Path(scratch).glob("usr/lib/nvidia/*/nvidia-smi"))}
        # ubuntu-later is the same archive, after a new kernel and a new driver have come out.
        for name, newest in (("ubuntu", packages.UBUNTU_TODAY), ("ubuntu-later", packages.UBUNTU_LATER)):
            components = {
                "main": list(packages.ubuntu_main(newest)),
                "restricted": list(packages.ubuntu_restricted(newest, smi)),
                "multiverse": [],
            }
            repositories.apt_archive(web / name, "Ubuntu", "noble", components)
        repositories.flat_apt(cuda / "ubuntu2404/x86_64", list(packages.nvidia_for_ubuntu(smi)))
        repositories.flat_apt(cuda / "debian12/x86_64", list(packages.nvidia_for_debian(smi)))
        rpms = ", ".join(f"{rpm.name}-3:{rpm.version}.x86_64" for rpm in packages.nvidia_driver_for_rocky(smi))
        write(cuda / "rhel9/x86_64/modules.yaml", STREAM.format(rpms=rpms))
        repositories.dnf(cuda / "rhel9/x86_64", list(packages.nvidia_for_rocky(smi)), epoch=3)
    repositories.dnf(web / "rocky", list(packages.rocky()))
    old = packages.ROCKY_VAULT_KERNEL
    repositories.dnf(web / "rocky-vault", [*packages.rocky_kernel(old), *packages.rocky_headers(old)])
    repositories.dnf(web / "epel/9/Everything/x86_64", list(packages.epel()))
    repositories.dnf(web / "libnvidia-container/stable/rpm/x86_64", toolkit.PACKAGES, signs_packages=False)
    for path in ("ubuntu2404/x86_64/3bf863cc.pub", "debian12/x86_64/3bf863cc.pub", "rhel9/x86_64/D42D0685.pub"):
        shutil.copy(key, cuda / path)
    shutil.copy(key, web / "epel/RPM-GPG-KEY-EPEL-9")
