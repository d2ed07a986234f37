"""The real planner and turns on random fleets, under random faults. GPUFLEET_MODEL_RUNS sets the number of seeds.

`World.run` does what the playbooks do: it asks the run for each play's hosts and each turn's steps. Only the hosts and
the verdict on a node are stand-ins. What must hold is judged from the Nodes and pods, with none of the collection's
code. A seed fixes the choices, though the controllers' timing can shift where they fall.
"""

import copy
import os
import random
from contextlib import suppress
from itertools import chain

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.module_utils._runtime.toolkit_facts import (
    ACCEPTS_MOUNTS,
    ACCEPTS_VARIABLE,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.node_plan import survey_node
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._intent.window import Window
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s import client
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run import fleet_steps, turn_steps, verdicts
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.goals import repair
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.views import hosts_of, is_rolling, steps_of
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.checks.bus import lost_card_findings
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.checks.service import (
    fence_findings,
    unfinished_roll_findings,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.finding import Finding, up_to_first_break
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.verdict import Judged, Verdict
from support.cases import intent, settings
from support.roll_rig import (
    ANY_TAINT,
    BUDGETS,
    CARDS,
    CLOSED,
    FENCE,
    OPEN,
    RELEASE_LABEL,
    ROLL,
    is_eviction,
    offers_gpus,
    roll_rig,
    soon,
)
from support.runs import opened

from lab.light import NODES, PODS

NAMES = ("a", "b", "c", "d", "e")
SEEDS = range(int(os.environ.get("GPUFLEET_MODEL_RUNS", "6")))
WORK = ("site", "reboot", "out", "patch", "repair", "site", "reboot")
FAULTY_RUNS = 4
NO_UPGRADE = {"packages": {}, "kernel": None, "obstacle": None}
UPGRADE = NO_UPGRADE | {"packages": {"linux-image-amd64": "2"}}
LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/gpufleet-cluster"
GANG = {"apiVersion": "example.com/v1", "kind": "Gang", "name": "gang", "uid": "gang", "controller": True}
REBOOT_FLAG = "/run/reboot-required"


class Killed(BaseException):
    """As SIGKILL: nothing is tidied."""


class Vanished(Exception):
    """The host stops answering, so Ansible runs no rescue."""


class Machine:
    """A host, as a step sees it."""

    def __init__(self, world, context, name):
        self.world, self.context, self.host_name = world, context, name

    def read_facts(self):
        return self.world.facts[self.host_name]

    def survey_again(self):
        survey = self.world.survey(self.host_name, self.context.run.survey(self.host_name)["parts"])
        self.context.run.note("survey", survey, self.host_name)
        return survey


class World:
    def __init__(self, rig, seed, folder):
        self.rig, self.random, self.kubeconfig = rig, random.Random(seed), folder / "kubeconfig"
        self.hosts = self.random.sample(NAMES, self.random.randint(2, len(NAMES)))
        self.batch = self.random.randint(1, 3)
        self.consenting = {host for host in self.hosts if self.random.random() < 0.7}
        self.drain = {host: self.random.choice(["evict", "evict", "wait", "idle-only"]) for host in self.hosts}
        for host in self.hosts[:2] if seed % 2 else ():  # for the job that spans nodes
            self.consenting.add(host)
            self.drain[host] = "evict"
        self.work = WORK[seed % len(WORK)]
        self.facts = copy.deepcopy(rig.facts)
        self.to_isolate, self.to_patch, self.sick = (self.some(self.hosts) for _ in range(3))
        if self.work != "repair":
            self.sick = set()
        for host in self.some(self.consenting):
            self.facts[host]["files"][REBOOT_FLAG] = ""
        self.in_maintenance, self.has_faults, self.has_lease = set(), True, False
        self.away, self.down, self.cordoned_by_admin, self.uncordoned_by_admin = set(), set(), set(), set()
        self.protected_jobs, self.jobs_made = set(), 0
        for host in self.hosts:
            if host in self.consenting and self.random.random() < 0.7:
                self.pod_arrives(host)
        self.sharers = [{name} for name in NAMES]  # the nodes that have had a job in common
        self.has_gang, self.gang_starts, self.gang_evictions = seed % 2 == 1, 0, set()
        self.has_window = self.window_is_over = False
        if self.has_gang:
            self.gang_restarts(self.hosts[:2])

    def some(self, hosts):
        return {host for host in sorted(hosts) if self.random.random() < 0.7}

    def run(self, work):
        """One playbook. Return whether its exit status would be 0."""
        hosts = [host for host in self.hosts if work in ("site", "repair", "in", "out") or host in self.consenting]
        hosts = [host for host in hosts[: self.batch if work == "out" else None] if host not in self.away]
        if not (hosts := [host for host in hosts if not self.chance(0.15)]):
            return True
        self.kubeconfig.write_bytes(self.rig.cluster.kubeconfig.read_bytes())
        variables = {"gpu_kubeconfig": str(self.kubeconfig), "gpu_roll_batch": self.batch, "gpu_maintenance": work}
        variables |= {"gpu_skip_unconsented": self.chance(0.5), "gpu_maintenance_if_needed": True}
        self.has_window, self.window_is_over, self.gang_evictions, self.changed = self.chance(0.4), False, set(), set()
        variables |= {"gpu_roll_until": "2999-01-01 05:00" if self.has_window else None}
        parts = ["toolkit", "plugin"] if work == "site" else []
        surveys = [self.survey(host, parts) for host in hosts]
        goal = work if work in ("site", "repair") else "maintain"
        context = opened(goal, surveys, settings(**variables, gpu_repair_max_sick_percent=100), tags=["toolkit"])
        self.has_lease, self.came_through = False, False
        try:
            self.play(context)
        except GpuError:
            with suppress(GpuError):  # as when ansible-playbook exits
                context.tidy_up()
            return False
        if context.run.verdict["failures"]:
            return False
        assert work == "repair" or CLOSED not in str(self.rig.nodes())
        self.require_done(work, hosts)
        return True

    def play(self, context):
        run = context.run
        if run.opening["goal"] == "repair":
            repair.Repair(context).look()
            for host in hosts_of(run, "suspects"):
                repair.Repair(context).fence(Machine(self, context, host))
        fleet_steps.plan(context)
        if run.verdict:
            return
        self.has_lease = run.schedule["has_work"]
        # Rule 1: from here on, the kubeconfig names a server that is not there.
        self.kubeconfig.write_text(self.kubeconfig.read_text().replace("127.0.0.1:", "127.0.0.1:1/"))
        self.take_turns(context, hosts_of(run, "in_service"))
        rolling = hosts_of(run, "rolling")
        while any(is_rolling(run, host) for host in rolling):
            self.between_rounds(rolling)
            serving = [host for host in rolling if host not in run.names_with("in-hand")]
            fleet_steps.next_round(context)
            starting = [host for host in serving if run.next_steps(host)]
            assert not (self.window_is_over and starting), f"{starting} began a turn after the window"
            self.take_turns(context, rolling)
        fleet_steps.conclude(context)

    def take_turns(self, context, hosts):
        """In lockstep, as Ansible's linear strategy does."""
        hosts = list(hosts)
        while steps := {host: due for host in hosts if (due := steps_of(context.run, host))}:
            while steps := {host: due for host, due in steps.items() if due}:
                for host, due in steps.items():
                    step = due.pop(0)
                    try:
                        self.take_step(context, host, step)
                    except GpuError as error:
                        due.clear()
                        turn_steps.stop(context, host, f"{step['id']}: {error}")
                    except Vanished:
                        due.clear()
                        hosts.remove(host)

    def take_step(self, context, host, step):
        vars(context).pop("kube", None)  # each task connects anew
        machine = Machine(self, context, host)
        if step["file"] == "controller":
            if step["id"] == "uncordon" and context.run.turn(host).ends_maintenance:
                self.in_maintenance.discard(host)
            turn_steps.take_step(context, machine, step["id"], is_planned=True)
            if step["id"] == "keep":
                self.in_maintenance.add(host)
            self.came_through |= step["id"] in ("uncordon", "keep")
            return
        if step["id"] in ("reboot", "patch"):
            turn_steps.take_step(context, machine, "rebooting")
            assert host in self.consenting
        if step["id"] != "kernel":  # which is done while the node serves
            self.change(host, step["id"])

    def change(self, host, step):
        node, facts = self.rig.node(host), self.facts[host]
        self.changed.add(host)
        assert self.came_through or len(self.changed) == 1, "rule 4: a change reaches one node first"
        assert node["spec"].get("unschedulable") or host in self.uncordoned_by_admin
        assert not offers_gpus(node)
        assert not [name for name, pod in self.rig.pods().items() if pod["spec"]["nodeName"] == host]
        if self.chance(0.15):
            self.away.add(host)
            if self.chance(0.5):
                self.machine_dies(host)
            raise Vanished
        if self.chance(0.1):
            raise GpuError("the change failed")
        if step == "parts":
            facts["toolkit"]["settings"] = {ACCEPTS_VARIABLE: "false", ACCEPTS_MOUNTS: "true"}
        if step == "reset":
            self.sick.discard(host)
        if step == "patch":
            self.to_patch.discard(host)
        if step in ("reboot", "patch"):
            facts["files"].pop(REBOOT_FLAG, None)
            if self.chance(0.15):
                facts["pci"] = facts["pci"][: CARDS - 1]

    def survey(self, host, parts):
        variables = OPEN | {"gpu_isolation": host in self.to_isolate, "gpu_drain": self.drain[host]}
        patience = self.random.randint(0, 1) if self.has_faults else 60
        asked = intent(**variables, gpu_allow_disruption=host in self.consenting, gpu_drain_timeout=patience)
        survey = survey_node(host, copy.deepcopy(self.facts[host]), asked, parts, {})
        return survey | {"upgrade": UPGRADE if host in self.to_patch else NO_UPGRADE}

    def validate(self, _kube, _settings, surveys, is_rolling, *_others):
        judged = []
        for survey in (survey for survey in surveys if survey["kind"] == "surveyed"):
            host = survey["host"]
            if is_rolling and host not in self.down:
                soon(lambda host=host: offers_gpus(self.rig.node(host)), f"{host} to offer its GPUs")
            node = self.rig.node(host)
            findings = up_to_first_break(
                lost_card_findings(survey, node),
                [Finding("kubelet.stopped", "it is down")] if host in self.down or self.chance(0.05) else [],
                [Finding("health.reset-pending", "it is sick")] if host in self.sick and not is_rolling else [],
                () if is_rolling else chain(unfinished_roll_findings(node), fence_findings(node)),
            )
            judged.append(Judged(survey, node, Verdict(findings), (0, 20, 0), None, None))
        return judged

    def require_done(self, work, hosts):
        """Rule 5: exit status 0 means that every node is as the goal asked."""
        for host in hosts:
            node, facts = self.rig.node(host), self.facts[host]
            is_done = {
                "site": (facts["toolkit"]["settings"][ACCEPTS_VARIABLE] == "false") == (host in self.to_isolate),
                "reboot": REBOOT_FLAG not in facts["files"],
                "patch": host not in self.to_patch,
                "repair": host not in self.sick and FENCE not in str(node["spec"]),
                "out": "in maintenance" in node["metadata"]["annotations"].get(ROLL, ""),
                "in": ROLL not in node["metadata"]["annotations"],
            }
            assert is_done[work], f"{work} passed, and has not done its work on {host}"

    def chance(self, share):
        return self.has_faults and self.random.random() < share

    def places(self, nodes):
        return sum(bool(sharers & nodes) for sharers in self.sharers)

    def gang_restarts(self, hosts=None):
        """A job of two pods. Its controller starts it anew wherever the scheduler would."""
        if any(name.startswith("gang-") for name in self.rig.pods()):
            return
        nodes = self.rig.nodes()
        is_open = {
            name: not (node["spec"].get("unschedulable") or node["spec"].get("taints")) for name, node in nodes.items()
        }
        free = [name for name in self.hosts if is_open[name] and offers_gpus(nodes[name]) and name not in self.down]
        free = [name for name in free if name in self.consenting and self.drain[name] == "evict"]
        if hosts := hosts or (self.random.sample(free, 2) if len(free) > 1 else None):
            self.gang_starts += 1
            for host in hosts:
                self.rig.add_pod(f"gang-{self.gang_starts}-{host}", host, metadata={"ownerReferences": [GANG]})
            merged = set().union(*(sharers for sharers in self.sharers if sharers & set(hosts)))
            self.sharers = [merged, *(sharers for sharers in self.sharers if not sharers & merged)]

    def between_rounds(self, rolling):
        self.window_is_over |= self.has_window and self.chance(0.3)
        if self.has_gang and self.chance(0.7):
            self.gang_restarts()
        bystanders = [name for name in NAMES if name not in rolling and name not in self.down]
        if bystanders and self.chance(0.2):
            self.machine_dies(self.random.choice(bystanders))

    def machine_dies(self, name):
        self.rig.kubelets.set_down(name)
        self.down.add(name)
        self.away.add(name)

    def pod_arrives(self, host):
        """Only where the scheduler and kubelet would let it start."""
        node, tolerates = self.rig.node(host), self.random.random() < 0.5
        if host in self.down or not offers_gpus(node) or (node["spec"].get("unschedulable") and not tolerates):
            return
        self.jobs_made += 1
        name = f"job-{self.jobs_made}"
        self.rig.add_pod(name, host, tolerations=ANY_TAINT if tolerates else [])
        if host not in self.consenting or self.drain[host] != "evict":
            self.protected_jobs.add(name)
        if self.random.random() < 0.1:
            self.rig.add_budget(name)

    def admin_acts(self, name):
        is_cordoned = self.rig.node(name)["spec"].get("unschedulable")
        if is_cordoned and name not in self.in_maintenance:
            self.rig.patch(name, {"spec": {"unschedulable": None}})
            self.cordoned_by_admin.discard(name)
            self.uncordoned_by_admin.add(name)
        elif not is_cordoned and name not in self.uncordoned_by_admin:  # a roll could take that for its own cordon
            self.rig.patch(name, {"spec": {"unschedulable": True}})
            self.cordoned_by_admin.add(name)

    def on_request(self, method, path, body, send):
        if self.chance(0.03):
            self.pod_arrives(self.random.choice(self.hosts))
        if self.chance(0.03 if method == "PATCH" else 0.002):
            name = path.rpartition("/")[2]
            self.admin_acts(name if name in NAMES else self.random.choice(NAMES))
        if self.chance(0.02):
            return self.random.choice([0, 429, 500, 503]), "{}"
        if self.chance(0.001):
            return 403, "{}"
        if method == "GET" or path.startswith(LEASE.rpartition("/")[0]):
            return send()

        if is_eviction(path, body):
            assert path.split("/")[-2] not in self.protected_jobs
            if (pod := path.split("/")[-2]).startswith("gang-"):
                self.gang_evictions.add(pod.split("-")[1])
                assert len(self.gang_evictions) == 1, "a job was interrupted twice in one run"
        if is_eviction(path, body) or "unschedulable" in str(body):
            assert self.rig.cluster.call("GET", LEASE), "rule 2: a change is made under the Lease"
        out_before, name = self.nodes_out(), path.removeprefix(f"{NODES}/")
        answer = send()
        out = self.nodes_out() - self.uncordoned_by_admin
        assert out <= out_before or self.places(out) <= self.batch, (
            f"{sorted(out)} are out, with a batch of {self.batch}"
        )
        if name in out_before - self.nodes_out() and len(self.facts[name]["pci"]) < CARDS:
            assert name in self.uncordoned_by_admin, f"rule 4: {name} came back without all its cards"
        if self.chance(0.03):
            raise Killed
        return (0, "the answer was lost") if self.chance(0.05) else answer

    def nodes_out(self):
        """Those that can take no GPU job, but for the ones that their administrator has cordoned."""
        out = set()
        for name, node in self.rig.nodes().items():
            is_cordoned = node["spec"].get("unschedulable")
            assert is_cordoned or name not in self.in_maintenance, f"{name} left its maintenance unasked"
            if name in self.cordoned_by_admin:
                assert is_cordoned, f"the administrator's cordon of {name} was removed"
            elif is_cordoned or name in self.down or node["metadata"]["labels"][RELEASE_LABEL] == "paused":
                out.add(name)
        return out

    def end_the_faults(self):
        pods = self.rig.pods()
        assert not [name for name in self.protected_jobs if "deletionTimestamp" in pods[name]["metadata"]]
        self.has_faults, self.away = False, set()
        self.rig.cluster.call("DELETE", PODS, {"gracePeriodSeconds": 0})
        self.rig.cluster.call("DELETE", BUDGETS)
        for name, facts in self.facts.items():
            facts["pci"] = self.rig.facts[name]["pci"]
        while self.down:
            self.rig.kubelets.set_down(self.down.pop(), False)


@pytest.fixture(scope="module")
def rig():
    with roll_rig(*NAMES) as started:
        yield started


@pytest.mark.parametrize("seed", SEEDS)
def test_playbooks_keep_their_promises_and_reruns_finish(rig, seed, tmp_path, monkeypatch):
    rig.reset()
    world, send = World(rig, seed, tmp_path), client.Kube._send

    def intercepted(kube, method, target, body):
        return world.on_request(method, target.partition("?")[0], body, lambda: send(kube, method, target, body))

    monkeypatch.setattr(client.Kube, "_send", intercepted)
    monkeypatch.setattr(Window, "is_over", property(lambda _window: world.window_is_over))
    for module in (turn_steps, verdicts, repair):
        monkeypatch.setattr(module, "validate", world.validate)
    for _run in range(FAULTY_RUNS):
        with suppress(Killed):
            world.run(world.random.choice([*WORK, "in"]) if world.chance(0.4) else world.work)
    world.end_the_faults()

    # Whatever the faults have left, the playbooks that the messages name bring every node back.
    world.batch = len(NAMES)
    if world.work == "repair":
        world.run("repair")
        assert world.sick <= world.cordoned_by_admin | (set(world.hosts) - world.consenting) | set(rig.cordoned())
        world.sick.clear()
    assert world.run("in")
    world.run("repair")
    assert [world.run(work) for work in ("site", "patch", "reboot")] == [True] * 3
    assert set(rig.cordoned()) == world.cordoned_by_admin
    assert not [name for name, node in rig.nodes().items() if ROLL in node["metadata"].get("annotations", {})]
    soon(lambda: all(map(offers_gpus, rig.nodes().values())), "every node to offer its GPUs")
