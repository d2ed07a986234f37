"""The real plan and roll on random fleets, under random faults. GPUFLEET_MODEL_RUNS sets the number of seeds.

`World.run` calls the steps in the order of the playbook. What must hold is judged from the Nodes and pods, and uses
none of the collection's code. A seed fixes the choices, though the controllers' timing can shift where they fall.
"""

import os
import random
from contextlib import suppress
from itertools import chain, repeat

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.drain import NodeBusy
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.fleet_plan import plan_extra_work
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.node_control import NodeControl
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.roll import turn_of
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.maintenance import plan_maintenance
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.survey import with_extra_work
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._repair.fleet_repair import Round, note_remedy
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.checks.service import unfinished_roll_findings
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.finding import Finding, up_to_first_break
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.verdict import Judged, Verdict
from support.cases import settings
from support.roll_rig import (
    ANY_TAINT,
    BUDGETS,
    FENCE,
    RELEASE_LABEL,
    ROLL,
    Wire,
    is_eviction,
    offers_gpus,
    roll_rig,
    soon,
)

from lab.light import PODS

NAMES = ("a", "b", "c", "d", "e")
SEEDS = range(int(os.environ.get("GPUFLEET_MODEL_RUNS", "6")))
WORK = ("site", "reboot", "out", "site", "patch", "repair")
FAULTY_RUNS = 3
UPGRADE = {"packages": {"linux-image-amd64": "2"}, "kernel": "6.1.0-99-amd64", "obstacle": None}


class Killed(BaseException):
    """As SIGKILL: nothing is tidied."""


class Vanished(Exception):
    """The host stops answering."""


