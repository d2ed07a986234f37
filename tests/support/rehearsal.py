"""The real plan and turns on a stand-in cluster in memory, whose kubelets answer at once. It is quick enough to mutate.

Validation of a node with a plugin is not run: `faults` holds its errors. tests/light has the real API server.
"""

import json
from urllib.parse import parse_qsl, urlsplit

from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster import node_control
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.installation import Installation
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.node_marks import wanted_marks
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.node_plan import survey_node
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s import client
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run import fleet_steps, turn_steps
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.views import hosts_of, steps_of

from support.api import Api
from support.cases import intent, settings
from support.records import add_toolkit, working_record
from support.runs import opened

OPEN = {"gpu_isolation": False, "nvidia_container_toolkit_default_runtime": False}
ROLL, RELEASE = "gpufleet.cluster/roll", "gpufleet.cluster/release"
GPU = {"resources": {"limits": {"nvidia.com/gpu": "1"}}}
CONSENT = {"gpu_allow_disruption": True}
REBOOT = {"gpu_maintenance": "reboot", **CONSENT}
OUT, IN = {"gpu_maintenance": "out", **CONSENT}, {"gpu_maintenance": "in"}
CHANGE = {"gpu_isolation": True}
FENCE = {"key": "gpufleet.cluster/sick", "effect": "NoSchedule"}


def merge(into, patch):
    for key, value in patch.items():
        if value is None:
            into.pop(key, None)
        elif isinstance(value, dict):
            merge(into.setdefault(key, {}), value)
        else:
            into[key] = value


class Cluster(Api):
    def __init__(self):
        super().__init__()
        self.objects |= {"leases": [], "namespaces": [], "jobs": [], "poddisruptionbudgets": []}
        self.policy = None
        self.evicted, self.lease, self.on_patch = [], None, lambda name, patch: None

    def node(self, name):
        return next(node for node in self.objects["nodes"] if node["metadata"]["name"] == name)

    def _send(self, method, target, body):
        url = urlsplit(target)
        *_, parent, last = url.path.split("/")
        query = dict(parse_qsl(url.query))
        if "leases" in (parent, last):
            self.lease = {"GET": self.lease, "DELETE": None}.get(method, body)
            return (200, json.dumps({"metadata": {}, **self.lease})) if self.lease else (404, "{}")
        if last == "events":
            return 201, '{"metadata": {}}'
        if last == "eviction":
            if not body["deleteOptions"]["dryRun"]:
                self.evicted.append(parent)
                self.objects["pods"] = [pod for pod in self.objects["pods"] if pod["metadata"]["name"] != parent]
            return 201, '{"kind": "Status", "metadata": {}}'
        if method == "PATCH":
            return self._patch(last, json.loads(json.dumps(body)))
        if method == "DELETE":
            self.objects[parent] = [item for item in self.objects[parent] if item["metadata"]["name"] != last]
            return 200, '{"metadata": {}}'
        if last in ("jobs", "poddisruptionbudgets"):
            return 200, json.dumps({"metadata": {}, "items": self.objects[last]})
        if "/nvidia-device-plugin/pods" in url.path:
            return 200, '{"metadata": {}, "items": []}'
        if "includeObject" in query:
            rows = [[node["metadata"]["name"], ready(node)] for node in self.objects["nodes"]]
            columns = [{"name": "Name"}, {"name": "Status"}]
            return 200, json.dumps({"metadata": {}, "columnDefinitions": columns, "rows": [{"cells": r} for r in rows]})
        if last == "clusterpolicies":
            return (200, json.dumps({"metadata": {}, "items": [self.policy]})) if self.policy else (404, "{}")
        return super()._send(method, target, body)

    def _patch(self, name, patch):
        self.on_patch(name, patch)
        merge(node := self.node(name), patch)
        serves = node["metadata"]["labels"].get(RELEASE, "paused") != "paused"
        node["status"]["allocatable"] = {"nvidia.com/gpu": str(int(serves))}
        return 200, json.dumps(node)


def ready(node):
    return "Ready" if node["status"]["conditions"][0]["status"] == "True" else "NotReady"


class Machine:
    def __init__(self, rehearsal, host_name):
        self.rehearsal, self.host_name = rehearsal, host_name

    def read_facts(self):
        return self.rehearsal.facts[self.host_name]

    def survey_again(self):
        survey = self.rehearsal.survey(self.host_name)
        self.rehearsal.run.note("survey", survey, self.host_name)
        return survey


