"""KubeRay's kinds. Each holds the spec of a Ray cluster."""

from __future__ import annotations

from ..fields import Field
from ..pod import parse_pod
from ..workload import Group, Kind, Shape, Surge, suspension_notes, template_group

DEFAULT_SUBMITTER = {
    "name": "ray-job-submitter",
    "resources": {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}},
}
IN_PLACE = "Set upgradeStrategy.type to None, and replace the RayService to change its cluster"


def _cluster(spec: Field) -> Shape:
    head = spec.required().at("headGroupSpec").required()
    shape = Shape([template_group("head", 1, head.at("template"))], suspension_notes(spec.at("suspend")))
    head.at("replicas")  # the first API had it, and it was always 1
    is_autoscaled = spec.at("enableInTreeAutoscaling").is_true()
    worker_groups = spec.at("workerGroupSpecs").elements()
    for workers in worker_groups:
        least, most = workers.at("minReplicas").replicas(0), workers.at("maxReplicas").ceiling()
        replicas = min(max(workers.at("replicas").replicas(0), least), most)
        name = workers.at("groupName").text()
        if workers.at("suspend").is_true():
            replicas = 0
        elif is_autoscaled and replicas < most:
            # A group that starts empty is there to be used. It does not fit unless one of its workers does.
            replicas = max(replicas, 1)
            shape.notes.append(f"may scale its group {name} past the {replicas} counted, up to its maxReplicas")
        noun = f"{name} worker" if len(worker_groups) > 1 else "worker"
        pods = replicas * workers.at("numOfHosts").replicas(1)
        shape.groups.append(template_group(noun, pods, workers.at("template")))
    for section in (head, *worker_groups):
        # These are Ray's own counts, and ask nothing of Kubernetes.
        for amount in section.at("resources").mapping():
            if isinstance(section.at("resources").child(amount).value, dict):
                raise section.at("resources").error("holds only Ray's own counts. Move it into a container")
    if is_autoscaled:
        shape.not_checked.append("the CPU and memory of Ray's autoscaler")
    return shape


def _job(spec: Field) -> Shape:
    if spec.at("clusterSelector").value:
        raise spec.at("clusterSelector").error("sends the job to a RayCluster that exists. Ask about that RayCluster")
    shape = _cluster(spec.at("rayClusterSpec"))
    shape.notes += suspension_notes(spec.at("suspend"))
    template = spec.at("submitterPodTemplate")
    if spec.at("submissionMode").text() not in ("", "K8sJobMode"):
        spec.pass_over("submitterPodTemplate")
    elif template.value:
        shape.groups.append(template_group("submitter", 1, template))
    else:
        shape.groups.append(Group("submitter", 1, parse_pod(Field({"containers": [DEFAULT_SUBMITTER]}, template.path))))
    return shape


def _service(item: Field) -> Shape:
    """An upgrade starts a whole second cluster, and then stops the first."""
    spec = item.at("spec")
    shape = _cluster(spec.at("rayClusterConfig"))
    strategy = spec.at("upgradeStrategy", "type").text()
    if strategy in ("", "NewCluster"):
        shape.groups = [group._replace(surge=Surge(group.replicas, group.replicas, IN_PLACE)) for group in shape.groups]
    elif strategy != "None":
        shape.not_checked.append(f"the room that the upgrade strategy {strategy} needs")
    return shape


KINDS = (
    Kind("ray.io", "RayCluster", lambda item: _cluster(item.at("spec"))),
    Kind("ray.io", "RayJob", lambda item: _job(item.at("spec")), controller="RayCluster"),
    Kind("ray.io", "RayCronJob", lambda item: _job(item.at("spec", "jobTemplate"))),
    Kind("ray.io", "RayService", _service, controller="RayCluster"),
)
