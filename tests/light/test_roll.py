"""The budget, consent and the drain, against Kubernetes's real controllers."""

import json

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.disruption import CardUse
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.drain import NodeBusy
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.turn import Turn
from support.cases import settings
from support.roll_rig import ANY_TAINT, BUDGETS, RELEASE_LABEL, ROLL, Wire, is_eviction, offers_gpus, roll_rig, soon
from support.runs import plan_of

from lab.light import PODS
from lab.light.programs import IMAGE

CHANGE = {"gpu_isolation": True}
CONSENTED = {**CHANGE, "gpu_allow_disruption": True}
FIRST_RELEASE_S_NOTE = json.dumps({"format": 1, "cordoned": True, "reason": "a driver"})


@pytest.fixture(scope="module")
def started():
    with roll_rig("a", "b", "c") as rig:
        yield rig


@pytest.fixture
def rig(started):
    started.reset()
    return started


def turn(node, has_consent=True, seconds=60, **fields):
    return Turn(node, "a test", has_consent, seconds, **fields)


def leave_in_a_roll(rig, name):
    rig.patch(name, {"metadata": {"annotations": {ROLL: FIRST_RELEASE_S_NOTE}}, "spec": {"unschedulable": True}})


WAYS_OUT = {
    "in a roll": leave_in_a_roll,
    "not Ready": lambda rig, name: rig.kubelets.set_down(name),
    "its plugin is paused": lambda rig, name: rig.patch(name, {"metadata": {"labels": {RELEASE_LABEL: "paused"}}}),
}


@pytest.mark.parametrize("why", WAYS_OUT)
def test_a_node_that_is_out_fills_the_budget_though_it_is_not_in_the_run(rig, why):
    WAYS_OUT[why](rig, "b")
    surveys = [rig.survey(name, **CHANGE) for name in "ac"]
    with pytest.raises(GpuError, match=rf"a, c: no more nodes may go out .* b \({why}\)"):
        rig.plan(surveys).require_consent()
    with pytest.raises(GpuError, match=rf"a: no more nodes may go out .* b \({why}\)"):
        rig.roll().take_out([turn("a")])
    assert "a" not in rig.cordoned()
    assert rig.plan(surveys, batch=2).batch == 1
    rig.roll(batch=2).take_out([turn("a")])
    assert not offers_gpus(rig.node("a"))


def test_a_dead_node_that_its_administrator_has_cordoned_stops_no_roll(rig):
    rig.kubelets.set_down("b")
    rig.patch("b", {"spec": {"unschedulable": True}})
    rig.roll().take_out([turn("a")])
    rig.roll().put_back("a")
    assert rig.cordoned() == ["b"]


def test_the_node_of_a_stopped_roll_goes_first_and_stays_out_until_it_has_passed(rig):
    leave_in_a_roll(rig, "c")
    assert rig.plan([rig.survey(name, **CHANGE) for name in "abc"]).rolling == ["c", "a", "b"]
    rig.roll().cordon(turn("c"))
    assert rig.roll().stop("c", "why")
    assert rig.cordoned() == ["c"]


def test_a_stopped_node_that_someone_uncordoned_needs_a_place_again(rig):
    rig.patch("a", {"metadata": {"annotations": {ROLL: FIRST_RELEASE_S_NOTE}}})
    leave_in_a_roll(rig, "b")
    with pytest.raises(GpuError, match="no more nodes may go out"):
        rig.roll().cordon(turn("a"))


@pytest.mark.parametrize("moment", ["before the cordon", "as the plugin stops"])
def test_a_pod_that_comes_after_the_plan_is_not_disturbed_without_consent(rig, moment):
    plan = rig.plan([rig.survey("a", **CHANGE)])
    plan.require_consent()
    assert plan.rolling == ["a"]

    def arrive(method, _path, body, send):
        is_due = "paused" in str(body) if moment == "as the plugin stops" else method == "PATCH"
        if is_due and not rig.pods():
            rig.add_pod("notebook", "a", tolerations=ANY_TAINT)
        return send()

    roll = rig.roll(kube=Wire(rig.cluster, arrive))
    with pytest.raises(GpuError, match="a: default/notebook began to use its GPUs after the plan"):
        roll.take_out([turn("a", has_consent=False)])
    assert not roll.stop("a", "refused")
    soon(lambda: offers_gpus(rig.node("a")), "the GPUs to come back")
    assert (list(rig.pods()), rig.cordoned()) == (["notebook"], [])


def test_a_daemonset_s_gpu_pod_needs_consent_too(rig):
    rig.add_workload("DaemonSet", "miner", "a")
    with pytest.raises(GpuError, match=r"take the GPUs from under default/miner-\w+"):
        rig.plan([rig.survey("a", **CHANGE)]).require_consent()
    with pytest.raises(GpuError, match="began to use its GPUs"):
        rig.roll().take_out([turn("a", has_consent=False)])


