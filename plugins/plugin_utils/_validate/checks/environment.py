"""Settings on a node that keep programs off its GPUs."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._base.record import CudaInstallation, NodeRecord
from ..._nvidia.visible_devices import device_count, hidden_devices
from ..finding import Finding

# The oldest compute capability that each major release of CUDA runs on.
OLDEST_CAPABILITY = {11: 3.5, 12: 5.0, 13: 7.5}


def environment_findings(record: NodeRecord) -> Iterator[Finding]:
    if not (environment := record.get("environment")):
        return
    if (setting := environment.get("visible_devices")) and (
        effect := hidden_devices(setting["value"], device_count(record), record)
    ):
        message = f"{setting['file']} sets CUDA_VISIBLE_DEVICES to {setting['value'][:80]!r}, so in a login {effect}"
        yield Finding("idle.hidden-on-node", message, "Remove that line.", "unset", setting["value"], "warning")
    for installation in environment.get("cuda_installations", ()):
        yield from _installation_findings(installation, record)


def _installation_findings(installation: CudaInstallation, record: NodeRecord) -> Iterator[Finding]:
    path, major = installation["path"], installation["major"]
    subject = f"{installation['variable']} in {installation['file']} points at {path}"
    if not installation["exists"]:
        advice = "Point it at a CUDA that is installed, or remove it."
        yield Finding("idle.cuda-missing", f"{subject}, which does not exist", advice, "a folder", path, "warning")
    if not major:
        return
    oldest = max((least for release, least in OLDEST_CAPABILITY.items() if release <= major), default=0)
    too_old = [gpu for gpu in record["gpus"] if float(gpu.get("compute_capability") or oldest) < oldest]
    # Within a major release, an older driver runs a newer CUDA. Across them, it takes the compat libraries.
    ceiling = int((record.get("cuda_version") or str(major)).split(".")[0])
    if too_old:
        capability = too_old[0]["compute_capability"]
        message = f"{subject}, and CUDA {major} does not run on the {too_old[0]['name']}"
        advice = f"Use a CUDA that still supports compute capability {capability}."
        yield Finding("idle.cuda-too-new-for-card", message, advice, str(oldest), capability, "warning")
    elif major > ceiling and not installation["uses_compat"]:
        message = f"{subject}, which is CUDA {major}, and the driver runs up to CUDA {ceiling}"
        advice = f"Use CUDA {ceiling}, or a newer driver."
        yield Finding("idle.cuda-too-new-for-driver", message, advice, ceiling, major, "warning")
