"""An image with Debian's real PyTorch, which computes on the CPU, as the files that a registry serves."""

import hashlib
import json
from pathlib import Path

from lab import layout
from lab.build import DEFAULT_SUITE, debian
from lab.build.cache import cached
from lab.process import run

FAULTS = layout.STANDINS / "pytorch/sitecustomize.py"
MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
LEFT_OUT = ("/usr/share/*", "/usr/include/*", "/usr/lib/libtorch-test/*")


def build() -> Path:
    """`manifest`, and each blob under its digest."""
    return cached("pytorch", "building the PyTorch image (over a minute)", [Path(__file__), FAULTS], _build)


def _build(folder: Path) -> None:
    run(
        *("unshare", "--mount", "mmdebstrap", "--variant=essential", "--include=python3-torch"),
        "--dpkgopt=force-unsafe-io",
        f"--customize-hook=upload {FAULTS} /etc/python3.11/sitecustomize.py",
        f"--customize-hook=chroot \"$1\" sh -c 'rm -rf {' '.join(LEFT_OUT)}'",
        *(DEFAULT_SUITE, folder / "layer.tar", debian.ARCHIVE),
    )
    layer = _as_blob(folder / "layer.tar", "layer.v1.tar")
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Env": ["PATH=/usr/sbin:/usr/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]},
    }
    (folder / "config").write_text(json.dumps(config))
    parts = {"config": _as_blob(folder / "config", "config.v1+json"), "layers": [layer]}
    text = json.dumps({"schemaVersion": 2, "mediaType": MANIFEST_TYPE, **parts})
    (folder / "manifest").write_text(text)


def digest_of(file: Path) -> str:
    with file.open("rb") as content:
        return f"sha256:{hashlib.file_digest(content, 'sha256').hexdigest()}"


def _as_blob(file: Path, kind: str) -> dict[str, object]:
    blob = file.rename(file.with_name(digest_of(file)))
    return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": blob.name, "size": blob.stat().st_size}
