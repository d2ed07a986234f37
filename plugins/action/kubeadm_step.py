"""The steps of forming a cluster that edit a config or handle a credential."""

from __future__ import annotations

import base64
import json
import re
from typing import ClassVar

import yaml

from ..module_utils._base.errors import GpuError
from ..module_utils._base.stored import HEADER
from ..module_utils._facts.kubeadm import ADMIN, CONFIG
from ..module_utils._runtime.runtimes import CONTAINERD
from ..plugin_utils._ansible.action import MEMBER, ArgumentSpec, HostAction, TaskArgs, TaskResult, plain
from ..plugin_utils._hostplan.containerd_toml import for_kubernetes
from ..plugin_utils._k8s.kubeconfig import reachable_at, save
from ..plugin_utils._kubeadm.config import cgroup_driver, init_documents, join_document

INVITATION = "__kubeadm_cluster_invitation"  # registered by the role
TOKEN = re.compile(r"\b([a-z0-9]{6})\.[a-z0-9]{16}\b")
STEPS = ("runtime", "init", "join", "kubeconfig")


class ActionModule(HostAction):
    _requires_connection = True
    _supports_check_mode = False
    ARGUMENTS: ClassVar[ArgumentSpec] = {"step": {"type": "str", "required": True, "choices": list(STEPS)}}

    def perform(self, arguments: TaskArgs) -> TaskResult:
        return dict(getattr(self, f"_{arguments['step']}")())

    def _runtime(self) -> TaskResult:
        images = self._kubeadm("config", "images", "list", "--config", "/dev/stdin", stdin=self._init_config())
        pause = next(image for image in images.split() if "/pause:" in image)
        text = for_kubernetes(
            self._read(CONTAINERD.config) or "",
            cgroup_driver(self.settings) == "systemd",
            pause,
            self.settings["kubeadm_cluster_containerd_settings"],
        )
        return {"changed": self.ask_node("gpufleet.cluster.managed_files", files={CONTAINERD.config: text})["changed"]}

    def _init(self) -> TaskResult:
        self.ask_node("gpufleet.cluster.managed_files", files={CONFIG: self._init_config()})
        self._kubeadm("init", "--config", CONFIG, "--skip-token-print")
        return {"changed": True}

    def _join(self) -> TaskResult:
        document = join_document(self.settings, self._name, plain(self.variables[INVITATION]["stdout"]))
        self._kubeadm("join", "--config", "/dev/stdin", stdin=json.dumps(document))
        return {"changed": True}

    def _kubeconfig(self) -> TaskResult:
        address = self.settings["kubeadm_cluster_api_address"] or self._play_context.remote_addr
        save(self.settings["kubeadm_cluster_kubeconfig"], reachable_at(self._read(ADMIN) or "", address, always=True))
        return {"changed": True}

    @property
    def _name(self) -> str:
        return str(self.variables[MEMBER]["name"])

    def _init_config(self) -> str:
        version = self._kubeadm("version", "--output", "short").removeprefix("v").partition("-")[0]
        takes_jobs = "gpu_nodes" in self.variables["group_names"]
        return HEADER + str(yaml.safe_dump_all(init_documents(self.settings, self._name, takes_jobs, version)))

    def _read(self, path: str) -> str | None:
        found = self.run_module_quietly("ansible.builtin.slurp", src=path)
        if found.get("failed") and "not found" not in found["msg"].lower():
            raise GpuError(found["msg"])
        return base64.b64decode(found["content"]).decode() if "content" in found else None

    def _kubeadm(self, *words: str, stdin: str | None = None) -> str:
        done = self.run_module_quietly("ansible.legacy.command", argv=["kubeadm", *words], stdin=stdin)
        if done.get("failed") or done["rc"]:
            said = TOKEN.sub(r"\1.****", done.get("stderr") or done["msg"])[-1500:]
            raise GpuError(f"kubeadm {words[0]} failed. The collection resets nothing, so mend this by hand: {said}")
        return str(done["stdout"])
