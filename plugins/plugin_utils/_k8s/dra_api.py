"""Asking the API server about Dynamic Resource Allocation (DRA)."""

from __future__ import annotations

from .._nvidia.dra import DRA_DRIVER
from .client import ApiError, Kube
from .objects import KubeObject
from .resource_slices import Pool, pools_of

API = "/apis/resource.k8s.io"
API_VERSIONS = ("v1", "v1beta2", "v1beta1")


def read_objects(kube: Kube, kind: str, **query: object) -> list[KubeObject] | None:
    """Empty if the cluster has no such API, and None if the account may not read it."""
    for version in API_VERSIONS:
        try:
            return list(kube.items(f"{API}/{version}/{kind}", **query))
        except ApiError as error:
            if error.status == 403:
                return None
            if error.status != 404:
                raise
    return []


def read_gpu_pools(kube: Kube, only_node: str | None = None) -> dict[str, Pool] | None:
    """NVIDIA's, by Node. None if the account may not read them."""
    slices = read_objects(kube, "resourceslices", fieldSelector=_selector(only_node))
    if slices is None:
        return None
    return {pool.node: pool for pool in pools_of(slices) if pool.node and pool.driver == DRA_DRIVER}


def delete_gpu_slices(kube: Kube, node: str) -> None:
    kube.call("DELETE", f"{API}/v1/resourceslices", fieldSelector=_selector(node))


def _selector(node: str | None) -> str:
    return f"spec.driver={DRA_DRIVER}" + (f",spec.nodeName={node}" if node else "")
