"""What one pod template asks of a node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from .._k8s.objects import GPU_RESOURCE, KubeObject, container_requests, name_of, only_gpus, pod_requests, quantity
from .._k8s.scheduling import REQUIRED, Constraints
from .constraints import POD_KEYS, parse_constraints
from .fields import Field
from .kai_shares import DEFAULT_SCHEDULER, SHARING_SCHEDULERS, Share, read_share
from .misplaced import IN_A_CONTAINER

CONTAINER_KEYS = """
    args command env envFrom image imagePullPolicy lifecycle livenessProbe name ports readinessProbe resizePolicy
    restartPolicy restartPolicyRules securityContext startupProbe stdin stdinOnce terminationMessagePath
    terminationMessagePolicy tty volumeDevices volumeMounts workingDir
"""


@dataclass(frozen=True)
class Pod:
    spec: KubeObject  # its containers and amounts have been checked
    constraints: Constraints
    labels: KubeObject
    annotations: KubeObject
    scheduler: str
    share: Share | None
    runtime_class: str
    is_partial: bool  # its controller fills in CPU and memory
    refusals: tuple[str, ...]  # why the API server would not create it
    not_checked: tuple[str, ...]
    claimed: Mapping[str, int] = field(default_factory=dict)  # its claims, once they are counted as resources
    nodes: frozenset[str] | None = None  # those to which its allocated claims keep it

    @cached_property
    def requests(self) -> Counter[str]:
        return pod_requests(self.spec) + Counter(self.claimed) + Counter(pods=1)

    @property
    def containers(self) -> list[KubeObject]:
        return all_containers(self.spec)

    def obstacle(self, node: KubeObject) -> str | None:
        """What keeps it off the Node, however much room there is."""
        if self.nodes is not None and name_of(node) not in self.nodes:
            return "its claim is allocated on another node"
        return self.constraints.obstacle(node) or (self.share.obstacle(node) if self.share else None)

    @property
    def asks_for_gpus(self) -> bool:
        return bool(self.share or self.spec.get("resourceClaims")) or names_gpus(self.spec)

    def largest_request(self, resource: str) -> int:
        """Of one container."""
        return max(container_requests(container)[resource] for container in self.containers)

    @property
    def has_gpus_only_at_its_start(self) -> bool:
        sidecars = [container for container in self.containers if container.get("restartPolicy") == "Always"]
        lasting = pod_requests({"containers": [*self.spec["containers"], *sidecars]})
        return bool(only_gpus(self.requests)) and not only_gpus(lasting)


def names_gpus(spec: KubeObject) -> bool:
    """Under any plugin's name for them, such as volcano.sh/vgpu-number."""
    return any(GPU_RESOURCE.fullmatch(name) or "gpu" in name.partition("/")[2] for name in pod_requests(spec))


def all_containers(spec: KubeObject) -> list[KubeObject]:
    return [*(spec.get("initContainers") or ()), *(spec.get("containers") or ())]


def parse_template(template: Field, is_partial: bool = False) -> Pod:
    template.at("metadata", "namespace")  # charts often set it, and it does no harm
    return parse_pod(template.at("spec"), template.at("metadata"), is_partial)