def test_the_safe_part_leaves_out_the_hosts_that_lack_consent(rig):
    rig.add_pod("job-a", "a")
    rig.add_pod("job-b", "b")
    surveys = [rig.survey("a", **CHANGE), rig.survey("b", **CONSENTED), rig.survey("c", gpu_replicas=2)]
    plan = rig.plan(surveys, skips_unconsented=True)
    plan.require_consent()
    assert (list(plan.held), list(plan.turns), plan.rolling) == (["a"], ["b", "c"], ["b"])


def test_the_plan_marks_what_an_eviction_costs_and_refuses_one_that_cannot_succeed(rig):
    volumes = [{"name": "scratch", "emptyDir": {}}, {"name": "shm", "emptyDir": {"medium": "Memory"}}]
    rig.add_pod("notebook", "a", volumes=volumes)
    rig.add_workload("Job", "thesis", "a", backoffLimit=0)
    rig.add_workload("Job", "retries", "a")
    rig.add_workload("Deployment", "infer", "a")
    rig.add_budget("thesis")
    plan = rig.plan([rig.survey("a", **CONSENTED)])
    notebook, thesis = (line for line in plan.lines if "warning" in line)
    assert notebook.endswith("notebook has no controller, so it will not come back; loses its local data in scratch")
    assert "PodDisruptionBudget thesis, which allows no eviction now; will not come back, as its Job thesis" in thesis
    with pytest.raises(GpuError, match=r"a: the drain cannot evict default/thesis-\w+ \(its PodDisruptionBudget"):
        plan.require_consent()
    assert not any("deletionTimestamp" in pod["metadata"] for pod in rig.pods().values())


def test_a_pod_under_two_budgets_is_refused_in_the_plan(rig):
    rig.add_workload("Deployment", "infer", "a", replicas=2)
    rig.add_budget("infer", name="one")
    rig.add_budget("infer", name="two")
    with pytest.raises(GpuError, match=r"several PodDisruptionBudgets \(one and two\)"):
        rig.plan([rig.survey("a", **CONSENTED)]).require_consent()


def test_a_budget_that_came_after_the_plan_costs_no_other_pod(rig):
    for name in ("a-notebook", "precious", "z-notebook"):
        rig.add_pod(name, "a")
    rig.add_budget("precious")
    with pytest.raises(GpuError, match=r"default/precious \(its PodDisruptionBudget allows no eviction now\)"):
        rig.roll().take_out([turn("a", seconds=0)])
    assert not rig.roll().stop("a", "blocked")
    assert [name for name, pod in rig.pods().items() if "deletionTimestamp" not in pod["metadata"]] == [
        "a-notebook",
        "precious",
        "z-notebook",
    ]
    assert rig.cordoned() == []


def test_a_budget_that_lets_one_of_two_pods_go_costs_no_unprotected_pod(rig):
    rig.add_pod("a-notebook", "a")
    rig.add_workload("Deployment", "infer", "a", replicas=2)
    rig.add_budget("infer")
    soon(lambda: rig.cluster.call("GET", f"{BUDGETS}/infer")["status"]["disruptionsAllowed"], "the budget's room")
    with pytest.raises(GpuError, match="was not drained"):
        rig.roll().take_out([turn("a", seconds=1)])
    assert "deletionTimestamp" not in rig.pods()["a-notebook"]["metadata"]


def test_a_drain_waits_for_replacements_as_the_budget_asks(rig):
    rig.patch("b", {"spec": {"unschedulable": True}})
    rig.patch("c", {"spec": {"unschedulable": True}})
    rig.add_workload("Deployment", "infer", None, replicas=2)
    rig.add_budget("infer")
    rig.patch("b", {"spec": {"unschedulable": None}})
    assert len(rig.roll().take_out([turn("a")])) == 2
    assert "a" not in {pod["spec"].get("nodeName") for pod in rig.pods().values()}


@pytest.mark.parametrize("status", [0, 429, 503])
def test_a_drain_rides_out_a_hiccup_and_does_not_call_it_a_budget(rig, status):
    rig.add_pod("job", "a")
    hiccups = [(status, json.dumps({"message": "try later"}))] * 2

    def hiccup(_method, path, body, send):
        return hiccups.pop() if is_eviction(path, body) and hiccups else send()

    roll = rig.roll(kube=Wire(rig.cluster, hiccup))
    with pytest.raises(GpuError, match=r"default/job \(the API server (did not answer|answered \d+: try later)\)"):
        roll.take_out([turn("a", seconds=0)])
    assert roll.take_out([turn("a")]) == ["default/job"]
    assert not hiccups


