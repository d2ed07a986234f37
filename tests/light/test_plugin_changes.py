"""Changes of the chart's values and of sharing, with real Helm under Kubernetes's real controllers.

Most tests call the plan and the rollout directly, which is ten times as fast as a playbook. Each leaves the fleet as
it found it.
"""

import itertools
import json
import subprocess
from contextlib import suppress

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.changes import make_changes
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.fleet import Fleet
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.in_use import in_use_on
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.installation import Installation
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.node_control import NodeControl
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.node_notes import due_notes
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.plugin_change import rollout
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.roll import Roll
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.node_plan import survey_node
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._intent.settings import read_intent, read_settings
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s import client
from support.light_fleet import CHART, NAMESPACE, light_fleet
from support.runs import plan_of

from lab import layout
from lab.light import NODES, PODS
from lab.light.programs import CRASHING_IMAGE, IDLE_IMAGE, IMAGE, NEWER_IMAGE, NFD_IMAGE
from lab.process import wait_until

TYPO = "registry.lab/standin:typo"
ONE_EACH = {"a": {"gpu": 1}, "b": {"gpu": 1}, "c": {"gpu": 1}}
MPS = {"gpu_sharing": "mps", "gpu_replicas": 2}
PLUGIN = f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets/nvdp-nvidia-device-plugin"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"


class Killed(BaseException):
    pass


class MortalKube(client.Kube):
    """Its run is killed before a chosen write."""

    writes_left = None

    def text(self, method, path, body=None, retry=True, **query):
        if method != "GET" and "dryRun" not in query and self.writes_left is not None:
            if self.writes_left == 0:
                raise Killed
            self.writes_left -= 1
        return super().text(method, path, body, retry, **query)


def ignore(*_arguments):
    pass


class Run:
    """The cluster's part of site.yml, without Ansible. The plan is made at once."""

    def __init__(self, fleet, hosts=None, limit=None, **variables):
        variables = {**fleet.variables, **variables}
        self.kube = MortalKube(str(fleet.cluster.kubeconfig), None)
        self.settings = read_settings(variables.get)
        self.surveys = []
        for name in limit or fleet.hosts:
            intent = read_intent(read_settings({**variables, **(hosts or {}).get(name, {})}.get))
            self.surveys.append(survey_node(name, fleet.hosts[name].facts, intent, ["plugin"], {}))
        self.plan = plan_of("site", self.surveys, self.settings, self.kube)
        self.said = []

    def go(self, writes=None):
        self.plan.require_consent()
        self.kube.writes_left = writes
        fleet = Fleet(self.surveys, self.kube.items(NODES)).without_configs_of(self.plan.held)
        installation = Installation(self.kube, self.settings)
        make_changes(installation.preparations(fleet), check_mode=False)
        context = rollout.RunContext(
            rolling=self.plan.rolling,
            held=self.plan.held,
            roll=Roll(NodeControl(self.kube, self.settings), self.settings["gpu_roll_batch"], ignore, self.said.append),
            keep_claim=ignore,
            note_node=ignore,
            forget_node=ignore,
            say=self.said.append,
            diagnose=ignore,
        )
        rollout.PluginRollout(installation, fleet, context).run()
        in_use = in_use_on(self.kube.items(NODES))
        make_changes(Installation(self.kube, self.settings).leftovers(in_use), check_mode=False)
        make_changes(due_notes(Fleet(self.surveys, self.kube.items(NODES)), self.kube), check_mode=False)
        return self


@pytest.fixture(scope="module", autouse=True)
def quick_polls():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(client, "POLL_SECONDS", 0.05)
        patch.setattr(rollout, "LEAST_SECONDS", 0)
        yield


@pytest.fixture(scope="module")
def provisioned():
    with light_fleet("a", "b", "c") as fleet:
        Run(fleet).go()
        wait_until(lambda: fleet.offers() == ONE_EACH, "the first GPUs")
        yield fleet


