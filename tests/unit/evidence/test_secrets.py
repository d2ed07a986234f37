"""Secrets and names, planted wherever a bundle reads."""

import json
import random
import string

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._evidence.anonymity import anonymous
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._evidence.bundle import as_files, from_files
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._evidence.stored_cluster import StoredCluster
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._text.redaction import without_credentials
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.validation import validate
from support.api import over_ssh
from support.bundles import AT_ONCE, bundle_of, evidence_of
from support.recorded_cluster import CRASHING, GPU, Cluster

# The ways in which a program shows a credential.
FORMS = (
    "password={}",
    'DB_PASSWORD="{} and more"',
    '{{"apiKey": "{}"}}',
    r"{{\"client_secret\":\"{}\"}}",
    "token: {}",
    "--registry-password {}",
    "Authorization: Bearer {}",
    "Authorization: Basic {}==",
    "https://robot:{}@registry.example/v2",
    "https://robot:p@ss{}@registry.example/v2",
    "eyJhbGciOiJSUzI1NiJ9.{}.signature",
    "hf_{}",
    "authorization: token {}",
    "Authorization: ApiKey {}",
    "password=ab&{}",
    "password => {}",
    "https://robot:a/b+{}@proxy.example",
    '{{"auth":"{}"}}',
    "client-key-data: {}",
    "DB_PASS={}",
    "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
)


class Planter:
    def __init__(self, seed):
        self.random, self.planted = random.Random(seed), []

    def bare(self):
        self.planted.append("S3" + "".join(self.random.choices(string.ascii_letters + string.digits, k=22)))
        return self.planted[-1]

    def shown(self):
        return " error: ".join(form.format(self.bare()) for form in self.random.sample(FORMS, 3))

    def in_metadata(self, item):
        applied = json.dumps({"env": self.bare()})
        item["metadata"]["annotations"] = {
            "kubectl.kubernetes.io/last-applied-configuration": applied,
            "own": self.bare(),
        }

    def in_spec(self, spec):
        for container in spec["containers"]:
            container["env"] = [*container.get("env", ()), {"name": "ANYTHING", "value": self.bare()}]
            container["args"] = ["--url", self.bare()]
            container["livenessProbe"] = {"httpGet": {"httpHeaders": [{"name": "X", "value": self.bare()}]}}
            container["lifecycle"] = {"postStart": {"exec": {"command": [self.bare()]}}}
        spec["initContainers"] = [{"name": "init", "command": [f"login {self.bare()}", self.bare()]}]
        spec["volumes"] = [*spec.get("volumes", ()), {"name": "v", "csi": {"volumeAttributes": {"key": self.bare()}}}]
        spec["volumes"].append({"name": "e", "ephemeral": {"volumeClaimTemplate": {"metadata": {"name": self.bare()}}}})


def sick_cluster():
    cluster = Cluster()
    cluster.plugin_is(**json.loads(json.dumps(CRASHING)))
    for name, resources in (("job", {"limits": {GPU: "1"}}), ("web", {})):
        spec = {"nodeName": "node1", "containers": [{"name": "main", "resources": resources}]}
        cluster.add("pods", {"metadata": {"name": name, "namespace": "team", "uid": name}, "spec": spec, "status": {}})
    return cluster


def raw_with(text):
    smi = {"-q -x": {"status": 1, "text": text()}}
    return {"is_root": True, "nvidia_smi": smi, "kernel_log": text(), "kernel_history": text(), "cleared_xids": []}


@pytest.mark.parametrize("seed", range(20))
def test_no_planted_secret_reaches_a_bundle_or_a_finding(seed):
    cluster, plant = sick_cluster(), Planter(seed)
    for kind in ("nodes", "pods", "daemonsets", "configmaps", "runtimeclasses"):
        for item in cluster.objects[kind]:
            plant.in_metadata(item)
            if kind in ("pods", "daemonsets"):
                plant.in_spec(item["spec"].get("template", item)["spec"] if kind == "daemonsets" else item["spec"])
    cluster.node["metadata"]["annotations"]["gpufleet.cluster/cures"] = json.dumps({"format": 1, "note": plant.shown()})
    cluster.node["status"]["conditions"] = [{"type": "Ready", "status": "True", "message": plant.shown()}]
    cluster.node["spec"] = {"providerID": f"aws:///{plant.bare()}"}
    cluster.labels["nvidia.com/device-plugin.config"] = "shared"
    cluster.objects["configmaps"][0]["data"] |= {
        "commented": f"# {plant.bare()}\nversion: v1\nmine: {plant.bare()}",
        "text": plant.bare(),
        "broken": f"a: [{plant.bare()}",
    }
    cluster.objects["pods"][-2]["metadata"]["labels"] = {"own": plant.bare()}
    cluster.plugin_pod["status"]["containerStatuses"][0]["lastState"]["terminated"]["message"] = plant.shown()
    cluster.warn(cluster.plugin_pod, plant.shown())
    cluster.warn(
        cluster.add("deployments", {"metadata": {"name": "other"}, "spec": {"template": {"spec": {"containers": []}}}}),
        plant.bare(),
    )
    own_variable = cluster.plugin_pod["spec"]["containers"][-1]["env"][-1]["value"]
    cluster.log = f"started with {own_variable}\n{plant.shown()}"
    survey = over_ssh(cluster.case)
    survey["facts"]["runtime"]["message"], survey["facts"]["platform"]["apt_faults"] = plant.shown(), [plant.shown()]
    report = f"{plant.shown()}\n        Name     : python train.py {plant.bare()}\n{own_variable}"
    host = evidence_of("node1", survey["facts"], raw_with(plant.shown), bug_report=report)

    content = "\n".join(as_files(bundle_of(cluster, [survey], [host])).values())
    (live,) = validate(cluster, AT_ONCE, [survey], False)
    assert "plugin.crashing" in [finding.id for finding in live.verdict.findings]
    assert [secret for secret in plant.planted if secret in content + str(live.verdict.findings)] == []
    assert ("started with WITHHELD" in content, '"web"' in content) == (True, False)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_a_credential_is_withheld(form):
    assert "Zx9" not in without_credentials(f"before {form.format('Zx9' * 8)} after")


