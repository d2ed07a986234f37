"""Objects of Dynamic Resource Allocation, with the devices that the lab's stand-in driver would publish."""

from lab.standins.image import slices

API_VERSION = "resource.k8s.io/v1"
MODELS = {
    "T4": ("Tesla T4", 15360, "7.5"),
    "L40S": ("NVIDIA L40S", 46068, "8.9"),
    "A100": ("NVIDIA A100", 40960, "8.0"),
}


def _object(kind, name, spec):
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def _selectors(*expressions):
    return [{"cel": {"expression": expression}} for expression in expressions]


CLASSES = [
    _object(
        "DeviceClass",
        f"{kind}.nvidia.com",
        {
            "selectors": _selectors(
                f"device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == '{kind}'"
            )
        },
    )
    for kind in ("gpu", "mig")
]


def devices(*cards):
    """Each card is a model, or the profiles of an A100's instances."""
    gpus = []
    for index, card in enumerate(cards):
        profiles = [] if isinstance(card, str) else card
        name, memory, capability = MODELS["A100" if profiles else card]
        instances = [{"profile": profile, "memory_mib": 4864} for profile in profiles]
        gpus.append(
            {"name": name, "uuid": f"GPU-{index}-0", "memory_mib": memory, "compute_capability": capability}
            | {"mig_enabled": bool(profiles), "mig_devices": instances}
        )
    return slices.devices({"gpus": gpus, "driver_version": "580.95.05"})


def resource_slice(node, listed, generation=1, count=1):
    pool = {"name": node, "generation": generation, "resourceSliceCount": count}
    spec = {"driver": slices.DRIVER, "nodeName": node, "pool": pool, "devices": listed}
    return _object("ResourceSlice", f"{node}-{generation}", spec)


def request(device_class="gpu.nvidia.com", count=1, *selectors, name="gpu", **more):
    return {
        "name": name,
        "exactly": {"deviceClassName": device_class, "count": count, "selectors": _selectors(*selectors), **more},
    }


def claim(name, *requests):
    return _object("ResourceClaim", name, {"devices": {"requests": list(requests)}})


def template(name, *requests):
    return _object("ResourceClaimTemplate", name, {"spec": {"devices": {"requests": list(requests)}}})


def allocated(name, node, *device_names, pod=None):
    item = claim(name, request())
    item["metadata"]["namespace"] = "default"
    results = [{"driver": slices.DRIVER, "pool": node, "device": device} for device in device_names]
    users = [{"resource": "pods", "name": pod or name}]
    return {**item, "status": {"allocation": {"devices": {"results": results}}, "reservedFor": users}}


def claiming_pod(name, claim=None, template=None, **spec):
    source = {"resourceClaimName": claim} if claim else {"resourceClaimTemplateName": template}
    container = {"name": "job", "image": "registry.lab/standin:1", "resources": {"claims": [{"name": "gpu"}]}}
    spec = {"containers": [container], "resourceClaims": [{"name": "gpu", **source}], **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