def test_a_drain_ends_beside_a_pod_that_tolerates_the_cordon(rig):
    rig.add_workload("Deployment", "operator", "a", gpus=0, pod_spec={"tolerations": ANY_TAINT})
    evictions = []

    def wait_for_the_replacement(_method, path, body, send):
        answer = send()
        if is_eviction(path, body):
            evictions.append(path)
            soon(
                lambda: any(pod["spec"].get("nodeName") and name not in path for name, pod in rig.pods().items()), "it"
            )
        return answer

    rig.roll(kube=Wire(rig.cluster, wait_for_the_replacement)).take_out([turn("a", evicts="all pods")])
    assert len(evictions) == 1


def test_a_gpu_pod_that_tolerates_the_cordon_is_gone_before_the_change(rig):
    rig.add_workload("Deployment", "greedy", "a", pod_spec={"tolerations": ANY_TAINT})
    rig.roll().take_out([turn("a")])
    assert not any(pod["spec"].get("nodeName") for pod in rig.pods().values())


def test_a_pod_in_a_namespace_that_is_being_deleted_is_waited_for(rig):
    namespace = "/api/v1/namespaces/leaving"
    rig.cluster.call("POST", "/api/v1/namespaces", {"metadata": {"name": "leaving"}})
    container = {"name": "job", "image": IMAGE, "resources": {"limits": {"nvidia.com/gpu": 1}}}
    pod = {"metadata": {"name": "job"}, "spec": {"nodeName": "a", "containers": [container]}}
    rig.cluster.call("POST", f"{namespace}/pods", pod)
    statuses = []

    def delete_the_namespace_first(_method, path, _body, send):
        if not path.endswith("/eviction"):
            return send()
        if not statuses:
            rig.cluster.call("DELETE", namespace)
        status, text = soon(lambda: (answer := send())[0] != 201 and answer, "the server to see the deletion")
        statuses.append(status)
        return status, text

    assert rig.roll(kube=Wire(rig.cluster, delete_the_namespace_first)).take_out([turn("a")]) == ["leaving/job"]
    assert statuses[0] == 403


def test_a_roll_reads_no_other_node_and_none_of_its_pods(rig):
    rig.add_pod("job", "a")
    rig.add_pod("bystander", "b")
    kube = Wire(rig.cluster)
    rig.roll(kube=kube).take_out([turn("a")])
    rig.roll(kube=kube).put_back("a")
    read = "".join(kube.answers)
    assert '"nodeName":"a"' in read
    assert "boot-of-a" in read
    assert '"nodeName":"b"' not in read
    assert "boot-of-b" not in read


def test_idle_nodes_go_first_and_idle_only_leaves_the_busy_ones(rig):
    rig.add_pod("job", "a")
    assert rig.plan([rig.survey(name, **CONSENTED) for name in "abc"]).rolling == ["b", "c", "a"]
    plan = rig.plan([rig.survey(name, **CONSENTED, gpu_drain="Idle_Only") for name in "abc"])
    assert (plan.rolling, list(plan.held)) == (["b", "c"], ["a"])
    assert "a: left as it is: gpu_drain is idle-only, and it runs default/job." in plan.lines
    with pytest.raises(NodeBusy, match="a is left as it is for a later run: it runs default/job"):
        rig.roll().take_out([turn("a", drain="idle-only")])
    assert "deletionTimestamp" not in rig.pods()["job"]["metadata"]


def test_waiting_needs_no_consent_and_ends_with_the_job(rig):
    rig.add_workload("Job", "thesis", "a", backoffLimit=0)
    rig.add_budget("thesis")
    (pod,) = rig.pods()
    plan = rig.plan([rig.survey("a", **CHANGE, gpu_drain="wait", gpu_drain_timeout="604800")])
    plan.require_consent()
    assert (
        plan.turns["a"].lines[0] == f"cordon, wait up to 604800 s for default/{pod} to end, and evict no pod; no reboot"
    )
    said = []

    def end_the_job(line):
        said.append((line, rig.cordoned(), offers_gpus(rig.node("a"))))
        rig.cluster.call("PATCH", f"{PODS}/{pod}/status", {"status": {"phase": "Succeeded"}})

    assert rig.roll(say=end_the_job).take_out([turn("a", has_consent=False, drain="wait")]) == []
    ((line, *state),) = said
    assert (line.startswith(f"a: cordoned, and waiting for default/{pod} to end, since "), state) == (
        True,
        [["a"], True],
    )


def test_at_its_deadline_a_wait_has_touched_nothing_though_it_has_consent(rig):
    rig.add_pod("job", "a")
    rig.add_pod("web", "a", gpus=0)
    offers = len(rig.kubelets.offers)
    with pytest.raises(NodeBusy, match=r"default/job did not end in 0 s \(gpu_drain_timeout\)"):
        rig.roll().take_out([turn("a", seconds=0, evicts="all pods", drain="wait")])
    assert not rig.roll().stop("a", "busy")
    assert not any("deletionTimestamp" in pod["metadata"] for pod in rig.pods().values())
    assert (len(rig.pods()), rig.cordoned(), len(rig.kubelets.offers)) == (2, [], offers)


