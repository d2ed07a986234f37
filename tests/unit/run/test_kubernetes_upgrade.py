"""The plan and the order of an upgrade. kubeadm's steps are stand-ins here, and real in the lab."""

from itertools import product

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.kubeadm import CONFIG, SYSCTL_FILE
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s.versions import numbers
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run import turn_steps
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.goals import upgrade
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.run import Run
from support.rehearsal import CONSENT, Rehearsal, fail, leave_in_a_roll, states, steps_taken

HEAD = "c"
MEMBER = {
    "files": {CONFIG: "", SYSCTL_FILE: ""},
    "packages": dict.fromkeys(("kubelet", "kubeadm", "kubectl")),
    "image_archives": {},
    "etcd_folder": "/var/lib/etcd",
    "has_cgroup_v2": True,
    "file_with_pause_flag": None,
}
CONTROL_PLANE = {"node-role.kubernetes.io/control-plane": ""}
TRAINING = {"labels": {"training.kubeflow.org/job-name": "train"}}


@pytest.fixture
def fleet(monkeypatch):
    made = Rehearsal(monkeypatch, *"abcde")
    made.server, made.scope = "1.34.3", {"kubernetes": "1.35"}
    made.patch(HEAD, metadata={"labels": CONTROL_PLANE})
    for name in made.facts:
        made.in_survey[name] = {"member": {"facts": dict(MEMBER), "offered": "1.35.1", "obstacles": []}}
        set_node(made, name, kubeletVersion="v1.34.3", containerRuntimeVersion="containerd://1.7.28")

    def kubeadm(_context, host, turn):
        if host.host_name == HEAD:
            made.server = turn.kubernetes
        assert made.server == turn.kubernetes
        return {}

    def kubelet(_context, host, turn):
        return set_node(made, host.host_name, kubeletVersion=f"v{turn.kubernetes}")

    monkeypatch.setattr(upgrade, "server_version", lambda _kube: numbers(made.server))
    for name, step in {
        **dict.fromkeys(("preflight", "backup"), lambda *_: {}),
        "kubeadm": kubeadm,
        "kubelet": kubelet,
    }.items():
        monkeypatch.setitem(turn_steps.TURN_STEPS, name, step)
    return made


def set_node(fleet, name, **info):
    fleet.cluster.node(name)["status"]["nodeInfo"] |= info
    return {}


def upgraded(fleet):
    return "".join(
        name for name in fleet.facts if "1.35" in fleet.cluster.node(name)["status"]["nodeInfo"]["kubeletVersion"]
    )


def test_the_control_plane_goes_first_then_one_worker_and_then_the_rest(fleet):
    fleet.pod("job", HEAD)
    assert fleet.play("site", gpu_roll_batch=5, **CONSENT) == {}
    assert (fleet.rounds, upgraded(fleet), set(states(fleet))) == ([HEAD, "a", "bde"], "abcde", {"serving"})
    assert steps_taken(fleet, HEAD)[:7] == ["locks", "preflight", "cordon", "free", "backup", "kubeadm", "kubelet"]
    assert "backup" not in steps_taken(fleet, "a")
    assert fleet.play("site", **CONSENT) == {}
    assert fleet.trace == []


def test_a_worker_that_shares_a_job_with_the_control_plane_is_upgraded_after_it(fleet):
    fleet.pod("rank-0", "a", **TRAINING)
    fleet.pod("rank-1", HEAD, **TRAINING)
    assert fleet.play("site", **CONSENT) == {}
    assert (fleet.rounds[:2], upgraded(fleet)) == ([HEAD, "a"], "abcde")


def test_a_worker_without_cards_proves_nothing_for_those_with_cards(fleet):
    fleet.facts["a"] |= {"pci": [], "gpus": []}
    assert fleet.play("site", gpu_roll_batch=5, **CONSENT) == {}
    assert fleet.rounds == [HEAD, "a", "b", "de"]


def test_no_worker_goes_beside_a_control_plane_that_fails_its_validation_again(fleet):
    fleet.faults[HEAD] = "it is broken"
    for _attempt in range(2):
        assert HEAD in fleet.play("site", gpu_roll_batch=5, **CONSENT)
    assert upgraded(fleet) == HEAD


