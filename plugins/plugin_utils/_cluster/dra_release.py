"""The Helm release of NVIDIA's driver for Dynamic Resource Allocation (DRA), and what it needs of a cluster."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import Document, merged
from ...module_utils._runtime.runtimes import KUBELET_ROOT
from .._intent.setting_types import ClusterSettings
from .._k8s.client import ApiError, Kube
from .._k8s.dra_api import API
from .._k8s.objects import annotations_of
from .._k8s.versions import server_version
from .._nvidia.dra import DRA_DRIVER, OLDEST_KUBERNETES
from .._nvidia.stacks import Stack
from .node_marks import RELEASE_LABEL
from .releases import FORMAT, MARKER, TOLERATIONS, image_values

RELEASE = "dra-driver-nvidia-gpu"  # its DeviceClasses have fixed names, so a cluster has room for one
# An install for ComputeDomains alone has only the second.
ONLY_ONE = {
    f"DeviceClass {DRA_DRIVER}": f"{API}/v1/deviceclasses/{DRA_DRIVER}",
    f"ValidatingAdmissionPolicy resourceslices-policy-{RELEASE}": (
        f"/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/resourceslices-policy-{RELEASE}"
    ),
}
REFUSED_VALUES = {
    ("featureGates", "DynamicMIG"): "with which the driver destroys the instances of gpu_mig as it starts",
    ("consumableShares",): "whose shares the collection cannot predict",
    ("namespaceOverride",): "which the collection must decide",
}


def dra_values(settings: ClusterSettings, chart_id: str, kubelet_roots: Collection[str]) -> Document:
    own_values = settings["nvidia_dra_driver_values"]
    for path, why in REFUSED_VALUES.items():
        if _value_at(own_values, path):
            raise GpuError(f"nvidia_dra_driver_values sets {'.'.join(path)}, {why}. Remove it.")
    if len(kubelet_roots) > 1:
        raise GpuError(
            f"The DRA driver uses one kubelet folder, and its nodes have {' and '.join(sorted(kubelet_roots))}."
        )
    root = min(kubelet_roots, default=KUBELET_ROOT)
    suggested: dict[str, object] = {
        "resources": {"computeDomains": {"enabled": False}},
        "kubeletPlugin": {
            "tolerations": TOLERATIONS,
            "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "25%"}},
            "kubeletRegistrarDirectoryPath": f"{root}/plugins_registry",
            "kubeletPluginsDirectoryPath": f"{root}/plugins",
        },
    }
    if image := image_values(settings, "nvidia_dra_driver_image"):
        suggested["image"] = image
    required = {
        MARKER: {"format": FORMAT, "chart": chart_id},
        "gpuResourcesEnabledOverride": True,  # the chart's guard against a plugin beside it, which the labels rule out
        "resources": {"gpus": {"enabled": True}},
        "resourceApiVersion": "resource.k8s.io/v1",
        "kubeletPlugin": {"nodeSelector": {RELEASE_LABEL: Stack.DRA.release}},
    }
    return merged(merged(suggested, own_values), required)


def cluster_refusals(kube: Kube, namespace: str) -> Iterator[str]:
    if (version := server_version(kube)) < OLDEST_KUBERNETES:
        yield too_old("the API server", version)
    elif not kube.get(f"{API}/v1"):
        yield "gpu_stack is dra, and the API server has turned resource.k8s.io/v1 off. Turn it on."
    else:
        owner = {"meta.helm.sh/release-name": RELEASE, "meta.helm.sh/release-namespace": namespace}
        others = (title for title, path in ONLY_ONE.items() if _is_anothers(kube, path, owner))
        if title := next(others, None):
            yield (
                f"gpu_stack is dra, and the {title} belongs to another install of NVIDIA's DRA driver. "
                "A cluster can have only one. Remove that install, or use only validate.yml."
            )


def _is_anothers(kube: Kube, path: str, owner: dict[str, str]) -> bool:
    try:
        found = kube.get(path)
    except ApiError as error:
        if error.status != 403:
            raise
        return False  # an account that may not read it may not install the chart either
    return found is not None and not owner.items() <= annotations_of(found).items()


def too_old(program: str, version: tuple[int, ...]) -> str:
    needed, found = (".".join(map(str, numbers)) for numbers in (OLDEST_KUBERNETES, version))
    return f"gpu_stack is dra, which needs Kubernetes {needed}, and {program} is {found}. Upgrade it first."


def _value_at(values: Document, path: tuple[str, ...]) -> object:
    value: object = values
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