@pytest.fixture
def fleet(provisioned):
    provisioned.kubelets.offers.clear()
    provisioned.kubelets.ended.clear()
    yield provisioned
    for pod in provisioned.pods("default"):
        provisioned.cluster.call("DELETE", f"{PODS}/{pod['metadata']['name']}", {"gracePeriodSeconds": 0})
    Run(provisioned, gpu_roll_batch=3).go()
    assert provisioned.offers() == ONE_EACH


def most_without_gpus(fleet):
    """At any one moment of this test."""
    without, most = set(), 0
    for node, devices in fleet.kubelets.offers:
        without = without - {node} if devices else without | {node}
        most = max(most, len(without))
    return most


def touched(fleet):
    return {offer.node for offer in fleet.kubelets.offers}


def images(fleet):
    pods = [pod for pod in fleet.pods() if pod["metadata"]["name"].startswith("nvdp-nvidia-device-plugin")]
    return {pod["spec"]["containers"][-1]["image"] for pod in pods}


def status(fleet):
    return json.loads(fleet.helm("status", "nvdp", "-o", "json"))["info"]["status"]


def assert_as_before(fleet):
    assert (fleet.offers(), images(fleet), status(fleet)) == (ONE_EACH, {IMAGE}, "deployed")
    assert fleet.cluster.call("GET", PLUGIN)["spec"]["updateStrategy"]["type"] == "RollingUpdate"
    assert Run(fleet).plan.lines == []


def affinity_for(label):
    terms = [{"matchExpressions": [{"key": label, "operator": "Exists"}]}]
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"nodeSelector": {"pool": "gpu"}}, "a, b, c: the device plugin would not run there.* lacks pool=gpu"),
        ({"nodeSelector": {"kubernetes.io/hostname": "a"}}, "^b, c: .* lacks kubernetes.io/hostname=a"),
        ({"affinity": affinity_for("pool")}, "a, b, c: .* lacks pool Exists"),
        ({"podAnnotations": {"not a key": "x"}}, "the API server rejects its DaemonSet .*not a key"),
    ],
)
def test_values_that_cannot_work_are_refused_in_the_plan_for_nodes_outside_the_run_too(provisioned, values, message):
    with pytest.raises(GpuError, match=message):
        Run(provisioned, limit=["a"], nvidia_device_plugin_values=values)


def test_a_new_image_and_config_reach_one_node_and_then_a_batch_at_a_time(fleet):
    run = Run(fleet, nvidia_device_plugin_image=NEWER_IMAGE, gpu_replicas=4, gpu_roll_batch=2).go()
    assert run.said == ["Restarting the plugin on a", "Restarting the plugin on b, c"]
    assert (fleet.offers(), images(fleet)) == ({name: {"gpu": 4} for name in "abc"}, {NEWER_IMAGE})
    assert most_without_gpus(fleet) == 2
    assert fleet.cluster.call("GET", PLUGIN)["spec"]["updateStrategy"]["type"] == "RollingUpdate"


def test_site_takes_back_a_mistyped_image_with_its_config_and_the_next_run_is_green(fleet):
    secret = {"podAnnotations": {"token": "hunter2"}}
    run = fleet.site("-vvv", nvidia_device_plugin_image=TYPO, gpu_replicas=4, nvidia_device_plugin_values=secret)
    run.failed("a: it offers nothing in place of gpu=4", f"ImagePullBackOff with the image {TYPO}", "was taken back")
    assert run.errors == {"a": "plugin"}
    assert "hunter2" not in run.output
    assert (touched(fleet), fleet.offers()) == ({"a"}, ONE_EACH)
    assert "gpufleet" not in str(fleet.cluster.items(LEASES))
    fleet.site().passed().changed_nothing()