@pytest.mark.parametrize(("drain", "is_refused"), [("wait", True), ("idle-only", True), ("evict", False)])
def test_a_node_that_is_not_ready_leaves_under_its_job_only_if_jobs_may_be_evicted(
    fleet, monkeypatch, drain, is_refused
):
    departure = {"host": "a", "node_name": None, "address": None, "has_consent": True}
    monkeypatch.setattr(Run, "of_hosts", lambda _run, name: {"a": departure} if name == "departure" else {})
    fleet.facts["a"]["gpus"][0]["processes"] = [{"pid": 7, "name": "python", "pod_uid": "job"}]
    fleet.cluster.node("a")["status"]["conditions"][0]["status"] = "Unknown"
    verdict = fleet.plan("uninstall", hosts=["a"], gpu_drain=drain, **CONSENT).verdict
    assert bool(verdict and "cards are still in use" in verdict["failures"]["a"]) == is_refused
    assert "  - end every pod that still runs there, as its Node is not Ready" in fleet.context.said or is_refused


def test_workers_get_the_patch_that_the_control_plane_has(fleet):
    fleet.server = "1.35.0"
    set_node(fleet, HEAD, kubeletVersion="v1.35.0")
    fleet.plan("site", hosts=["a"], **CONSENT)
    assert "  - upgrade kubelet from 1.34.3 to 1.35.0" in fleet.context.said
    assert "warning: no host of this run is the Node b, d, e, so that is not upgraded" in fleet.context.said


@pytest.mark.parametrize(
    ("host", "step"), [(HEAD, "preflight"), (HEAD, "backup"), *product((HEAD, "b"), ("kubeadm", "kubelet", "validate"))]
)
def test_an_upgrade_that_stops_is_finished_by_the_next_run(fleet, host, step):
    fleet.before[host, step] = fail
    assert host in fleet.play("site", **CONSENT)
    assert "d" not in upgraded(fleet)
    assert fleet.play("site", **CONSENT) == {}
    assert (upgraded(fleet), set(states(fleet))) == ("abcde", {"serving"})


@pytest.mark.parametrize("drain", ["wait", "idle-only"])
def test_no_worker_is_upgraded_while_the_control_plane_is_busy(fleet, drain):
    fleet.pod("job", HEAD)
    assert "a" in fleet.play("site", gpu_drain=drain, **CONSENT)
    assert (upgraded(fleet), set(states(fleet)), fleet.cluster.evicted) == ("", {"serving"}, [])


def facts(**changes):
    return lambda fleet: fleet.in_survey[HEAD]["member"]["facts"].update(changes)


def on_containerd_1(fleet):
    fleet.server, fleet.scope = "1.37.0", {"kubernetes": "1.38"}
    for name in fleet.facts:
        set_node(fleet, name, kubeletVersion="v1.37.0")


@pytest.mark.parametrize(
    ("prepare", "phrase"),
    [
        (lambda fleet: fleet.scope.update(kubernetes="1.36.1"), "Set it to 1.35 first"),
        (lambda fleet: fleet.scope.update(kubernetes="1.34.2"), "cannot be downgraded"),
        (lambda fleet: fleet.scope.update(kubernetes="1.33"), "cannot be downgraded"),
        (lambda fleet: set_node(fleet, "a", kubeletVersion="v1.31.9"), "a: its kubelet 1.31.9 is too old"),
        (lambda fleet: fleet.in_survey["e"]["member"]["obstacles"].append("no package."), "e: no package."),
        (lambda fleet: fleet.in_survey["e"]["member"].update(offered="1.35.0"), "its repository ends at 1.35.0"),
        (facts(has_cgroup_v2=False), "it has cgroup v1"),
        (facts(file_with_pause_flag="/etc/default/kubelet"), "/etc/default/kubelet has --pod-infra"),
        (facts(files={SYSCTL_FILE: ""}), "the collection did not make this cluster"),
        (facts(packages={}), "came from no package"),
        (facts(image_archives={"/images/*": []}), "names /images/*"),
        (on_containerd_1, "needs containerd 2"),
        (lambda fleet: fleet.facts.pop(HEAD), "this run has not read c"),
        (lambda fleet: fleet.patch("a", metadata={"labels": CONTROL_PLANE}), "it has 2 control-plane Nodes"),
        (lambda fleet: leave_in_a_roll(fleet, "a"), "a stopped roll has left a out of service"),
    ],
)
def test_what_cannot_work_is_refused_before_any_change(fleet, prepare, phrase):
    prepare(fleet)
    assert phrase in "\n".join(fleet.play("site", **CONSENT).values())
    assert fleet.trace == []


def test_an_upgrade_needs_consent_even_on_idle_nodes(fleet):
    assert "would upgrade Kubernetes" in "\n".join(fleet.play("site", gpu_drain="wait").values())


@pytest.mark.parametrize("scope", [{}, {"kubernetes": "1.34"}, {"kubernetes": "1.34.3"}])
def test_a_cluster_is_left_alone_unless_a_later_version_is_named(fleet, scope):
    fleet.scope = scope
    assert (fleet.play("site", **CONSENT), fleet.trace) == ({}, [])
