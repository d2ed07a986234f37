"""What gpu_stack asks of one host, as far as that can be known without the cluster."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import Gpu
from ...module_utils._base.values import Document
from ...module_utils._mig.solver import DISABLED
from .._intent.documents import fingerprint
from .._nvidia.dra import OLDEST_DRIVER_BRANCH
from .survey import MigManagerConfig, Surveyed

OWN_LAYOUTS = "gpufleet-"  # the start of their names, in the ConfigMap of the Operator's MIG manager


def require_dra_support(survey: Surveyed) -> None:
    facts, job = survey["facts"], survey["work"]["driver"]["details"].get("packages")
    version = job["version"] if job else facts["driver"]["library_version"] or facts["driver_version"]
    if version and int(version.partition(".")[0]) < OLDEST_DRIVER_BRANCH:
        raise GpuError(
            f"gpu_stack is dra, which needs driver {OLDEST_DRIVER_BRANCH} or later, and the node would have {version}. "
            "Set nvidia_driver_branch to a newer one. On Debian, also set nvidia_driver_source to nvidia."
        )
    live = facts["runtime"]["live"]
    if "toolkit" not in survey["parts"] and not (live and live["cdi"]):
        raise GpuError(
            "gpu_stack is dra, which needs CDI in the node's container runtime. Run site.yml with the tag toolkit."
        )


def mig_manager_config(gpus: Sequence[Gpu]) -> MigManagerConfig:
    """The manager fails on a card that no entry covers, so each is described. A name stands for one content."""
    if not any(gpu["mig_enabled"] for gpu in gpus):
        return {"name": DISABLED, "entries": [{"devices": "all", "mig-enabled": False}]}
    entries: list[Document] = []
    for gpu in gpus:
        entry: dict[str, object] = {"devices": [gpu["index"]], "mig-enabled": gpu["mig_enabled"]}
        if gpu["mig_enabled"]:
            entry["mig-devices"] = dict(
                sorted(Counter(str(device["profile"]) for device in gpu["mig_devices"]).items())
            )
        entries.append(entry)
    return {"name": f"{OWN_LAYOUTS}{fingerprint(entries)}", "entries": entries}