class World:
    def __init__(self, rig, seed):
        self.rig, self.random = rig, random.Random(seed)
        self.hosts = self.random.sample(NAMES, self.random.randint(2, len(NAMES)))
        self.batch = self.random.randint(1, 3)
        self.consenting = {host for host in self.hosts if self.random.random() < 0.6}
        self.drain = {host: self.random.choice(["evict", "evict", "wait", "idle-only"]) for host in self.hosts}
        self.work = WORK[seed % len(WORK)]
        if self.work == "out":
            self.hosts = self.hosts[: self.batch]
        candidates = [host for host in self.hosts if host in self.consenting or self.work in ("site", "out")]
        self.to_change = {host for host in candidates if self.random.random() < 0.85}
        self.in_maintenance = set()
        self.has_faults = True
        self.away, self.down, self.cordoned_by_admin = set(), set(), set()
        self.protected_jobs, self.jobs_made = set(), 0
        for host in self.hosts:
            if host in self.consenting and self.random.random() < 0.7:
                self.pod_arrives(host)

    def run(self, work):
        """Return whether it finished."""
        kube = Wire(self.rig.cluster, self.on_request)
        control, roll = NodeControl(kube, settings()), self.rig.roll(self.batch, kube)
        limit = [host for host in self.hosts if host not in self.away and not self.chance(0.15)]
        plan = self.plan_repair(limit, control) if work == "repair" else self.plan(work, limit, kube)
        plan.require_consent()

        def turn(host):
            return turn_of(with_extra_work(self.survey(host), plan.hosts[host]["extra"]), control.read(host))

        def change(host):
            if work == "repair" and plan.hosts[host]["extra"]["tasks"]:
                self.change(host)
                note_remedy(control, host, "reset")
            elif work == self.work and work not in ("out", "repair"):
                self.change(host)

        def keep_out(host):
            roll.keep_out(host, turn(host).reason)
            self.in_maintenance.add(host)
            self.to_change.discard(host)

        def put_back(host):
            if work == "in":
                self.in_maintenance.discard(host)
            roll.put_back(host)

        def validate(host):
            if host in self.down or self.chance(0.05):
                raise GpuError("it failed validation")
            soon(lambda: offers_gpus(self.rig.node(host)), f"{host} to offer its GPUs")

        leaving = (lambda host: roll.cordon(turn(host)), lambda host: roll.take_out([turn(host)]))
        returning = (
            change,
            lambda host: control.assign([(control.read(host), self.survey(host))]),
            validate,
            put_back,
        )
        has_failed = False
        waiting, sizes = list(plan.rolling), chain(plan.first_batches, repeat(plan.batch))
        while waiting:
            size = next(sizes)
            going, waiting = waiting[:size], waiting[size:]
            self.before_a_batch(plan.rolling)
            steps_of = {
                host: (*leaving, keep_out) if work == "out" and plan.hosts[host]["extra"] else (*leaving, *returning)
                for host in going
            }
            for number in range(len(leaving) + len(returning)):
                for host in [host for host in going if number < len(steps_of[host])]:
                    try:
                        steps_of[host][number](host)
                    except (GpuError, Vanished) as error:
                        going.remove(host)
                        roll.stop(host, str(error))
                        has_failed |= not isinstance(error, NodeBusy)
            if has_failed:
                return False
        return True

    def plan(self, work, limit, kube):
        surveys, skips = [self.survey(host) for host in limit], self.chance(0.5)
        if work == "site":
            return self.rig.plan(surveys, self.batch, kube, skips)
        chosen = settings(gpu_maintenance=work, gpu_roll_batch=self.batch, gpu_skip_unconsented=skips)
        work_of = {
            survey["host"]: plan_maintenance(survey, chosen, UPGRADE)
            for survey in surveys
            if work == "in" or survey["host"] in self.to_change
        }
        return plan_extra_work(surveys, work_of, kube, chosen)

    def plan_repair(self, limit, control):
        """A host that is still to change has a card that waits for a reset."""
        judged = []
        for host in limit:
            node = control.read(host)
            sickness = [Finding("health.reset-pending", "it is sick")] if host in self.to_change else []
            findings = up_to_first_break(sickness, unfinished_roll_findings(node))
            judged.append(Judged(self.survey(host), node, Verdict(findings), None, None, None))
        this_round = Round(control, judged)
        for host, fence in this_round.moving_fences(only_lifts=False).items():
            assert fence or host not in self.to_change, f"the fence of {host} was lifted while it is sick"
            this_round.move(host, fence)
        work_of = {host: decision.work for host, decision in this_round.decisions.items() if decision.work}
        surveys = [host.survey for host in judged]
        return plan_extra_work(surveys, work_of, control.kube, settings(gpu_roll_batch=self.batch), False)

    def survey(self, host):
        return self.rig.survey(
            host,
            gpu_isolation=self.work == "site" and host in self.to_change,
            gpu_allow_disruption=host in self.consenting,
            gpu_drain=self.drain[host],
            gpu_drain_timeout=self.random.randint(0, 1) if self.has_faults else 60,
        )

    def change(self, host):
        if host not in self.to_change:
            return
        node = self.rig.node(host)
        assert node["spec"].get("unschedulable")
        assert not offers_gpus(node)
        assert not [name for name, pod in self.rig.pods().items() if pod["spec"]["nodeName"] == host]
        if self.chance(0.15):
            self.away.add(host)
            if self.chance(0.5):
                self.machine_dies(host)
            raise Vanished
        if self.chance(0.1):
            raise GpuError("the change failed")
        self.to_change.remove(host)

    def chance(self, share):
        return self.has_faults and self.random.random() < share

    def before_a_batch(self, rolling):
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

    def admin_cordons(self, name):
        if not self.rig.node(name)["spec"].get("unschedulable"):
            self.rig.patch(name, {"spec": {"unschedulable": True}})
            self.cordoned_by_admin.add(name)

    def on_request(self, method, path, body, send):
        if self.chance(0.04):
            self.pod_arrives(self.random.choice(self.hosts))
        if self.chance(0.1 if method == "PATCH" else 0.002):
            name = path.rpartition("/")[2]
            if self.chance(0.3):
                self.admin_cordons(name if name in NAMES else self.random.choice(NAMES))
        if self.chance(0.03):
            return self.random.choice([0, 429, 500, 503]), "{}"
        if self.chance(0.002):
            return 403, "{}"
        if method == "GET":
            return send()

        if is_eviction(path, body):
            assert path.split("/")[-2] not in self.protected_jobs
        out_before = self.nodes_out()
        answer = send()
        out = self.nodes_out()
        assert out <= out_before or len(out) <= self.batch, f"{sorted(out)} are out, with a batch of {self.batch}"
        if self.chance(0.04):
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
        for name in self.protected_jobs:
            self.rig.cluster.call("DELETE", f"{PODS}/{name}", {"gracePeriodSeconds": 0})
        self.rig.cluster.call("DELETE", BUDGETS)
        while self.down:
            self.rig.kubelets.set_down(self.down.pop(), False)


@pytest.fixture(scope="module")
def rig():
    with roll_rig(*NAMES) as started:
        yield started


@pytest.mark.parametrize("seed", SEEDS)
def test_a_roll_keeps_its_promises_and_one_rerun_finishes(rig, seed):
    rig.reset()
    world = World(rig, seed)
    for _run in range(FAULTY_RUNS):
        with suppress(GpuError, Killed):
            world.run("site" if world.chance(0.2) else world.work)
    world.end_the_faults()
    assert world.run(world.work)
    if world.work == "repair":
        # Its next rounds lift the fences. A node that its administrator has cordoned gets no remedy.
        assert world.run("repair")
        assert world.run("repair")
        assert world.to_change <= world.cordoned_by_admin
        assert {name for name, node in rig.nodes().items() if FENCE in str(node["spec"])} == world.to_change
        assert world.run("site")
    elif world.work == "out":
        # A run may have been killed just after its last write, so the Nodes are asked.
        assert all("in maintenance" in rig.node(host)["metadata"]["annotations"][ROLL] for host in world.to_change)
        assert world.run("in")
    else:
        assert not world.to_change
    assert set(rig.cordoned()) == world.cordoned_by_admin
    assert not [name for name, node in rig.nodes().items() if ROLL in node["metadata"].get("annotations", {})]
    soon(lambda: all(map(offers_gpus, rig.nodes().values())), "every node to offer its GPUs")