@pytest.mark.parametrize(
    "text",
    [
        "failed to fetch anonymous token: unexpected status: 401 Unauthorized",
        'MountVolume.SetUp failed for volume "x": secret "regcred" not found',
        "pulling nvcr.io/nvidia/plugin@sha256:0123 from https://nvcr.io/v2/nvidia/plugin@sha256:0123",
        "the pod sk-learn-training-job-abc12 on sk-bratislava-gpu-01",
        "no basic authentication credentials",
    ],
)
def test_a_sentence_about_credentials_stays(text):
    assert without_credentials(text) == text


def test_an_anonymous_bundle_has_no_name_address_or_serial_and_the_same_findings():
    cluster = sick_cluster()
    private = ["node1", "corp.acme.org", "10.20.30.40", "fd00:1::40", "b8:ce:f6:01:02:03", "1320000012345"]
    private += ["a1b2c3d4-0123-4567-89ab-0123456789ab", "BOARD77123", "192.168.7.7"]
    addresses = [{"type": "InternalIP", "address": private[2]}, {"type": "Hostname", "address": "node1.corp.acme.org"}]
    cluster.node["status"]["addresses"] = addresses
    cluster.log = said = f"error: dial {private[8]}:443 from [{private[3]}] {private[4]} GPU-{private[6]} on etcd-node1"
    survey = over_ssh(cluster.case)
    survey["facts"]["gpus"][0] |= {"serial": private[5], "uuid": f"GPU-{private[6]}", "vbios": "90.4.38.0"}
    raw = raw_with(lambda: f"NVRM: Xid (PCI:0000:3b:00): 48 at 12:30:45, {private[5]} driver 535.261.03 {said}")
    host = evidence_of("node1", survey["facts"], raw, bug_report=f"Serial Number: {private[7]}\nldap.corp.acme.org")

    files = as_files(anonymous(bundle_of(cluster, [survey], [host])))
    content = "\n".join([*files, *files.values()])
    assert [text for text in private if text in content] == []
    assert [
        text for text in ("(PCI:0000:3b:00): 48 at 12:30:45", "535.261.03", "90.4.38.0") if text not in content
    ] == []
    bundle = from_files(files)
    renamed = {**survey, "host": "host-1", "facts": bundle["hosts"][0]["facts"]}
    (judged,) = validate(StoredCluster(bundle["cluster"]), AT_ONCE, [renamed], False)
    assert [finding.id for finding in judged.verdict.findings] == cluster.ids(survey)
    assert "etcd-host-1" in judged.verdict.findings[0].message


def test_a_name_that_is_a_plain_word_leaves_the_note_of_a_roll_too():
    cluster = Cluster()
    note = {"format": 1, "cordoned": True, "reason": "gandalf is rebooted", "place": "gandalf"}
    cluster.node["metadata"]["annotations"] = {"gpufleet.cluster/roll": json.dumps(note)}
    survey = over_ssh(cluster.case, "gandalf")
    bundle = anonymous(bundle_of(cluster, [survey], [evidence_of("gandalf", survey["facts"])]))
    assert "gandalf" not in json.dumps(bundle["cluster"])


@pytest.mark.parametrize("name", ["compute", "product", "working", "api", "t4", "k8s", "gpu", "shared", "gpu-0"])
def test_a_name_that_is_also_a_word_of_the_cluster_changes_no_finding(name):
    cluster = Cluster()
    cluster.node["metadata"]["name"] = name
    for pod in cluster.objects["pods"]:
        pod["spec"]["nodeName"] = name
    survey = over_ssh(cluster.case, name)
    said = "https://api.prod.acme.com:6443 PROD.ACME.COM mac:b8:ce:f6:01:02:03 enxb8cef6010203 fd00::5: no ip-10-1-2-3"
    bundle = anonymous(bundle_of(cluster, [survey], [evidence_of(name, survey["facts"], bug_report=said)]))
    (host,) = bundle["hosts"]
    assert [word for word in ("acme", "b8:ce", "b8ce", "fd00", "10-1") if word in host["bug_report"].lower()] == []
    (judged,) = validate(
        StoredCluster(bundle["cluster"]), AT_ONCE, [survey | {"host": host["host"], "facts": host["facts"]}], False
    )
    assert [finding.id for finding in judged.verdict.findings] == cluster.ids(survey)
    assert (host["host"] == name) == (name in ("k8s", "gpu"))
