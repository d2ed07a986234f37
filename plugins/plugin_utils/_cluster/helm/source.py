"""Where the chart and the helm program come from."""

from __future__ import annotations

import hashlib
import io
import platform
import shutil
import tarfile
import tempfile
from http.client import HTTPException
from pathlib import Path
from typing import Literal, NamedTuple

from ansible.module_utils.urls import open_url

from ....module_utils._base.errors import GpuError
from ..._intent.documents import fingerprint, load_yaml
from ..._intent.setting_types import ClusterSettings
from .client import without_password

HELM_VERSION = "v3.19.0"
HELM_SHA256 = {
    "linux-amd64": "a7f81ce08007091b86d8bd696eb4d86b8d0f2e1b9f6c714be62f82f96a594496",
    "linux-arm64": "440cf7add0aee27ebc93fada965523c1dc2e0ab340d4348da2215737fc0d76ad",
    "darwin-amd64": "09a108c0abda42e45af172be65c49125354bf7cd178dbe10435e94540e49c7b9",
    "darwin-arm64": "31513e1193da4eb4ae042eb5f98ef9aca7890cfa136f4707c8d4f70e2115bef6",
}
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
DOWNLOAD_SILENCE_SECONDS = 30

ChartRole = Literal["nvidia_device_plugin", "dcgm_exporter", "nvidia_dra_driver"]


class Chart(NamedTuple):
    version: str
    arguments: list[str]  # those with which Helm finds it
    digest: str  # changes when the chart does


def plugin_chart(settings: ClusterSettings) -> Chart:
    return _chart(
        "nvidia_device_plugin",
        settings["nvidia_device_plugin_chart"],
        settings["nvidia_device_plugin_version"],
        settings["nvidia_device_plugin_chart_repository"],
    )


def exporter_chart(settings: ClusterSettings) -> Chart:
    return _chart(
        "dcgm_exporter",
        settings["dcgm_exporter_chart"],
        settings["dcgm_exporter_version"],
        settings["dcgm_exporter_chart_repository"],
    )


def dra_chart(settings: ClusterSettings) -> Chart:
    return _chart(
        "nvidia_dra_driver",
        settings["nvidia_dra_driver_chart"],
        settings["nvidia_dra_driver_version"],
        settings["nvidia_dra_driver_chart_repository"] or "",
    )


def helm_program(settings: ClusterSettings) -> str:
    """The one on the path, or else the pinned one, which is fetched into the user's cache once."""
    if found := shutil.which("helm"):
        return found
    system = f"{platform.system().lower()}-{ARCHITECTURES.get(platform.machine(), platform.machine())}"
    url = settings["nvidia_device_plugin_helm_url"] or f"https://get.helm.sh/helm-{HELM_VERSION}-{system}.tar.gz"
    checksum = settings["nvidia_device_plugin_helm_checksum"] or HELM_SHA256.get(system)
    if not checksum:
        raise GpuError(f"No helm is on the path, and none is pinned for {system}. Install Helm.")
    path = Path.home() / ".cache/gpufleet" / f"helm-{fingerprint([url, checksum])}" / system / "helm"
    if not path.exists():
        _unpack(_checked_archive(url, checksum.removeprefix("sha256:")), f"{system}/helm", path)
    return str(path)


def _chart(role: ChartRole, chart: str, stated_version: str, repository: str) -> Chart:
    version = stated_version.lower().removeprefix("v")
    if "://" in chart:
        return Chart(version, [chart, f"--version={version}"], f"{version}-{fingerprint(chart)}")
    if "/" not in chart and not chart.endswith(".tgz"):
        if not repository:
            raise GpuError(f"{role}_chart is only a name. Set {role}_chart_repository too, or give the chart's URL.")
        digest = fingerprint([chart, repository.rpartition("@")[2]])
        return Chart(version, [chart, f"--repo={repository}", f"--version={version}"], f"{version}-{digest}")
    path = Path(chart).expanduser().resolve()
    if (found := str(_local_version(path, role)).removeprefix("v")) != version:
        raise GpuError(f"{role}_chart is version {found}. Set {role}_version to that.")
    content = b"".join(file.read_bytes() for file in (path, *sorted(path.rglob("*"))) if file.is_file())
    return Chart(version, [str(path)], f"{version}-{hashlib.sha256(content).hexdigest()[:10]}")


def _local_version(path: Path, role: ChartRole) -> object:
    try:
        if path.is_dir():
            return load_yaml((path / "Chart.yaml").read_bytes())["version"]
        with tarfile.open(path) as archive:
            name = min((name for name in archive.getnames() if name.endswith("/Chart.yaml")), key=len)
            return load_yaml(_read_member(archive, name))["version"]
    except (OSError, tarfile.TarError, ValueError, KeyError) as error:
        raise GpuError(f"{role}_chart names {path}, and the controller has no chart there.") from error


def _checked_archive(url: str, checksum: str) -> bytes:
    """`checksum` may be the address of a file that lists it."""
    archive = _download(url, "nvidia_device_plugin_helm_url")
    if "://" in checksum:
        checksum = _download(checksum, "nvidia_device_plugin_helm_checksum").decode(errors="replace")
    if (found := hashlib.sha256(archive).hexdigest()) not in checksum.lower().split():
        raise GpuError(
            f"The archive of helm at {without_password(url)} has the checksum {found}, which is not the expected one. "
            "Check nvidia_device_plugin_helm_url and nvidia_device_plugin_helm_checksum."
        )
    return archive


def _download(url: str, variable: str) -> bytes:
    try:
        with open_url(url, timeout=DOWNLOAD_SILENCE_SECONDS) as response:
            return bytes(response.read())
    except (OSError, ValueError, HTTPException) as error:
        raise GpuError(
            without_password(f"No helm is on the controller's path, and {url} cannot be fetched: {error}. ")
            + f"Install Helm, or point {variable} at a mirror."
        ) from None


def _unpack(archive: bytes, member: str, path: Path) -> None:
    """Another run may be doing the same, so the program appears whole or not at all."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar, tempfile.TemporaryDirectory(dir=path.parent) as folder:
            unpacked = Path(folder) / "helm"
            unpacked.write_bytes(_read_member(tar, member))
            unpacked.chmod(0o700)
            unpacked.replace(path)
    except (OSError, tarfile.TarError, KeyError) as error:
        raise GpuError(f"{member} cannot be unpacked from helm's archive to {path}: {error}.") from error


def _read_member(archive: tarfile.TarFile, name: str) -> bytes:
    file = archive.extractfile(name)
    if file is None:
        raise KeyError(f"{name} is no file")
    return file.read()
