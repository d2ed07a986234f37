"""Nodes, pods and manifests for the tests of job fit."""

GPU = "nvidia.com/gpu"


def node(name="gpu01", gpus=4, labels=None, offers=None, **spec):
    allocatable = {"cpu": "32", "memory": "128Gi", "pods": "110", GPU: str(gpus), **(offers or {})}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels or {}},
        "spec": spec,
        "status": {"allocatable": allocatable, "capacity": allocatable},
    }


def sliced_node(name="sliced", cards=4, replicas=4, method="time-slicing"):
    labels = {"count": cards, "replicas": replicas, "memory": 16384, "sharing-strategy": method}
    return node(name, cards * replicas, {f"{GPU}.{key}": str(value) for key, value in labels.items()})


def container(limits, name="main", **fields):
    return {"name": name, "image": "job", "resources": {"limits": limits}, **fields}


def spec(gpus=1, limits=None, **fields):
    return {"containers": [container({GPU: gpus} if limits is None else limits)], **fields}


def pod(pod_spec, name="job", **metadata):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, **metadata}, "spec": pod_spec}


def workload(kind, pod_spec, name="job", **fields):
    return {"kind": kind, "metadata": {"name": name}, "spec": {"template": {"spec": pod_spec}, **fields}}


def training_job(kind="PyTorchJob", **roles):
    """Each role is its replicas and its pod's spec."""
    key = {"PyTorchJob": "pytorchReplicaSpecs", "TFJob": "tfReplicaSpecs", "MPIJob": "mpiReplicaSpecs"}[kind]
    specs = {role: {"replicas": replicas, "template": {"spec": each}} for role, (replicas, each) in roles.items()}
    return {"kind": kind, "metadata": {"name": "job"}, "spec": {key: specs}}


def affinity(*terms):
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": list(terms)}}}


def custom(api_version, kind, name="job", **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": fields}


def template(gpus=1, **fields):
    return {"spec": spec(gpus, **fields)}


def deployment(pod_spec, name="job", **fields):
    """Whole enough for an API server."""
    labels = {"app": name}
    pods = {"metadata": {"labels": labels}, "spec": pod_spec}
    return custom("apps/v1", "Deployment", name, selector={"matchLabels": dict(labels)}, template=pods, **fields)


def replica_of(name, template_hash, pod_spec):
    """A pod of the Deployment with that name."""
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{name}-{template_hash}", "controller": True}
    labels = {"pod-template-hash": template_hash}
    return pod(pod_spec, f"{name}-{template_hash}-x", namespace="default", labels=labels, ownerReferences=[owner])
