"""Copy a control plane's kubeconfig to where it lasts only as long as this run."""

from __future__ import annotations

import base64
from typing import ClassVar

from ..module_utils._base.errors import GpuError
from ..module_utils._runtime.runtimes import KUBECONFIGS
from ..plugin_utils._ansible.action import ArgumentSpec, GpuAction, TaskArgs, TaskResult, private_file
from ..plugin_utils._k8s.kubeconfig import reachable_at


class ActionModule(GpuAction):
    _requires_connection = True
    ARGUMENTS: ClassVar[ArgumentSpec] = {"required": {"type": "bool", "default": True}}

    def perform(self, arguments: TaskArgs) -> TaskResult:
        for path in KUBECONFIGS:
            result = self.run_module_quietly("ansible.builtin.slurp", src=path)
            if not result.get("failed"):
                text = base64.b64decode(result["content"]).decode()
                return {"path": private_file(reachable_at(text, self._play_context.remote_addr))}
        if not arguments["required"]:
            return {}
        raise GpuError(f"{self._task.delegate_to}: none of {', '.join(KUBECONFIGS)} can be read. Set gpu_kubeconfig.")
