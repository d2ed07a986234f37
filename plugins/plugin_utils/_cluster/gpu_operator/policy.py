"""The GPU Operator's ClusterPolicy: which parts of a node it leaves to the host, and where it reads its configs."""

from __future__ import annotations

from typing import NamedTuple

from ..._k8s.client import Kube
from ..._k8s.objects import KubeObject
from .operands import is_turned_off

POLICIES = "/apis/nvidia.com/v1/clusterpolicies"


class ClusterPolicy(NamedTuple):
    namespace: str
    spec: KubeObject

    def has(self, section: str) -> bool:
        """The Operator takes a section that says nothing for one that is on."""
        return bool(self._section(section).get("enabled", True))

    def configmap(self, section: str) -> str | None:
        """Of devicePlugin or migManager."""
        return str((self._section(section).get("config") or {}).get("name") or "") or None

    def default_config(self, section: str) -> str | None:
        return str((self._section(section).get("config") or {}).get("default") or "") or None

    def manages_mig_of(self, node: KubeObject) -> bool:
        return self.has("migManager") and not is_turned_off("mig-manager", node)

    @property
    def mig_strategy(self) -> str:
        return str(self._section("mig").get("strategy") or "none")

    @property
    def tolerations(self) -> list[KubeObject]:
        return list(self._section("daemonsets").get("tolerations") or [{"key": "nvidia.com/gpu", "operator": "Exists"}])

    @property
    def device_list(self) -> str:
        """How its plugin tells the runtime of a container's GPUs. A config file cannot change that."""
        variables = {entry["name"]: entry.get("value") for entry in self._section("devicePlugin").get("env") or ()}
        return str(variables.get("DEVICE_LIST_STRATEGY") or ("cdi-cri" if self.has("cdi") else "envvar"))

    def _section(self, name: str) -> KubeObject:
        return dict(self.spec.get(name) or {})


def read_policy(kube: Kube) -> ClusterPolicy | None:
    """None until an Operator has taken one up. It ignores all but the first."""
    for policy in (kube.get(POLICIES) or {}).get("items") or ():
        status = policy.get("status") or {}
        if status.get("namespace") and status.get("state") != "ignored":
            return ClusterPolicy(status["namespace"], policy["spec"])
    return None
