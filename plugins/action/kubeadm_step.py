"""The steps of forming a cluster that edit a config or handle a credential."""

from __future__ import annotations

import base64
import json
import re
from typing import ClassVar

import yaml

from ..module_utils._base.errors import GpuError
from ..module_utils._base.stored import HEADER
from ..module_utils._facts.kubeadm import ADMIN, CONFIG, NETWORK_MARK
from ..plugin_utils._ansible.action import ArgumentSpec, TaskArgs, TaskResult, plain
from ..plugin_utils._ansible.kubeadm_action import MEMBER, KubeadmAction, is_url
from ..plugin_utils._k8s.kubeconfig import reachable_at, save
from ..plugin_utils._kubeadm.cluster_plan import Member
from ..plugin_utils._kubeadm.config import init_documents, join_document, network_manifest
from ..plugin_utils._kubeadm.containerd_support import check_containerd

INVITATION, CLUSTER_PLAN = "__kubeadm_cluster_invitation", "__kubeadm_cluster_plan"  # registered by the role
TOKEN = re.compile(r"\b([a-z0-9]{6})\.[a-z0-9]{16}\b")
STEPS = ("runtime", "init", "network", "join", "kubeconfig")
FILES = "gpufleet.cluster.managed_files"
# kubeadm and kubectl talk only to the cluster. kubeadm would also copy a proxy into the control plane's pods.
WITHOUT_PROXY = ("env", *(f"--unset={name}" for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")))


class ActionModule(KubeadmAction):
    _supports_check_mode = False
    ARGUMENTS: ClassVar[ArgumentSpec] = {"step": {"type": "str", "required": True, "choices": list(STEPS)}}

    def perform(self, arguments: TaskArgs) -> TaskResult:
        return dict(getattr(self, f"_{arguments['step']}")())

    def _runtime(self) -> TaskResult:
        images = self._run("kubeadm", "config", "images", "list", "--config", "/dev/stdin", stdin=self._init_config())
        config = self.containerd_config(next(image for image in images.split() if "/pause:" in image))
        # The plan does not know containerd's version where apt has no lists yet.
        check_containerd(config["surroundings"]["release"], self._member["work"]["details"]["version"])
        return {"changed": self.ask_node(FILES, files={config["path"]: config["text"]})["changed"]}

    def _init(self) -> TaskResult:
        self.ask_node(FILES, files={CONFIG: self._init_config()})
        self._run("kubeadm", "init", "--config", CONFIG, "--skip-token-print")
        return {"changed": True}

    def _network(self) -> TaskResult:
        manifest = network_manifest(self.settings)
        if manifest and is_url(manifest):
            self._run("kubectl", "apply", "--kubeconfig", ADMIN, "--filename=-", stdin=self.download_manifest(manifest))
        elif manifest:
            self._run("kubectl", "apply", "--kubeconfig", ADMIN, "--filename", manifest)
        self.ask_node(FILES, files={NETWORK_MARK: HEADER})
        return {"changed": True}

    def _join(self) -> TaskResult:
        document = join_document(self.settings, self._member["name"], plain(self.variables[INVITATION]["stdout"]))
        self._run("kubeadm", "join", "--config", "/dev/stdin", stdin=json.dumps(document))
        return {"changed": True}

    def _kubeconfig(self) -> TaskResult:
        address = self.variables[CLUSTER_PLAN]["api_address"] or self._play_context.remote_addr
        text = base64.b64decode(self.ask_node("ansible.builtin.slurp", src=ADMIN)["content"]).decode()
        save(self.settings["kubeadm_cluster_kubeconfig"], reachable_at(text, plain(address), always=True))
        return {"changed": True}

    @property
    def _member(self) -> Member:
        member: Member = plain(self.variables[MEMBER])
        return member

    def _init_config(self) -> str:
        version = self._run("kubeadm", "version", "--output", "short").removeprefix("v").partition("-")[0]
        takes_jobs = "gpu_nodes" in self.variables["group_names"]
        documents = init_documents(self.settings, self._member["name"], takes_jobs, version)
        return HEADER + str(yaml.safe_dump_all(documents))

    def _run(self, *command: str, stdin: str | None = None) -> str:
        done = self.run_module_quietly("ansible.legacy.command", argv=[*WITHOUT_PROXY, *command], stdin=stdin)
        if done.get("failed") or done["rc"]:
            said = TOKEN.sub(r"\1.****", done.get("stderr") or done["msg"])[-1500:]
            raise GpuError(
                f"{' '.join(command[:2])} failed. The collection resets nothing, so fix this by hand: {said}"
            )
        return str(done["stdout"])