def parse_pod(
    spec: Field, metadata: Field | None = None, is_partial: bool = False, inline: Sequence[Field] = ()
) -> Pod:
    """`inline` has containers that lie outside the list of containers, as KServe's model does."""
    listed = spec.at("containers") if inline else spec.at("containers").required()
    starting, running = spec.at("initContainers").elements(), [*inline, *listed.elements()]
    for container in (*starting, *listed.elements()):
        container.has_no_keys_but(CONTAINER_KEYS)
    if not is_partial:
        spec.has_no_keys_but(POD_KEYS)
    check_quantities(spec.at("overhead"))
    spec.pass_over("resourceClaims")
    _check_pod_resources(spec.at("resources"))
    refusals = [refusal for container in (*starting, *running) for refusal in _check_container(container)]
    whole = {**spec.mapping(), "containers": [container.value for container in running]}
    metadata, scheduler = metadata or Field(None, "metadata"), spec.at("schedulerName").text() or DEFAULT_SCHEDULER
    # Beside a GPU limit, and away from KAI, these annotations are somebody's own notes.
    is_read = scheduler in SHARING_SCHEDULERS or not (names_gpus(whole) or whole.get("resourceClaims"))
    share = read_share(metadata.at("annotations")) if is_read else None
    if share and names_gpus(whole):
        refusals.append(f"a pod that asks KAI for both a whole GPU and {share.annotation}")
    return Pod(
        spec=whole,
        constraints=parse_constraints(spec),
        labels=metadata.at("labels").mapping(),
        annotations=metadata.at("annotations").mapping(),
        scheduler=scheduler,
        share=share,
        runtime_class=spec.at("runtimeClassName").text(),
        is_partial=is_partial,
        refusals=tuple(refusals),
        not_checked=tuple(_not_checked(spec, [*starting, *running])),
    )


def check_quantities(amounts: Field) -> dict[str, int]:
    """Return the GPUs among them."""
    gpus = {}
    for name, entry in amounts.entries().items():
        value = quantity(entry.text())
        if value is None or not isinstance(entry.value, (str, int, float)):
            raise entry.error(f"is {entry.value!r:.60}. Set it to a quantity such as 1, 500m or 16Gi")
        if GPU_RESOURCE.fullmatch(name):
            if value.denominator != 1:
                raise entry.error(f"is {entry.text()}. Ask for a whole number; gpu_replicas splits a card into shares")
            gpus[name] = int(value)
    return gpus


def _check_container(container: Field) -> list[str]:
    """Raise on what cannot be counted, and return what the API server would refuse."""
    if not container.mapping():
        raise container.error("is empty")
    for name in sorted(container.mapping().keys() & {"limits", "requests"}):
        raise container.at(name).error("belongs under resources. Indent it further")
    resources = container.at("resources")
    limits, requests = _check_resources(resources)
    return [
        f"{resources.path}: {name} needs a limit equal to its request"
        for name, count in requests.items()
        if limits.get(name) != count
    ]


def _check_pod_resources(resources: Field) -> None:
    if any(_check_resources(resources)):
        raise resources.error(f"is for the whole pod, and takes only CPU and memory. {IN_A_CONTAINER}")


def _check_resources(resources: Field) -> tuple[dict[str, int], dict[str, int]]:
    """Return the GPUs among the limits, and among the requests."""
    for name, entry in resources.entries().items():
        if name not in ("limits", "requests", "claims"):
            raise entry.error("is not a field of resources. Amounts go under limits or requests")
    return check_quantities(resources.at("limits")), check_quantities(resources.at("requests"))


def _not_checked(spec: Field, containers: list[Field]) -> list[str]:
    """What else the scheduler weighs."""
    spreads, volumes = spec.at("topologySpreadConstraints").elements(), spec.at("volumes").elements()
    ports = [port for container in containers for port in container.at("ports").elements()]
    scheduler, priority = spec.at("schedulerName").text(), spec.at("priorityClassName").text()
    spec.at("affinity").pass_over("podAffinity", "podAntiAffinity")
    uses = {
        "pod affinity": spec.at("affinity", "podAffinity", REQUIRED).value,
        "pod anti-affinity": spec.at("affinity", "podAntiAffinity", REQUIRED).value,
        "topology spread": any(spread.at("whenUnsatisfiable").text() != "ScheduleAnyway" for spread in spreads),
        "host ports": any(port.at("hostPort").value or spec.at("hostNetwork").is_true() for port in ports),
        "volume claims": any(volume.mapping().keys() & {"persistentVolumeClaim", "ephemeral"} for volume in volumes),
        "scheduling gates": spec.at("schedulingGates").value,
        f"the scheduler {scheduler}": scheduler not in ("", DEFAULT_SCHEDULER),
        f"the priority class {priority}": priority,
    }
    return [name for name, is_used in uses.items() if is_used]