class Rehearsal:
    def __init__(self, monkeypatch, *names):
        self.cluster, self.facts, self.variables = Cluster(), {}, {name: {} for name in names}
        self.faults, self.before, self.trace, self.parts, self.surveying = {}, {}, [], ["plugin"], {}
        self.of_run, self.in_survey, self.scope = {}, {}, {}
        monkeypatch.setattr(client, "POLL_SECONDS", 0.001)
        monkeypatch.setattr(node_control, "PAUSE_SECONDS", 0)
        monkeypatch.setattr(node_control, "REPORT_SECONDS", 0)
        for name in names:
            add_toolkit(facts := self.facts.setdefault(name, working_record(["1eb8"], "580.95.05", name)))
            marks = wanted_marks(self.survey(name), "nvdp")
            offers = {"nvidia.com/gpu": "1"}
            status = {"allocatable": offers, "capacity": offers, "conditions": [{"type": "Ready", "status": "True"}]}
            node = {"metadata": {"name": name, "uid": name, "resourceVersion": "1"}, "spec": {}, "status": status}
            status["nodeInfo"] = {"bootID": facts["system"]["boot_id"]}
            merge(self.cluster.add("nodes", node), {"metadata": marks})
        monkeypatch.setattr(Installation, "releases", {})
        monkeypatch.setattr(turn_steps, "validate", self._validate)
        monkeypatch.setattr(turn_steps, "summarise", self._summary)
        monkeypatch.setattr(turn_steps, "make_changes", lambda _changes, check_mode: None)
        monkeypatch.setattr(fleet_steps.Site, "conclude", lambda _goal: ({}, {}))

    def _validate(self, kube, chosen, surveys, is_rolling):
        assert (kube, chosen, is_rolling) == (self.cluster, self.context.settings, True)
        return surveys[0]["host"]

    def _summary(self, host, _smoke):
        return {"nodes": [], "findings": [], "errors": {host: self.faults[host]} if host in self.faults else {}}

    def survey(self, name):
        needs, keeps = (self.surveying.get(key, False) for key in ("adds_needed_parts", "keeps_releases"))
        wishes = intent(**OPEN | {"gpu_drain_timeout": 1} | self.of_run | self.variables[name])
        survey = survey_node(name, self.facts[name], wishes, self.parts, {}, needs, keeps)
        return survey | self.in_survey.get(name, {})

    def pod(self, name, node, container=GPU, **metadata):
        spec = {"nodeName": node, "containers": [{"name": "main", **container}]}
        metadata = {"name": name, "namespace": "team", "uid": name, **metadata}
        self.cluster.add("pods", {"metadata": metadata, "spec": spec, "status": {}})

    def patch(self, name, **patch):
        self.cluster.patch(f"/api/v1/nodes/{name}", patch)

    def note(self, name):
        return json.loads(self.cluster.node(name)["metadata"]["annotations"].get(ROLL, "null"))

    def state(self, name):
        node = self.cluster.node(name)
        marks = {
            "cordoned": node["spec"].get("unschedulable"),
            "paused": node["metadata"]["labels"].get(RELEASE) == "paused",
            "noted": self.note(name),
        }
        return " ".join(mark for mark, is_there in marks.items() if is_there) or "serving"

    def plan(self, goal, hosts=None, is_preview=False, tags=("toolkit",), **variables):
        """`variables` are for every host. site is planned as with --tags toolkit, which asks nothing of Helm."""
        hosts, self.trace, self.of_run = hosts or list(self.facts), [], variables
        chosen, self.rounds = settings(**variables), []
        self.surveying = fleet_steps.GOALS[goal].surveying(chosen, tags)
        self.parts = self.surveying["parts"]
        self.context = opened(goal, list(map(self.survey, hosts)), chosen, self.cluster, tags, is_preview)
        self.run = self.context.run
        self.run.note("scope", self.scope)
        fleet_steps.plan(self.context)
        return self.run

    def play(self, goal, **keywords):
        """Return each host's failure. `before[host, step]` is called ahead of a step, and may raise."""
        if not self.plan(goal, **keywords).verdict:
            for host in hosts_of(self.run, "in_service"):
                self.take_turn(host)
            while self.take_round():
                pass
            fleet_steps.conclude(self.context)
        return self.run.verdict["failures"]

    def take_round(self, until=None):
        for host in (going := self.next_round()):
            self._take_steps(host, until)
        return going

    def next_round(self):
        """Return the hosts that may take steps. `rounds` notes those of each round that are drained."""
        fleet_steps.next_round(self.context)
        going = [host for host in hosts_of(self.run, "rolling") if steps_of(self.run, host)]
        if changing := [host for host in going if self.run.next_steps(host)[0] == "free"]:
            self.rounds.append("".join(changing))
        return going

    def take_turn(self, host, until=None):
        """Whether or not the roll would choose that host."""
        self.run.let_take(host, None)
        self._take_steps(host, until)

    def _take_steps(self, host, until):
        while steps := steps_of(self.run, host):
            for step in steps:
                if step["id"] == until:
                    return
                try:
                    self._take(host, step)
                except GpuError as error:
                    self.stopped = turn_steps.stop(self.context, host, f"{step['id']}: {error}")
                    return

    def step(self, host, name, is_planned=False):
        return turn_steps.take_step(self.context, Machine(self, host), name, is_planned)

    def _take(self, host, step):
        self.before.pop((host, step["id"]), lambda: None)()
        if step["file"] == "controller":
            self.step(host, step["id"], is_planned=True)
        elif step["id"] == "reboot":
            self.step(host, "rebooting")
            self.step(host, "rebooted")
        elif step["id"] == "parts" and not self.context.is_preview:
            self.facts[host]["toolkit"]["settings"] |= self.run.survey(host)["work"]["toolkit"]["details"]["settings"]
        self.trace.append(f"{host} {step['id']}: {self.state(host)}")


def fail():
    raise GpuError("it broke")


def steps_taken(fleet, host):
    return [line.split()[1].rstrip(":") for line in fleet.trace if line.startswith(host)]


def leave_in_a_roll(fleet, name, **note):
    note = {"format": 1, "cordoned": True, "changed": True, "reason": "a driver", **note}
    fleet.patch(name, spec={"unschedulable": True}, metadata={"annotations": {ROLL: json.dumps(note)}})


def fence(fleet, name):
    note = {"format": 1, "fault": "health.ecc", "reason": "sick", "evidence": [], "tried": [], "given_up": None}
    fleet.patch(name, spec={"taints": [FENCE]}, metadata={"annotations": {"gpufleet.cluster/fence": json.dumps(note)}})


def without_plugin(fleet, name):
    fleet.patch(name, metadata={"labels": {RELEASE: None}})


def states(fleet):
    return [fleet.state(node["metadata"]["name"]) for node in fleet.cluster.objects["nodes"]]
