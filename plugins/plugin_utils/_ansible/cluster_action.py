"""What the actions that reach the cluster share. The others are spared the import of its client."""

from __future__ import annotations

import os
from functools import cached_property

from ansible.constants import DEFAULT_LOCAL_TMP  # type: ignore[attr-defined]

from .._k8s.client import Kube
from .action import GpuAction
from .internal import KUBECONFIG, PLAN


class ClusterAction(GpuAction):
    @cached_property
    def kubeconfig(self) -> str | None:
        path = self.settings["gpu_kubeconfig"] or self.variables.get(KUBECONFIG, {}).get("path")
        return os.path.abspath(os.path.expanduser(path)) if path else None

    @cached_property
    def kube(self) -> Kube:
        # A fork ends without the client's own tidying, so the kubeconfig's keys go where Ansible removes them.
        return Kube(self.kubeconfig, self.settings["gpu_kube_context"], PLAN in self.variables, DEFAULT_LOCAL_TMP)
