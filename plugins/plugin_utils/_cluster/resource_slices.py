"""The devices that NVIDIA's driver for Dynamic Resource Allocation (DRA) publishes."""

from __future__ import annotations

from collections import Counter

from .._k8s.client import ApiError, Kube

DRA_DRIVER = "gpu.nvidia.com"
API_VERSIONS = ("v1", "v1beta2", "v1beta1")


def read_dra_devices(kube: Kube) -> Counter[str] | None:
    """How many devices each Node has. None if the cluster has no such API, or the account may not read it."""
    for version in API_VERSIONS:
        path, devices = f"/apis/resource.k8s.io/{version}/resourceslices", Counter[str]()
        try:
            for resource_slice in kube.items(path, fieldSelector=f"spec.driver={DRA_DRIVER}"):
                spec = resource_slice["spec"]
                devices[spec.get("nodeName") or spec["pool"]["name"]] += len(spec.get("devices") or ())
        except ApiError as error:
            if error.status not in (403, 404):
                raise
        else:
            return devices
    return None
