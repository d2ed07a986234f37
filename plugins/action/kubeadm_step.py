"""The steps of forming a cluster that edit a config or handle a credential."""

from __future__ import annotations

import json
from typing import ClassVar

import yaml

from ..module_utils._base.errors import GpuError
from ..module_utils._base.stored import HEADER
from ..module_utils._facts.kubeadm import ADMIN, CONFIG, NETWORK_MARK
from ..plugin_utils._ansible.action import ArgumentSpec, TaskArgs, TaskResult, plain
from ..plugin_utils._ansible.kubeadm_action import HEAD, MEMBER, KubeadmAction, is_url
from ..plugin_utils._k8s.kubeconfig import reachable_at, save
from ..plugin_utils._kubeadm.cluster_plan import Member
from ..plugin_utils._kubeadm.config import init_documents, join_document, network_manifest
from ..plugin_utils._kubeadm.containerd_support import check_containerd
from ..plugin_utils._kubeadm.machine import read_file, run

# The role registers these two.
INVITATION = "__kubeadm_cluster_invitation"
CLUSTER_PLAN = "__kubeadm_cluster_plan"
STEPS = ("runtime", "init", "network", "join", "kubeconfig")
FILES = "gpufleet.cluster.managed_files"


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
        command, advertised = plain(
            [self.variables[INVITATION]["stdout"], self.variables[HEAD]["record"]["advertised_address"]]
        )
        document = join_document(self.settings, self._member["name"], command, advertised)
        self._run("kubeadm", "join", "--config", "/dev/stdin", stdin=json.dumps(document))
        return {"changed": True}

    def _kubeconfig(self) -> TaskResult:
        address, text = self.variables[CLUSTER_PLAN]["api_address"] or self.address, read_file(self, ADMIN).decode()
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
        try:
            return run(self, *command, stdin=stdin)
        except GpuError as error:
            raise GpuError(f"{error}\nThe collection undoes none of that, so fix it by hand.") from None
