"""The builds of DCGM 4, of which there is one for each major version of CUDA."""

from __future__ import annotations

from ...module_utils._base.record import NodeRecord

TURING, LAST_CUDA_BEFORE_TURING = 7.5, 12


def dcgm_packages(facts: NodeRecord) -> list[str]:
    """It tests older cards with CUDA 12, whatever the driver could run."""
    newest = int((facts["cuda_version"] or "12").partition(".")[0])
    builds = {
        min(newest, LAST_CUDA_BEFORE_TURING) if float(gpu.get("compute_capability") or TURING) < TURING else newest
        for gpu in facts["gpus"]
    }
    return [f"datacenter-gpu-manager-4-cuda{build}" for build in sorted(builds or {newest})]
