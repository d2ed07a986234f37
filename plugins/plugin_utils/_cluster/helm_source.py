"""Where the chart and the helm program come from."""

from __future__ import annotations

import hashlib
import json
import platform
import shutil
import subprocess
import tarfile
from importlib import resources
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ...module_utils._base.errors import GpuError
from .._intent.documents import fingerprint, load_yaml
from .._intent.setting_types import ClusterSettings

HELM_VERSION = "v3.19.0"
HELM_SHA256 = {
    "linux-amd64": "a7f81ce08007091b86d8bd696eb4d86b8d0f2e1b9f6c714be62f82f96a594496",
    "linux-arm64": "440cf7add0aee27ebc93fada965523c1dc2e0ab340d4348da2215737fc0d76ad",
    "darwin-amd64": "09a108c0abda42e45af172be65c49125354bf7cd178dbe10435e94540e49c7b9",
    "darwin-arm64": "31513e1193da4eb4ae042eb5f98ef9aca7890cfa136f4707c8d4f70e2115bef6",
}
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
FIRST_CORE_FOR_HELM_4, FIRST_CORE_TO_FORCE_CONFLICTS = (6, 4), (6, 5)


ChartRole = Literal["nvidia_device_plugin", "dcgm_exporter"]


class ChartSettings(NamedTuple):
    chart: str
    version: str
    repository: str


def chart_settings(settings: ClusterSettings, role: ChartRole) -> ChartSettings:
    if role == "dcgm_exporter":
        return ChartSettings(
            settings["dcgm_exporter_chart"],
            settings["dcgm_exporter_version"],
            settings["dcgm_exporter_chart_repository"],
        )
    return ChartSettings(
        settings["nvidia_device_plugin_chart"],
        settings["nvidia_device_plugin_version"],
        settings["nvidia_device_plugin_chart_repository"],
    )


def chart_source(settings: ClusterSettings, role: ChartRole) -> tuple[dict[str, str], str]:
    """The helm module's arguments that find the role's chart, and an id that changes when the chart does."""
    chart, version, repository = chart_settings(settings, role)
    version = version.lower().removeprefix("v")
    if "://" in chart:
        return {"chart_ref": chart, "chart_version": version}, f"{version}-{fingerprint(chart)}"
    if "/" not in chart and not chart.endswith(".tgz"):
        arguments = {"chart_ref": chart, "chart_repo_url": repository, "chart_version": version}
        return arguments, f"{version}-{fingerprint([chart, repository.rpartition('@')[2]])}"
    path = Path(chart).expanduser().resolve()
    if (found := str(_local_version(path, role)).removeprefix("v")) != version:
        raise GpuError(f"{role}_chart is version {found}. Set {role}_version to that.")
    files = [file for file in (path, *sorted(path.rglob("*"))) if file.is_file()]
    return {
        "chart_ref": str(path)
    }, f"{version}-{hashlib.sha256(b''.join(map(Path.read_bytes, files))).hexdigest()[:10]}"


def helm_program(settings: ClusterSettings) -> dict[str, Any]:
    """`download` is set where the program must first be fetched."""
    if found := shutil.which("helm"):
        return {"path": found, "download": None, "force_conflicts": _needs_force_conflicts(found)}
    system = f"{platform.system().lower()}-{ARCHITECTURES.get(platform.machine(), platform.machine())}"
    url = settings["nvidia_device_plugin_helm_url"] or f"https://get.helm.sh/helm-{HELM_VERSION}-{system}.tar.gz"
    checksum = settings["nvidia_device_plugin_helm_checksum"] or HELM_SHA256.get(system)
    if not checksum:
        raise GpuError(f"No helm is on the path, and none is pinned for {system}. Install Helm 3.")
    folder = Path.home() / ".cache/gpufleet" / f"helm-{fingerprint([url, checksum])}"
    download = {"url": url, "checksum": f"sha256:{checksum.removeprefix('sha256:')}", "folder": str(folder)}
    path = folder / system / "helm"
    return {"path": str(path), "download": None if path.exists() else download, "force_conflicts": False}


def _local_version(path: Path, role: ChartRole) -> object:
    try:
        if path.is_dir():
            return load_yaml((path / "Chart.yaml").read_bytes())["version"]
        with tarfile.open(path) as archive:
            name = min((name for name in archive.getnames() if name.endswith("/Chart.yaml")), key=len)
            return load_yaml(archive.extractfile(name).read())["version"]  # type: ignore[union-attr]
    except (OSError, tarfile.TarError, ValueError, KeyError) as error:
        raise GpuError(f"{role}_chart names {path}, and the controller has no chart there.") from error


def _needs_force_conflicts(helm: str) -> bool:
    """Helm 4 applies on the server, and fails on a field that was once edited by hand."""
    version = subprocess.run(
        [helm, "version", "--template", "{{.Version}}"], capture_output=True, text=True, check=False
    ).stdout
    if not version.startswith("v4"):
        return False
    manifest = resources.files("ansible_collections.kubernetes.core").joinpath("MANIFEST.json").read_text()
    core = json.loads(manifest)["collection_info"]["version"]
    numbers = tuple(map(int, core.split(".")[:2]))
    if numbers < FIRST_CORE_FOR_HELM_4:
        raise GpuError(
            f"{helm} is Helm {version}, which needs kubernetes.core 6.4 or later, and {core} is installed. "
            "Put Helm 3 first on the path, or upgrade kubernetes.core."
        )
    return numbers >= FIRST_CORE_TO_FORCE_CONFLICTS
