"""What the lab's web server offers: package repositories, a chart repository and helm."""

import hashlib
import shutil
import tarfile
from collections.abc import Sequence
from pathlib import Path

from lab import layout
from lab.build.cache import cached
from lab.process import run, write

OWN_CHARTS = [layout.STANDINS / name for name in ("chart", "exporter-chart", "dra-chart")]


def publish(folders: dict[Path, str], real_charts: Sequence[Path], root: Path) -> None:
    for folder, place in folders.items():
        (root / place).mkdir(parents=True, exist_ok=True)
        run("cp", "--recursive", "--symbolic-link", "--force", f"{folder}/.", root / place)
    (root / "helm").symlink_to(cached("helm", "packing helm", [layout.HELM_VERSION], _pack_helm))
    shutil.copy(layout.STANDINS / "network.yml", root)
    charts, helm = root / "charts", layout.CONDA / "bin/helm"
    charts.mkdir()
    run(helm, "package", *OWN_CHARTS, "--destination", charts)
    # One of the same name and version replaces the lab's.
    for chart in real_charts:
        if chart.is_file():
            shutil.copy(chart, charts)
        else:
            run(helm, "package", chart, "--destination", charts)
    run(helm, "repo", "index", charts)


def _pack_helm(folder: Path) -> None:
    """In the shape of Helm's own release archives."""
    archive = folder / "helm.tar.gz"
    with tarfile.open(archive, "w:gz", compresslevel=1) as tar:
        tar.add(layout.CONDA / "bin/helm", "linux-amd64/helm")
    write(folder / "helm.tar.gz.sha256", f"{hashlib.sha256(archive.read_bytes()).hexdigest()}  {archive.name}\n")
