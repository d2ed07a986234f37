"""A stand-in for the API server's answers, and objects shaped like those that NVIDIA's installs make."""

import json
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlsplit

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.node_plan import survey_node
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s.client import Kube

from support.cases import intent, record_of
from support.records import add_toolkit, working_record

NAMESPACE = "gpu"
LONG_AGO, JUST_NOW = "2026-01-01T11:00:00Z", "2026-01-01T11:59:58Z"
KINDS = ("nodes", "pods", "daemonsets", "deployments", "events", "configmaps", "runtimeclasses")
KINDS += ("resourceslices", "controllerrevisions", "resourceclaims")


class Api(Kube):
    """Only the wire is replaced. Of the selectors it knows those on the label app, a name and a pod's node."""

    def __init__(self):
        self.source, self.has_answered, self.now = "the test", False, datetime(2026, 1, 1, 12, tzinfo=UTC)
        self.objects = {kind: [] for kind in KINDS}
        self.objects["runtimeclasses"].append({"metadata": {"name": "nvidia"}, "handler": "nvidia"})
        self.log, self.refusals, self.requests = "", {}, []
        self.logs = {}  # by pod, container and whether it is the previous run's; any other is `log`

    def _send(self, method, target, body):
        assert method == "GET"
        url = urlsplit(target)
        query, (*_, parent, last) = dict(parse_qsl(url.query)), url.path.split("/")
        self.requests.append((last, query))
        if last in self.refusals:
            return self.refusals[last], json.dumps({"message": "refused"})
        if last == "log":
            return 200, self.logs.get((parent, query["container"], query["previous"] == "true"), self.log)
        if last not in KINDS:
            found = [each for each in self.objects[parent] if each["metadata"]["name"] == last]
            return (200, json.dumps(found[0])) if found else (404, "{}")
        items = [each for each in self.objects[last] if _is_selected(each, query)]
        start = int(query.get("continue", 0))
        end = start + int(query["limit"])
        return 200, json.dumps({"metadata": {"continue": str(end) * (end < len(items))}, "items": items[start:end]})

    def certificates(self):
        return None, None

    def add(self, kind, item):
        self.objects[kind].append(item)
        return item

    def daemonset(self, container, version="v0.20.0", env=None, name=None, args=(), **spec):
        name = name or container
        main = {"name": container, "image": f"nvcr.io/nvidia/plugin:{version}", "env": variables(env), "args": args}
        template = {"spec": {"containers": [main], **spec}}
        return self.add(
            "daemonsets",
            {"metadata": metadata(name), "spec": {"selector": {"matchLabels": {"app": name}}, "template": template}},
        )

    def configure(self, daemonset, configs, **env):
        """Add a config-manager, as the chart and the Operator do."""
        mounts = [{"name": "configs", "mountPath": "/available-configs"}]
        settings = variables({"CONFIG_FILE_SRCDIR": "/available-configs", **env})
        spec = daemonset["spec"]["template"]["spec"]
        spec["containers"].insert(0, {"name": "config-manager", "env": settings, "volumeMounts": mounts})
        spec["volumes"] = [{"name": "configs", "configMap": {"name": "configs"}}]
        texts = {name: each if isinstance(each, str) else json.dumps(each) for name, each in configs.items()}
        self.objects["configmaps"] = [{"metadata": metadata("configs"), "data": texts}]

    def pod(self, daemonset, node="node1", ready=True, **status):
        name, containers = daemonset["metadata"]["name"], daemonset["spec"]["template"]["spec"]["containers"]
        main = {"name": containers[-1]["name"], "ready": ready, "state": {"running": {"startedAt": LONG_AGO}}, **status}
        owners = [{"controller": True, "uid": name}]
        return self.add(
            "pods",
            {
                "metadata": {**metadata(f"{name}-{node}"), "labels": {"app": name}, "ownerReferences": owners},
                "spec": {"nodeName": node, "containers": containers},
                "status": {"conditions": [{"type": "Ready", "status": str(ready)}], "containerStatuses": [main]},
            },
        )

    def warn(self, item, message):
        self.add("events", {"metadata": {}, "involvedObject": item["metadata"], "message": message})


def _is_selected(item, query):
    fields = {"metadata.name": item["metadata"].get("name"), "spec.nodeName": item.get("spec", {}).get("nodeName")}
    known = {**fields, **item["metadata"].get("labels", {})}
    terms = f"{query.get('labelSelector', '')},{query.get('fieldSelector', '')}".split(",")
    pairs = (term.partition("=") for term in terms)
    return all(known.get(key) == value for key, _, value in pairs if key in (*fields, "app"))


def metadata(name):
    return {"name": name, "namespace": NAMESPACE, "uid": name}


def variables(env):
    return [{"name": name, "value": value} for name, value in (env or {}).items()]


def over_ssh(case, host="node1", **facts):
    """The survey of a sound host with a recorded case's cards. Its inventory allows upstream's defaults."""
    record = working_record(["1eb8"] * len(case["gpus"]), case["driver_version"], host)
    add_toolkit(record)
    record["runtime"]["live"]["default"] = "nvidia"
    record["system"] |= {"boot_id": host, "machine_id": host}
    record |= record_of(case) | facts
    record["gpus"] = [{"index": n, "bus_id": record["pci"][n]["bus_id"], **gpu} for n, gpu in enumerate(record["gpus"])]
    return survey_node(host, record, intent(gpu_isolation=False), (), {})


def without_ssh(host="node1", **fields):
    unset = dict.fromkeys(("node_name", "address", "count", "sharing"))
    usual = {"every_gpu_node": False, "fleet_wide": {}, "allowed_access": {"needs_class": False, "is_open": True}}
    return {"kind": "without-ssh", "host": host, **usual, **unset, **fields}