def plan_of_maintenance(rig, names, **variables):
    surveys, chosen = [rig.survey(name, gpu_allow_disruption=True) for name in names], settings(**variables)
    return plan_of("maintain", surveys, chosen, Wire(rig.cluster))


def test_no_more_nodes_go_into_maintenance_than_the_batch(rig):
    with pytest.raises(GpuError, match="3 nodes would be out of service, and gpu_roll_batch is 2"):
        plan_of_maintenance(rig, "abc", gpu_maintenance="out", gpu_roll_batch=2).require_consent()


def test_other_runs_leave_a_node_in_maintenance_alone_and_count_it(rig):
    rig.roll().take_out([turn("b")])
    rig.roll().keep_out("b", "a card swap")
    site = rig.plan([rig.survey(name, **CONSENTED) for name in "ab"])
    for plan in (site, plan_of_maintenance(rig, "ab", gpu_maintenance="reboot")):
        assert (plan.rolling, list(plan.held)) == (["a"], ["b"])
        with pytest.raises(GpuError, match=r"b \(in maintenance\)"):
            plan.require_consent()
    assert not plan_of_maintenance(rig, "b", gpu_maintenance="out", gpu_maintenance_reason="a card swap").has_work
    assert list(plan_of_maintenance(rig, "abc", gpu_maintenance="in").turns) == ["b"]


def test_maintenance_finishes_a_stopped_node_that_no_longer_needs_it(rig):
    leave_in_a_roll(rig, "c")
    assert plan_of_maintenance(rig, "abc", gpu_maintenance="reboot", gpu_maintenance_if_needed=True).rolling == ["c"]


def test_a_node_that_is_uncordoned_in_the_wait_is_left_alone(rig):
    rig.add_pod("job", "a")
    rig.add_pod("web", "a", gpus=0)

    def uncordon(_line):
        rig.patch("a", {"spec": {"unschedulable": None}})
        rig.cluster.call("DELETE", f"{PODS}/job", {"gracePeriodSeconds": 0})

    with pytest.raises(NodeBusy, match="someone has uncordoned it"):
        rig.roll(say=uncordon).take_out([turn("a", evicts="all pods", drain="wait")])
    assert (list(rig.pods()), offers_gpus(rig.node("a"))) == (["web"], True)


@pytest.mark.parametrize("step", [lambda roll: roll.stop("a", "it failed"), lambda roll: roll.empty(turn("a"))])
def test_a_node_that_is_uncordoned_in_its_change_is_cordoned_again(rig, step):
    rig.roll().take_out([turn("a")])
    rig.patch("a", {"spec": {"unschedulable": None}})
    step(rig.roll())
    assert rig.cordoned() == ["a"]


def test_a_node_that_was_made_anew_since_the_plan_is_not_touched(rig):
    with pytest.raises(GpuError, match="no longer the Node that the plan was made for"):
        rig.roll().cordon(turn("a", uid="of another cluster"))
    assert rig.cordoned() == []


@pytest.mark.parametrize("drain", ["wait", "idle-only"])
@pytest.mark.parametrize("is_in_a_pod", [True, False])
def test_a_process_that_began_after_the_plan_is_a_job_whatever_its_pod_asks_for(rig, drain, is_in_a_pod):
    rig.add_pod("web", "a", gpus=0)
    roll, uid = rig.roll(), rig.pods()["web"]["metadata"]["uid"]
    roll.read_use = lambda: CardUse(frozenset([uid])) if is_in_a_pod else CardUse(strangers=("python (pid 7)",))
    with pytest.raises(NodeBusy, match="default/web" if is_in_a_pod else "python"):
        roll.take_out([turn("a", seconds=0, evicts="all pods", drain=drain)])
    assert "deletionTimestamp" not in rig.pods()["web"]["metadata"]


def test_the_batch_is_whole_while_no_node_is_out(rig):
    rig.add_pod("job", "a")
    plan = rig.plan([rig.survey(name, **CONSENTED) for name in "abc"], batch=3)
    assert (plan.rolling, plan.batch) == (["b", "c", "a"], 3)


def test_no_plugin_is_restarted_while_a_change_of_it_is_on_trial(rig):
    rig.patch("a", {"metadata": {"annotations": {"gpufleet.cluster/plugin-change": "{}"}}})
    plan = plan_of_maintenance(rig, "b", gpu_maintenance="reboot", gpu_roll_batch=3)
    rig.patch("a", {"metadata": {"annotations": {"gpufleet.cluster/plugin-change": None}}})
    with pytest.raises(GpuError, match="b: a stopped run has left a change of the plugin on trial"):
        plan.require_consent()
