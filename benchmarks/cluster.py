"""The made-up fleet in a light cluster, as site.yml leaves it: the chart, and each host's Node and pods."""

import hashlib
import threading
from collections.abc import Iterator
from typing import Any

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.changes import make_changes
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.fleet import Fleet
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.installation import Installation
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.node_marks import (
    HARDWARE_ANNOTATION,
    access_annotation,
    cards_annotation,
    runs_plugin,
    wanted_marks,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.survey import Surveyed
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._intent.intent import plugin_version
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s.client import Kube
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s.daemon_placement import unmet_labels
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s.objects import KubeObject, name_of
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._nvidia.labels import expected_labels
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._nvidia.plugin_config import parse_config

from benchmarks.hosts import KINDS, serial, settings_of, survey_of
from lab import layout
from lab.light import NODES, LightCluster

LABELS, IMAGES = 100, 25
SINCE = "2026-01-01T00:00:00Z"
SETTINGS = settings_of(is_changed=False)
NAMESPACE, RELEASE = SETTINGS["nvidia_device_plugin_namespace"], SETTINGS["nvidia_device_plugin_release"]


class GrowingFleet:
    """The first host of each kind goes through the API, and the others are copies of it."""

    def __init__(self, cluster: LightCluster) -> None:
        self.cluster = cluster
        self.surveys = [survey_of(number) for number in range(len(KINDS))]
        self._install()
        daemonsets = cluster.items("/apis/apps/v1/daemonsets")
        self._originals = [list(self._join(survey, daemonsets)) for survey in self.surveys]

    def grow_to(self, size: int) -> None:
        numbers = range(len(self.surveys), size)
        self.surveys += map(survey_of, numbers)
        for first, originals in enumerate(self._originals):
            replacements = [
                dict(zip(self._ids(first), self._ids(number), strict=True))
                for number in numbers
                if number % len(KINDS) == first
            ]
            for original in originals:
                self.cluster.copy(original, replacements)

    def attend(self, number: int) -> None:
        """For one roll of one node, play its kubelet and the DaemonSet controller. Its job ends first."""
        host = self.surveys[number]["host"]
        pods = self.cluster.items(f"/api/v1/pods?fieldSelector=spec.nodeName={host}")
        daemons = [pod for pod in pods if pod["metadata"]["namespace"] == NAMESPACE]
        self._end([pod for pod in pods if pod not in daemons])
        threading.Thread(target=self._follow_pause, args=(host, daemons), daemon=True).start()

    def _follow_pause(self, host: str, daemons: list[KubeObject]) -> None:
        path = f"{NODES}/{host}"
        events = self.cluster.watch(NODES, f"fieldSelector=metadata.name={host}")
        nodes = (node for _kind, node in events)
        offered = next(node for node in nodes if not runs_plugin(node))["status"]["allocatable"]
        self._end(daemons)
        none = {name: "0" for name in offered if name.startswith("nvidia.com/")}
        self.cluster.call("PATCH", f"{path}/status", {"status": {"allocatable": none}})
        next(node for node in nodes if runs_plugin(node))
        for pod in daemons:
            metadata = {key: value for key, value in pod["metadata"].items() if key not in ("resourceVersion", "uid")}
            self._start({**pod, "metadata": metadata})
        self.cluster.call("PATCH", f"{path}/status", {"status": {"allocatable": offered}})

    def _end(self, pods: list[KubeObject]) -> None:
        for pod in pods:
            self.cluster.call("DELETE", f"{_collection(pod)}/{name_of(pod)}", {"gracePeriodSeconds": 0})

    def _start(self, pod: KubeObject) -> KubeObject:
        self.cluster.call("POST", _collection(pod), pod)
        return dict(self.cluster.call("PATCH", f"{_collection(pod)}/{name_of(pod)}/status", {"status": _running(pod)}))

    def _ids(self, number: int) -> tuple[str, str]:
        return serial(number), str(wanted_marks(self.surveys[number], RELEASE)["annotations"][HARDWARE_ANNOTATION])

    def _install(self) -> None:
        kube = Kube(str(self.cluster.kubeconfig), None)
        fleet = Fleet(self.surveys, [_node(survey) for survey in self.surveys])
        installation = Installation(kube, SETTINGS)
        make_changes(installation.preparations(fleet), check_mode=False)
        for update in installation.plugin_updates(fleet):
            update.make_at_once()

    def _join(self, survey: Surveyed, daemonsets: list[KubeObject]) -> Iterator[KubeObject]:
        yield (node := self.cluster.call("POST", NODES, _node(survey)))
        served = [
            daemonset for daemonset in daemonsets if not unmet_labels(daemonset["spec"]["template"]["spec"], node)
        ]
        for pod in (*(_daemon_pod(daemonset, survey["host"]) for daemonset in served), _job(survey)):
            yield self._start(pod)


def _collection(pod: KubeObject) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods"


def _node(survey: Surveyed) -> KubeObject:
    version, system, marks = plugin_version(SETTINGS), survey["facts"]["system"], wanted_marks(survey, RELEASE)
    labels = {
        "kubernetes.io/hostname": survey["host"],
        **{key: value for key, value in marks["labels"].items() if value},
        **expected_labels(survey["facts"], parse_config(survey["config"], version), version)[0],
    }
    labels |= {f"feature.node.kubernetes.io/cpu-cpuid.FLAG{n}": "true" for n in range(LABELS - len(labels))}
    resources = {"cpu": "128", "memory": "1056462720Ki", "ephemeral-storage": "3749182464Ki", "pods": "110"}
    resources |= {name: str(count) for name, count in (survey["capacity"] or {}).items()}
    conditions = {"MemoryPressure": "False", "DiskPressure": "False", "PIDPressure": "False", "Ready": "True"}
    times = {"lastHeartbeatTime": SINCE, "lastTransitionTime": SINCE}
    images = [f"registry.example.com/team/image-{n}" for n in range(IMAGES)]
    annotations = {
        **cards_annotation(survey, {}),
        **marks["annotations"],
        **(access_annotation(survey["access"]) if survey["access"] else {}),
    }
    return {
        "metadata": {"name": survey["host"], "labels": labels, "annotations": annotations},
        "status": {
            "capacity": resources,
            "allocatable": resources,
            "conditions": [
                {"type": kind, "status": status, "reason": f"Kubelet{kind}", "message": "kubelet says so", **times}
                for kind, status in conditions.items()
            ],
            "addresses": [{"type": "Hostname", "address": survey["host"]}],
            "nodeInfo": {
                "bootID": system["boot_id"],
                "machineID": system["machine_id"],
                "systemUUID": system["system_uuid"],
                "kernelVersion": system["kernel"],
                "kubeletVersion": f"v{layout.KUBERNETES_VERSION}",
            },
            "images": [{"names": [_by_digest(image), f"{image}:v1.2.3"], "sizeBytes": 1 << 30} for image in images],
        },
    }


def _daemon_pod(daemonset: KubeObject, host: str) -> KubeObject:
    template, name = daemonset["spec"]["template"], name_of(daemonset)
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": name, "uid": daemonset["metadata"]["uid"]}
    metadata = {
        "name": f"{name}-{host}",
        "namespace": NAMESPACE,
        "labels": {**template["metadata"]["labels"], "pod-template-generation": "1"},
        "ownerReferences": [{**owner, "controller": True}],
    }
    return {"metadata": metadata, "spec": {**template["spec"], "nodeName": host}}


def _job(survey: Surveyed) -> KubeObject:
    container = {
        "name": "train",
        "image": "pytorch:25.01",
        "resources": {"limits": {min(survey["capacity"] or {}): "1"}},
    }
    return {
        "metadata": {"name": f"job-{survey['host']}", "namespace": "default"},
        "spec": {"nodeName": survey["host"], "runtimeClassName": "nvidia", "containers": [container]},
    }


def _running(pod: KubeObject) -> KubeObject:
    def statuses(kind: str, state: object) -> list[dict[str, Any]]:
        return [
            {
                "name": container["name"],
                "image": container["image"],
                "imageID": _by_digest(container["image"]),
                "state": state,
            }
            | {"ready": True, "restartCount": 0, "containerID": f"containerd://{_digest(container['name'])}"}
            for container in pod["spec"].get(kind, ())
        ]

    conditions = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    return {
        "phase": "Running",
        "conditions": [{"type": kind, "status": "True", "lastTransitionTime": SINCE} for kind in conditions],
        "initContainerStatuses": statuses("initContainers", {"terminated": {"exitCode": 0, "reason": "Completed"}}),
        "containerStatuses": statuses("containers", {"running": {"startedAt": SINCE}}),
    }


def _by_digest(image: str) -> str:
    return f"{image}@sha256:{_digest(image)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