@pytest.mark.parametrize(
    ("image", "cause"), [(CRASHING_IMAGE, "this image cannot start"), (IDLE_IMAGE, "though the .* pod is Ready")]
)
def test_an_image_that_starts_and_offers_nothing_is_taken_back(fleet, image, cause):
    with pytest.raises(GpuError, match=f"(?s){cause}.*was taken back"):
        Run(fleet, nvidia_device_plugin_image=image, gpu_validate_timeout=3).go()
    assert touched(fleet) == {"a"}
    assert_as_before(fleet)


def test_a_change_that_fails_on_a_later_node_is_taken_back_from_all_one_at_a_time(fleet):
    # The stand-in plugin, as NVIDIA's, exits on a config that its cards cannot serve.
    run = Run(fleet, nvidia_device_plugin_image=NEWER_IMAGE, gpu_replicas=4, gpu_validate_timeout=3)
    run.surveys[2]["config"] = {"version": "v1", "flags": {"migStrategy": "nonsense"}}
    with pytest.raises(GpuError, match=r"(?s)^c: .*was taken back"):
        run.go()
    assert (touched(fleet), most_without_gpus(fleet)) == ({"a", "c"}, 1)
    assert_as_before(fleet)


def test_a_run_that_is_killed_at_any_write_leaves_at_most_one_node_without_gpus(fleet):
    for writes in itertools.count(1):
        with suppress(Killed):
            Run(fleet, gpu_replicas=4).go(writes)
            break
    assert writes > 4
    assert (fleet.offers(), most_without_gpus(fleet)) == ({name: {"gpu": 4} for name in "abc"}, 1)


def test_a_bad_change_that_was_killed_on_its_first_node_is_taken_back_by_the_next_run(fleet):
    change = {"nvidia_device_plugin_image": TYPO, "gpu_replicas": 4}
    with pytest.raises(Killed):
        Run(fleet, **change).go(writes=3)
    wait_until(lambda: not fleet.offers()["a"], "the first node to be paused")
    with pytest.raises(GpuError, match=r"(?s)^a: .*was taken back"):
        Run(fleet, limit=["b"], **change).go()
    assert touched(fleet) == {"a"}
    assert_as_before(fleet)


