"""GPUs that sit idle, as far as it takes the node's pods and its plugin config to tell. All are warnings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ....module_utils._base.record import Gpu, NodeRecord
from ..._k8s.objects import KubeObject, annotations_of, full_name, gpu_counts
from ..._k8s.trimmed_pods import STATIC_POD_HASH
from ..._nvidia.devices import compute_gpus
from ..._nvidia.plugin_config import GPU, PluginConfig
from ..._nvidia.visible_devices import device_count, hidden_devices
from ..finding import Finding


def idle_findings(record: NodeRecord, pods: Sequence[KubeObject], config: PluginConfig | None) -> Iterator[Finding]:
    """`pods` are the node's active ones, and `config` is None where it is not known."""
    for pod in pods:
        yield from _hidden_in_pod(pod, record, config)
    yield from _processes(compute_gpus(record), pods)
    yield from _compute_modes(compute_gpus(record), config)


def _named(gpus: Sequence[Gpu]) -> str:
    return f"GPU {', '.join(str(gpu['index']) for gpu in gpus)}"


def _hidden_in_pod(pod: KubeObject, record: NodeRecord, config: PluginConfig | None) -> Iterator[Finding]:
    for container in (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]):
        granted = gpu_counts(container.get("resources", {}).get("limits"))
        setting = {entry["name"]: entry for entry in container.get("env") or ()}.get("CUDA_VISIBLE_DEVICES")
        if not granted or not setting or "valueFrom" in setting or "$(" in (value := setting.get("value", "")):
            continue
        # A privileged container sees every device of the node, and two shares may be one device.
        is_privileged = (container.get("securityContext") or {}).get("privileged")
        count = device_count(record) if is_privileged else sum(granted.values())
        is_exact = not is_privileged and granted.keys() == {GPU} and config and not config.sharing.replicas(GPU)
        if effect := hidden_devices(value, count, record, wants_all=bool(is_exact)):
            subject = f"the container {container['name']} of the pod {full_name(pod)}"
            message = f"{subject} sets CUDA_VISIBLE_DEVICES to {value[:80]!r}, so {effect}"
            advice = "Remove it from the pod's spec: a container sees only its own GPUs, numbered from 0."
            yield Finding("idle.hidden-in-pod", message, advice, "unset", value[:80], "warning")


def _processes(gpus: list[Gpu], pods: Sequence[KubeObject]) -> Iterator[Finding]:
    names = {annotations_of(pod).get(STATIC_POD_HASH) or pod["metadata"].get("uid"): full_name(pod) for pod in pods}
    holdings = defaultdict(list)
    for gpu in gpus:
        for process in gpu.get("processes", ()):
            if "pod_uid" in process:  # nvidia-smi's report alone does not say where a process runs
                holdings[process["pid"], process["name"], process["pod_uid"]].append((gpu, process["memory_mib"] or 0))
    for (pid, name, uid), held in holdings.items():
        idle = [(gpu, memory) for gpu, memory in held if gpu.get("idle_samples")]
        if not uid:
            message = f"{name} (pid {pid}) runs outside Kubernetes and {_holds(held)}, which the scheduler cannot see"
            advice = "Stop it or run it in a pod, or a job will get a GPU that is already taken."
            yield Finding("idle.outside-kubernetes", message, advice, "no process", name, "warning")
        elif idle:
            pod = names.get(uid, f"with UID {uid}")
            message = f"{name} (pid {pid}) in the pod {pod} {_holds(idle)} at 0% use"
            message += f" in {idle[0][0]['idle_samples']} samples"
            advice = "Unless it is waiting for work, check that it computes on the GPU, or stop it."
            yield Finding("idle.memory-held", message, advice, "some use", "0%", "warning")


def _holds(held: list[tuple[Gpu, int]]) -> str:
    total = sum(memory for _gpu, memory in held)
    return f"holds {f'{total} MiB' if total else 'memory'} on {_named([gpu for gpu, _memory in held])}"


def _compute_modes(gpus: list[Gpu], config: PluginConfig | None) -> Iterator[Finding]:
    whole = [gpu for gpu in gpus if not gpu.get("mig_enabled")]
    advice = "Run `nvidia-smi -c DEFAULT` on the node."
    if closed := [gpu for gpu in whole if gpu.get("compute_mode") == "Prohibited"]:
        message = f"the compute mode of {_named(closed)} lets no process in"
        yield Finding("idle.compute-prohibited", message, advice, "Default", "Prohibited", "warning")
    exclusive = [gpu for gpu in whole if (gpu.get("compute_mode") or "").startswith("Exclusive")]
    if exclusive and config and config.sharing.method == "time-slicing" and config.sharing.replicas(GPU):
        message = f"the compute mode of {_named(exclusive)} lets one process in, so the other time-slices fail"
        yield Finding("idle.exclusive-mode", message, advice, "Default", exclusive[0]["compute_mode"], "warning")
