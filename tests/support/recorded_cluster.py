"""A cluster in memory around a recorded case, for tests to break and validate."""

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.validation import validate

from support.api import Api, over_ssh
from support.bundles import from_a_bundle
from support.cases import CASES, node_of, settings

GPU = "nvidia.com/gpu"
SHARED_T4 = CASES["v0.20.0/1xt4/off/none/ts4"]
PLUGIN, GFD = "nvidia-device-plugin-ctr", "gpu-feature-discovery-ctr"
EXITED = {"terminated": {"exitCode": 1, "reason": "Error"}}
CRASHING = {"ready": False, "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": EXITED}
NOW = settings(gpu_validate_timeout=0)


class Cluster(Api):
    """One node of a recorded case, served by NVIDIA's chart."""

    def __init__(self, case=SHARED_T4, has_gfd=True, **spec):
        super().__init__()
        self.case, self.node = case, self.add("nodes", node_of(case))
        self.labels = self.node["metadata"]["labels"]
        self.plugin = self.daemonset(PLUGIN, case["plugin_version"], case.get("env"), **spec)
        self.configure(self.plugin, {"shared": case["config"]}, FALLBACK_STRATEGIES="named,single")
        self.plugin_pod = self.pod(self.plugin)
        if has_gfd:
            self.gfd = self.daemonset(GFD, case["plugin_version"])
            self.pod(self.gfd)

    def plugin_is(self, **status):
        self.objects["pods"].remove(self.plugin_pod)
        self.plugin_pod = self.pod(self.plugin, **status) if status else None

    def offers(self, allocatable, capacity=None):
        self.node["status"] = {"allocatable": {GPU: str(allocatable)}, "capacity": {GPU: str(capacity or allocatable)}}

    def judged(self, survey=None):
        surveys = [survey or over_ssh(self.case)]
        (judged,) = validate(self, NOW, surveys, False)
        asked = list(self.requests)
        assert from_a_bundle(self, surveys) == [judged.verdict.findings]
        self.requests = asked
        return judged

    def ids(self, survey=None):
        return [finding.id for finding in self.judged(survey).verdict.findings]

    def error(self, survey=None):
        (error,) = [finding for finding in self.judged(survey).verdict.findings if finding.severity == "error"]
        return error


def fleet_of(size):
    cluster = Cluster()
    for name in (f"node{n}" for n in range(2, size + 1)):
        cluster.add("nodes", {**cluster.node, "metadata": {"name": name, "labels": cluster.labels}})
        cluster.pod(cluster.plugin, name)
        cluster.pod(cluster.gfd, name)
    return cluster