def test_an_upgrade_that_helm_fails_halfway_is_rolled_back_and_gives_up_the_lease(fleet):
    # This policy spares dry runs, so that the plan cannot foresee it.
    policy = {
        "matchConstraints": {
            "resourceRules": [
                {"apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["daemonsets"]}
            ]
        },
        "validations": [
            {
                "expression": "request.dryRun || object.spec.template.spec.containers.all(c, !c.image.endsWith(':2'))"
                " || !object.metadata.name.endsWith('discovery')",
                "message": "not that image",
            }
        ],
    }
    policies = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies"
    bindings = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings"
    fleet.cluster.call("POST", policies, {"metadata": {"name": "images"}, "spec": policy})
    binding = {"policyName": "images", "validationActions": ["Deny"]}
    fleet.cluster.call("POST", bindings, {"metadata": {"name": "images"}, "spec": binding})
    run = fleet.role("nvidia_device_plugin", nvidia_device_plugin_image=NEWER_IMAGE)
    fleet.cluster.call("DELETE", f"{bindings}/images")
    run.failed("Helm failed on the release nvdp", "not that image", "was taken back")
    assert "gpufleet" not in str(fleet.cluster.items(LEASES))
    assert touched(fleet) == set()
    assert_as_before(fleet)


def test_a_release_left_pending_is_recovered_through_helm(fleet):
    options = ("--kubeconfig", fleet.cluster.kubeconfig, "-n", NAMESPACE, "--reuse-values", "--wait")
    upgrade = [layout.VENV_BIN / "helm", "upgrade", "nvdp", CHART, "--set", "nfd.image.tag=absent", *options]
    deployments = f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments"
    with subprocess.Popen(upgrade) as process:
        wait_until(lambda: "absent" in str(fleet.cluster.items(deployments)), "the upgrade to begin")
        process.kill()
    assert "recover the release nvdp, which Helm left as pending-upgrade" in Run(fleet).go().plan.cluster
    assert "absent" not in str(fleet.cluster.items(deployments))
    assert_as_before(fleet)


def test_a_hand_edit_is_undone_one_node_at_a_time(fleet):
    edit = {"metadata": {"annotations": {"edited": "by hand"}}}
    fleet.cluster.call("PATCH", PLUGIN, {"spec": {"template": edit}})
    wait_until(lambda: str(fleet.pods()).count("by hand") == 3 and fleet.offers() == ONE_EACH, "the edit to spread")
    fleet.kubelets.offers.clear()
    assert len(Run(fleet).go().said) == 3
    assert "by hand" not in str(fleet.pods())
    assert_as_before(fleet)


def test_mps_jobs_end_only_with_the_consent_of_their_host_at_the_moment_of_the_change(fleet):
    hosts = {"c": MPS}
    Run(fleet, hosts).go()
    leaving_mps = Run(fleet)
    fleet.run_job("late", "c")
    with pytest.raises(GpuError, match="default/late"):
        leaving_mps.go()
    assert (fleet.offers()["c"], fleet.node("c")["spec"].get("unschedulable")) == ({"gpu": 2}, None)

    fleet.kubelets.ended.clear()
    # This changes the release's values, and no pod of it.
    assert Run(fleet, hosts, nvidia_device_plugin_values={"unused": True}).go().said == []
    assert [host for host, _why in Run(fleet, hosts, nvidia_device_plugin_image=NEWER_IMAGE).plan.unconsented] == ["c"]
    assert fleet.kubelets.ended == []

    Run(fleet, {"c": {**MPS, "gpu_allow_disruption": True}}, nvidia_device_plugin_image=NEWER_IMAGE).go()
    daemon = next(pod for pod in fleet.kubelets.ended if "nvdp-mps-" in pod)
    assert fleet.kubelets.ended.index("default/late") < fleet.kubelets.ended.index(daemon)
    assert (fleet.offers()["c"], fleet.node("c")["spec"].get("unschedulable")) == ({"gpu": 2}, None)


def test_someone_elses_release_is_taken_over_node_by_node_and_given_back_if_that_fails():
    with light_fleet("a", "b") as fleet:
        values = {
            "image": dict(zip(("repository", "tag"), IMAGE.split(":"), strict=True)),
            "gfd": {"enabled": True},
            "nfd": {"image": dict(zip(("repository", "tag"), NFD_IMAGE.split(":"), strict=True))},
            "config": {"name": "theirs", "default": "any"},
        }
        (fleet.folder / "values.json").write_text(json.dumps(values))
        fleet.helm("install", "nvdp", CHART, "--create-namespace", "-f", fleet.folder / "values.json")
        configs = {"metadata": {"name": "theirs"}, "data": {"any": "version: v1"}}
        fleet.cluster.call("POST", f"/api/v1/namespaces/{NAMESPACE}/configmaps", configs)
        theirs = {"a": {"gpu": 1}, "b": {"gpu": 1}}
        wait_until(lambda: fleet.offers() == theirs, "their plugin")
        fleet.variables["nvidia_device_plugin_take_over"] = True
        with pytest.raises(GpuError, match="b: it would lose the plugin"):
            Run(fleet, limit=["a"])
        with pytest.raises(GpuError, match="was taken back"):
            Run(fleet, nvidia_device_plugin_image=TYPO).go()
        wait_until(lambda: fleet.offers() == theirs, "their plugin again")
        assert json.loads(fleet.helm("get", "values", "nvdp", "-o", "json")) == values
        assert "gpufleet" not in str(fleet.node("a")["metadata"]["labels"])
        Run(fleet, gpu_replicas=2).go()
        assert (fleet.offers(), most_without_gpus(fleet)) == ({"a": {"gpu": 2}, "b": {"gpu": 2}}, 1)
