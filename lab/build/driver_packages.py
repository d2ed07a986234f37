"""Stand-ins for Ubuntu's, Rocky's and NVIDIA's kernel and driver packages, with the dependencies of the real ones."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from lab import layout
from lab.build.repositories import Package

Files = Mapping[str, str | Path]

SOURCE = layout.STANDINS / "driver"
UNITS = "/usr/lib/systemd/system"
BUILD_MODULES = "/usr/local/lib/lab/build-modules"
# As Ubuntu's packages do. In a change of branch, apt purges the old one after it has set the new one up.
MAKE_ACCOUNT = "id nvidia-persistenced > /dev/null 2>&1 || useradd --system nvidia-persistenced"
DELETE_ACCOUNT = "case $1 in remove | purge) userdel nvidia-persistenced || true ;; esac"
MODULES = {"-open": "open", "": "proprietary"}
# NVIDIA's own. Fabric Manager lags behind the newest 580, as it can in a real repository.
VERSIONS, WITHOUT_FABRIC = ("580.95.05", "580.105.08", "595.91.07"), "580.105.08"

# Ubuntu builds each kernel's signed modules for the drivers of its day. The kernels stay in the archive, but of a
# driver's other packages only the newest version does. These are by the kernel's ABI number.
UBUNTU_DRIVERS = {
    31: ("580.65.06",),
    45: ("580.95.05", "595.91.07"),
    50: ("580.95.05", "595.91.07"),
    60: ("580.126.20", "595.91.07"),
}
UBUNTU_TODAY, UBUNTU_LATER = 50, 60
UBUNTU_REVISION = "0ubuntu0.24.04.1"
DESKTOP_VERSION = "580.142"  # Ubuntu's desktop packages have NVIDIA's names, and can be ahead of NVIDIA's

ROCKY_KERNELS = ("5.14.0-570.12.1.el9_6", "5.14.0-570.17.1.el9_6")
ROCKY_VAULT_KERNEL = "5.14.0-503.40.1.el9_5"  # its minor release has left the mirrors


def ubuntu_kernel(abi: int) -> Iterator[Package]:
    release, version = f"6.8.0-{abi}-generic", f"6.8.0-{abi}.{abi}"
    image, modules, folder = f"linux-image-{release}", f"linux-modules-{release}", f"/usr/lib/modules/{release}"
    yield Package(modules, version, {f"{folder}/modules.order": ""})
    yield Package(image, version, {f"/boot/vmlinuz-{release}": ""}, requires=[modules])
    yield Package(f"linux-modules-extra-{release}", version, {f"{folder}/extra": ""}, requires=[image])
    yield Package(f"linux-headers-{release}", version, {f"{folder}/build": ""}, after_install=BUILD_MODULES)


def ubuntu_metapackages(abi: int) -> Iterator[Package]:
    release, version = f"6.8.0-{abi}-generic", f"6.8.0-{abi}.{abi}"
    image = f"linux-image-{release}"
    yield Package("linux-image-virtual", version, requires=[image])
    yield Package("linux-image-generic", version, requires=[image, f"linux-modules-extra-{release}"])
    yield Package("linux-headers-generic", version, requires=[f"linux-headers-{release}"])


def ubuntu_main(newest: int) -> Iterator[Package]:
    for abi in UBUNTU_DRIVERS:
        if abi <= newest:
            yield from ubuntu_kernel(abi)
    yield from ubuntu_metapackages(newest)
    yield Package("infiniband-diags", "50.0-2")
    # Built from an NVIDIA source with a driver's number, and no part of the driver.
    yield Package("libxnvctrl0", "510.47.03-0ubuntu4", source="nvidia-settings")
    yield Package("libhwloc-plugins", "2.10.0-1", requires=["libxnvctrl0"])


def ubuntu_restricted(newest: int, smi: Files) -> Iterator[Package]:
    for version in UBUNTU_DRIVERS[newest]:
        yield from _ubuntu_server_driver(version, smi)
    for abi, versions in UBUNTU_DRIVERS.items():
        for version in versions if abi <= newest else ():
            yield from _signed_modules(abi, version, is_newest=abi == newest)
    base = Package("", f"{DESKTOP_VERSION}-{UBUNTU_REVISION}", source="nvidia-graphics-drivers-580")
    yield from _named_580(base, smi)


def _ubuntu_server_driver(version: str, smi: Files) -> Iterator[Package]:
    branch, server = version[:3], f"{version[:3]}-server"
    base = Package("", f"{version}-{UBUNTU_REVISION}", source=f"nvidia-graphics-drivers-{server}")
    common, compute = f"nvidia-kernel-common-{server}", f"libnvidia-compute-{server}"
    utilities, this_common = f"nvidia-compute-utils-{server}", [f"{common}-{version}"]
    yield replace(base, name=common, role="nvidia-kernel-common", provides=this_common)
    yield replace(base, name=compute, role="libnvidia-compute", requires=this_common)
    yield replace(base, name=f"libnvidia-gl-{server}", role="libnvidia-gl", requires=this_common)
    yield replace(base, name=f"nvidia-utils-{server}", files=smi, role="nvidia-utils", requires=this_common)
    daemon = _daemon("persistenced-ubuntu.service")
    yield replace(
        base,
        name=utilities,
        files=daemon,
        role="nvidia-compute-utils",
        requires=[compute],
        after_install=MAKE_ACCOUNT,
        after_removal=DELETE_ACCOUNT,
    )
    yield _fabric_manager(f"nvidia-fabricmanager-{branch}", version, UBUNTU_REVISION)
    yield replace(base, name=f"libnvidia-nscq-{branch}")
    for suffix, modules in MODULES.items():
        dkms, no_dkms = f"nvidia-dkms-{server}{suffix}", f"nvidia-headless-no-dkms-{server}{suffix}"
        bounded = replace(base, requires=_only_version(common, version))
        yield _dkms(replace(bounded, name=dkms, role="nvidia-dkms-kernel"), modules)
        yield replace(bounded, name=no_dkms, depends=[compute, utilities])
        yield replace(base, name=f"nvidia-headless-{server}{suffix}", requires=[dkms, no_dkms], role="nvidia-headless")


def _signed_modules(abi: int, driver: str, is_newest: bool) -> Iterator[Package]:
    release, server = f"6.8.0-{abi}-generic", f"{driver[:3]}-server"
    base = Package("", f"6.8.0-{abi}.{abi}", source="linux-restricted-signatures")
    bounds = _only_version(f"nvidia-kernel-common-{server}", driver)
    for suffix, modules in MODULES.items():
        prefix = f"linux-modules-nvidia-{server}{suffix}"
        yield replace(
            base,
            name=f"{prefix}-{release}",
            files={f"/usr/lib/modules/{release}/standin/signed": f"{modules} {driver}\n"},
            requires=[f"linux-image-{release} | linux-image-unsigned-{release}", *bounds],
            after_install=BUILD_MODULES,
            after_removal=BUILD_MODULES,
        )
        if is_newest:
            yield replace(base, name=f"{prefix}-generic", depends=[f"{prefix}-{release}"], requires=bounds)


def _only_version(name: str, version: str) -> list[str]:
    return [f"{name} (<= {version}-1)", f"{name} (>= {version})"]


def _named_580(base: Package, smi: Files) -> Iterator[Package]:
    """The names that Ubuntu's desktop driver and NVIDIA's repository share."""
    common = ["nvidia-kernel-common-580"]
    yield replace(base, name=common[0], role="nvidia-kernel-common")
    yield replace(base, name="libnvidia-compute-580", depends=common)
    yield replace(base, name="nvidia-utils-580", files=smi)
    yield replace(base, name="nvidia-compute-utils-580", files=_daemon("persistenced-ubuntu.service"))
    for suffix, modules in MODULES.items():
        yield _dkms(replace(base, name=f"nvidia-dkms-580{suffix}", depends=common, role="nvidia-dkms-kernel"), modules)


def nvidia_for_ubuntu(smi: Files) -> Iterator[Package]:
    for version in VERSIONS:
        base = Package("", f"{version}-1ubuntu1")
        if version.startswith("580"):
            yield from _named_580(base, smi)
            continue
        yield replace(base, name="nvidia-kernel-common")
        yield replace(base, name="libnvidia-compute", files=smi, depends=["nvidia-kernel-common"])
        yield replace(base, name="nvidia-persistenced", files=_daemon("persistenced-ubuntu.service"))
        for suffix, modules in MODULES.items():
            yield _dkms(replace(base, name=f"nvidia-dkms{suffix}", role="nvidia-dkms-kernel"), modules)
    yield from (*_nvlink(), *_pins())


def nvidia_for_debian(smi: Files) -> Iterator[Package]:
    yield from _daemon_and_tools(smi)
    for version in VERSIONS:
        for suffix, modules in MODULES.items():
            yield _dkms(Package(f"nvidia-kernel{suffix}-dkms", f"{version}-1", role="nvidia-kmod"), modules)
    yield from (*_nvlink(), *_pins())


def nvidia_driver_for_rocky(smi: Files) -> Iterator[Package]:
    yield from _daemon_and_tools(smi)
    for version in VERSIONS:
        for name, modules in (("kmod-nvidia-open-dkms", "open"), ("kmod-nvidia-latest-dkms", "proprietary")):
            package = _dkms(Package(name, f"{version}-1", role="nvidia-kmod", requires=["dkms"]), modules)
            # These build for the running kernel only.
            yield replace(package, after_install=f"{BUILD_MODULES} $(uname -r)")


def nvidia_for_rocky(smi: Files) -> Iterator[Package]:
    yield from (*nvidia_driver_for_rocky(smi), *_nvlink())


def rocky_kernel(version: str) -> Iterator[Package]:
    release = f"{version}.x86_64"
    base, folder = Package("", version, provides=["installonlypkg(kernel)"]), f"/usr/lib/modules/{release}"
    yield replace(base, name="kernel-core", files={f"/boot/vmlinuz-{release}": "", f"{folder}/modules.order": ""})
    yield replace(base, name="kernel-modules", depends=["kernel-core"])
    yield replace(base, name="kernel", depends=["kernel-core", "kernel-modules"])


def rocky_headers(version: str) -> Iterator[Package]:
    files = {f"/usr/lib/modules/{version}.x86_64/build": ""}
    yield Package("kernel-devel", version, files, provides=["installonlypkg(kernel)"])
    yield Package("kernel-devel-matched", version, depends=["kernel-devel", "kernel-core"])


def rocky() -> Iterator[Package]:
    for version in ROCKY_KERNELS:
        yield from (*rocky_kernel(version), *rocky_headers(version))
    yield Package("python3-dnf-plugin-versionlock", "4.3.0-1")  # the plugin itself is Debian's


def epel() -> Iterator[Package]:
    files = {"/usr/local/sbin/dkms": SOURCE / "dkms"}
    yield Package("dkms", "3.2.2-1", files, requires=["(kernel-devel-matched if kernel-core)"])


def _dkms(package: Package, modules: str) -> Package:
    """With the source that the stand-in for DKMS builds."""
    files = {"/usr/lib/standin-driver/dkms": f"{modules} {package.version.split('-')[0]}\n"}
    return replace(package, files=files, after_install=BUILD_MODULES, after_removal=BUILD_MODULES)


def _daemon(unit: str) -> Files:
    return {f"{UNITS}/nvidia-persistenced.service": SOURCE / unit}


def _daemon_and_tools(smi: Files) -> Iterator[Package]:
    for version in VERSIONS:
        yield Package("nvidia-persistenced", f"{version}-1", _daemon("persistenced.service"))
        # NVIDIA's toolkit finds the driver by this name. apt's hook, simulate-nvml, fills the file.
        library = {f"/usr/lib/x86_64-linux-gnu/libnvidia-ml.so.{version}": ""}
        yield Package("nvidia-driver-cuda", f"{version}-1", {**smi, **library}, depends=["nvidia-persistenced"])


def _fabric_manager(name: str, version: str, revision: str) -> Package:
    files: Files = {
        "/usr/bin/nv-fabricmanager": (SOURCE / "nv-fabricmanager").read_text().replace("VERSION", version),
        f"{UNITS}/nvidia-fabricmanager.service": SOURCE / "nvidia-fabricmanager.service",
    }
    return Package(name, f"{version}-{revision}", files, role="fabric-manager")


def _nvlink() -> Iterator[Package]:
    yield Package("nvlsm", "2025.06.6-1")
    for version in VERSIONS:
        if version != WITHOUT_FABRIC:
            yield _fabric_manager("nvidia-fabricmanager", version, "1")
            yield from (Package(name, f"{version}-1") for name in ("libnvidia-nscq", "libnvsdm", "nvidia-imex"))


def _pins() -> Iterator[Package]:
    for version in VERSIONS:
        pin = f"Package: *nvidia*\nPin: version {version}-*\nPin-Priority: 1000\n"
        files = {"/etc/apt/preferences.d/nvidia-driver-pin": pin}
        yield Package(f"nvidia-driver-pinning-{version}", f"{version}-1", files, role="nvidia-driver-pinning")
