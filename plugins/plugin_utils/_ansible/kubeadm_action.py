"""A host as the work on a kubeadm cluster needs it. The plan tries out what the steps then do."""

from __future__ import annotations

from urllib.parse import urlsplit

from ...module_utils._base.errors import GpuError
from ...module_utils._facts.kubeadm import ContainerdConfig, Membership
from ...module_utils._packages.job import PackageJob
from .._hostplan.containerd_toml import for_kubernetes
from .._kubeadm.config import cgroup_driver
from .._kubeadm.endpoint import endpoint_of
from .action import HostAction, TaskResult, failure_of, plain
from .package_sources import install_packages

FACTS = "gpufleet.cluster.kubeadm_facts"
HEAD, MEMBER = "__kubeadm_cluster_head", "__kubeadm_cluster_member"  # registered by the role


def is_url(manifest: str) -> bool:
    return manifest.lower().startswith(("http://", "https://"))


class KubeadmAction(HostAction):
    _requires_connection = True

    @property
    def address(self) -> str:
        return str(self._play_context.remote_addr)

    def read_membership(self) -> Membership:
        archives = self.settings["kubeadm_cluster_image_archives"]
        names = [endpoint.host] if (endpoint := endpoint_of(self.settings)) else []
        facts: Membership = plain(self.ask_node(FACTS, image_archives=archives, names=names)["record"])
        return facts

    def install_kubernetes(self, job: PackageJob, probe: bool = False) -> TaskResult:
        return install_packages(self, "kubernetes", job, probe)

    def containerd_config(self, pause_image: str) -> ContainerdConfig:
        """With the text that Kubernetes needs."""
        config: ContainerdConfig = plain(self.ask_node(FACTS, containerd_config=True)["containerd_config"])
        on_systemd = cgroup_driver(self.settings) == "systemd"
        extra = self.settings["kubeadm_cluster_containerd_settings"]
        config["text"] = for_kubernetes(config["text"], on_systemd, pause_image, extra, config["surroundings"])
        return config

    def download_manifest(self, url: str) -> str:
        """On the node, and not by kubectl, which would send its calls to the API server through the same proxy."""
        result = self.run_module_quietly("ansible.legacy.uri", url=url, return_content=True)
        if result.get("failed"):
            reason = failure_of(result)
            if password := urlsplit(url).password:
                reason = reason.replace(password, "****")
            raise GpuError(
                f"kubeadm_cluster_network cannot be fetched on this host: {reason[:300]}. "
                "Set gpu_proxy, or name a copy that the host can reach."
            )
        return str(result["content"])
