"""The real playbooks and real Helm on the light tier. Its hosts are files, and already have driver and toolkit."""

import json
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from benchmarks.hosts import KINDS, OPEN, survey_of
from lab import layout
from lab.light import NODES, Kubelets, light_cluster
from lab.light.programs import IMAGE, NFD_IMAGE
from lab.process import wait_until
from support import playbooks

NAMESPACE = "nvidia-device-plugin"
# Set GPUFLEET_CHART to the folder of NVIDIA's own chart, to run the same tests on that.
CHART = os.environ.get("GPUFLEET_CHART") or str(layout.STANDINS / "chart")
ENVIRONMENT = {
    "ANSIBLE_CONNECTION_PLUGINS": str(Path(__file__).with_name("connection_plugins")),
    "ANSIBLE_COLLECTIONS_PATH": str(layout.PROJECT / "collections"),
}
HOST_VARIABLES = {
    "ansible_connection": "light_host",
    "ansible_become": False,
    "ansible_python_interpreter": "/usr/bin/python3",
}


class LightHost:
    """gpu_facts returns its `facts`. Any other module is noted, does nothing and reports a change.

    A reboot is noted too, and gives it another boot id.
    """

    def __init__(self, folder, facts):
        folder.mkdir()
        self.folder, self.facts = folder, facts
        self.answer()

    @property
    def facts(self):
        return json.loads((self.folder / "facts.json").read_text())

    @facts.setter
    def facts(self, record):
        (self.folder / "new.json").write_text(json.dumps(record))
        (self.folder / "new.json").replace(self.folder / "facts.json")

    @property
    def modules(self):
        """The short names of those that were run on it, other than gpu_facts."""
        log = self.folder / "modules"
        return log.read_text().split() if log.exists() else []

    def after_a_change(self, record):
        """Its facts become these when the next such module has run."""
        (self.folder / "next-facts.json").write_text(json.dumps(record))

    def answer(self, **by_module):
        """Such as command={"failed": True, "msg": "no"}. With {"vanishes": True} the host stops answering there."""
        (self.folder / "answers.json").write_text(json.dumps(by_module))

    def set_reachable(self, is_reachable):
        if is_reachable:
            (self.folder / "unreachable").unlink(missing_ok=True)
        else:
            (self.folder / "unreachable").touch()


class LightFleet:
    def __init__(self, cluster, folder):
        self.cluster, self.folder, self.kubelets = cluster, folder, Kubelets(cluster)
        self.hosts = {}
        # For all hosts, in every run.
        self.variables = {
            **OPEN,
            "gpu_kubeconfig": str(cluster.kubeconfig),
            "nvidia_device_plugin_chart": CHART,
            "nvidia_device_plugin_image": IMAGE,
            "nvidia_device_plugin_nfd_image": NFD_IMAGE,
            "gpu_validate_timeout": 20,
        }
        self.kubelets.add_node("control", labels={"node-role.kubernetes.io/control-plane": ""})

    def add(self, name, card="T4"):
        """`card` is part of a name in KINDS: T4 (one card), L40S (two), L4 (four), A100 (four, in MIG) or H100."""
        kind = next(number for number, kind in enumerate(KINDS) if card in kind.name)
        facts = survey_of(len(self.hosts) * len(KINDS) + kind)["facts"]
        system = facts["system"]
        system["hostname"] = name
        for gpu in facts["gpus"]:
            gpu.update(processes=[], utilization=0)
        host = self.hosts[name] = LightHost(self.folder / name, facts)
        identity = {"bootID": system["boot_id"], "machineID": system["machine_id"], "systemUUID": system["system_uuid"]}
        self.kubelets.add_node(name, lambda: self._as_kubelet_finds(name), node_info=identity)
        return host

    def _as_kubelet_finds(self, name):
        """The Node learns of a reboot when the first pod starts."""
        host = self.hosts[name]
        if "reboot" in host.modules:
            status = {"nodeInfo": {"bootID": host.facts["system"]["boot_id"]}}
            self.cluster.call("PATCH", f"{NODES}/{name}/status", {"status": status})
        return host.facts

    def play(self, playbook, *options, **keywords):
        """As playbooks.play: `hosts` sets variables host by host, and other keywords set them for all."""
        return playbooks.play(playbook, *options, "-i", self._inventory(), **self._keywords(keywords))

    def started(self, playbook, *options, **keywords):
        return playbooks.started(playbook, *options, "-i", self._inventory(), **self._keywords(keywords))

    def site(self, *options, **keywords):
        return self.play("site.yml", *options, **keywords)

    def role(self, name, *options, play=None, **keywords):
        """`play` holds more keywords of the play, such as serial."""
        roles = {"hosts": "gpu_nodes", "gather_facts": False, "roles": [f"gpufleet.cluster.{name}"], **(play or {})}
        (self.folder / "role.yml").write_text(json.dumps([roles]))
        return self.play(self.folder / "role.yml", *options, **keywords)

    def node(self, name):
        return self.cluster.call("GET", f"{NODES}/{name}")

    def offers(self):
        """By host, such as {"gpu-1": {"gpu": 4}}."""
        return {
            name: {
                resource.removeprefix("nvidia.com/"): int(count)
                for resource, count in self.node(name)["status"]["allocatable"].items()
                if resource.startswith("nvidia.com/") and count != "0"
            }
            for name in self.hosts
        }

    def pods(self, namespace=NAMESPACE):
        return self.cluster.items(f"/api/v1/namespaces/{namespace}/pods")

    def run_job(self, name, node, resource="gpu", **metadata):
        """A bare pod with the label job=NAME. It is running on return."""
        container = {"name": "job", "image": IMAGE, "resources": {"limits": {f"nvidia.com/{resource}": 1}}}
        spec = {"nodeSelector": {"kubernetes.io/hostname": node}, "containers": [container]}
        pods = "/api/v1/namespaces/default/pods"
        self.cluster.call("POST", pods, {"metadata": {"name": name, "labels": {"job": name}, **metadata}, "spec": spec})
        wait_until(lambda: self.cluster.call("GET", f"{pods}/{name}")["status"]["phase"] == "Running", name, 30)

    def helm(self, *arguments):
        command = [layout.VENV_BIN / "helm", "--kubeconfig", self.cluster.kubeconfig, "-n", NAMESPACE, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def _inventory(self):
        hosts = {name: {"light_host_folder": str(host.folder)} for name, host in self.hosts.items()}
        group = {"hosts": hosts, "vars": {**HOST_VARIABLES, **self.variables}}
        (self.folder / "hosts.json").write_text(json.dumps({"gpu_nodes": group}))
        return self.folder / "hosts.json"

    def _keywords(self, keywords):
        return {**keywords, "inventory": False, "env": ENVIRONMENT | keywords.get("env", {})}


@contextmanager
def light_fleet(*names):
    """A new cluster with a control-plane Node, and a host with one T4 for each name. Nothing is installed yet."""
    with light_cluster(controllers=True) as cluster, tempfile.TemporaryDirectory(prefix="gpufleet-hosts-") as folder:
        fleet = LightFleet(cluster, Path(folder))
        for name in names:
            fleet.add(name)
        yield fleet
