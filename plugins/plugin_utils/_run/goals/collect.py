"""collect.yml: write a bundle of what the hosts and the cluster show. It changes neither."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from ....module_utils._base.errors import GpuError
from ..._cluster.fleet import refuse_bad_input
from ..._evidence.anonymity import anonymous
from ..._evidence.archive import write_archive
from ..._evidence.bundle import Bundle, as_files, without_secrets
from ..._evidence.replay import MALFORMED, judge_bundle
from ..._evidence.stored_cluster import CopyingCluster
from ..._hostplan.survey import Survey, surveyed
from ..._intent.setting_types import ClusterSettings
from ..context import Result
from ..goal import Goal
from ..host_evidence import new_bundle
from ..run import Surveying


class Collect(Goal):
    @classmethod
    def surveying(cls, settings: ClusterSettings, tags: Sequence[str]) -> Surveying:
        names_cluster = settings["gpu_kubeconfig"] or settings["gpu_kube_context"]
        without_ssh = "no-inventory" in tags and names_cluster
        return {"parts": [], "keeps_raw": "first", "without_ssh": "every GPU node" if without_ssh else "where asked"}

    @classmethod
    def may_need_cluster(cls, settings: ClusterSettings) -> bool:
        return settings["gpu_validate_cluster"]

    def conclude(self) -> tuple[Result, Mapping[str, str]]:
        refuse_bad_input(surveys := self.run.surveys())
        bundle = new_bundle(self.context, surveys)
        failures = {survey["host"]: survey["reason"] for survey in surveys if survey["kind"] == "unreachable"}
        credentials: set[str] = set()
        try:
            credentials = self._add_cluster(bundle, surveys)
        except GpuError as error:
            if not surveyed(surveys):
                raise
            bundle["why_no_cluster"] = "it could not be read"  # the message names the kubeconfig and its server
            why = f"The bundle holds no cluster. {error}"
            if self.settings["gpu_kubeconfig"] or self.settings["gpu_kube_context"]:
                failures.setdefault(surveys[0]["host"], why)
            else:
                self.context.warn(why)
        bundle = without_secrets(bundle, credentials)
        path = self._write(anonymous(bundle) if self.settings["gpu_collect_anonymous"] else bundle)
        return {"changed": True, "path": str(path)}, failures

    def _add_cluster(self, bundle: Bundle, surveys: Sequence[Survey]) -> set[str]:
        """Return the credentials that its pods have."""
        read = [survey["facts"] for survey in surveyed(surveys)]
        is_named = self.settings["gpu_kubeconfig"] or self.settings["gpu_kube_context"]
        is_expected = is_named or not read or any(facts["kubelet"]["is_running"] for facts in read)
        if not (self.settings["gpu_validate_cluster"] and is_expected):
            bundle["why_no_cluster"] = "gpu_validate_cluster is off" if is_expected else "no host runs kubelet"
            return set()
        processes = (process for facts in read for gpu in facts["gpus"] for process in gpu["processes"])
        cluster = CopyingCluster(self.context.kube, {uid for each in processes if (uid := each.get("pod_uid"))})
        try:
            judge_bundle(bundle, cluster, lambda _message: None)  # for the configs and logs that it asks for
        except MALFORMED as error:  # such a bundle is wanted most of all
            self.context.warn(f"Validation fails on these nodes, so the bundle may lack some logs: {error!r}")
        bundle["cluster"] = cluster.snapshot
        return cluster.credentials

    def _write(self, bundle: Bundle) -> Path:
        name = self.settings["gpu_collect_output"] or f"gpufleet-bundle-{datetime.now(UTC):%Y%m%d-%H%M%S}.tar.gz"
        path = Path(os.path.expanduser(name)).absolute()
        if self.context.is_preview:
            self.context.say(f"Without --check, the bundle would be written to {path}.")
            return path
        try:
            write_archive(path, as_files(bundle))
        except (GpuError, OSError) as error:
            raise GpuError(f"The bundle was not written to gpu_collect_output: {error}") from error
        read = [host for host in bundle["hosts"] if host["facts"]]
        lines = [f"The bundle is in {path}. Hosts read: {len(read)}."]
        if why := bundle["why_no_cluster"]:
            lines.append(f"It holds no cluster, as {why}.")
        if any(host["raw"] and not host["raw"]["is_root"] for host in read):
            lines.append("Without root, the container runtime and perhaps the kernel's log were not read.")
        if not self.settings["gpu_collect_anonymous"]:
            lines.append("It names your hosts, addresses and serials. To replace those, set gpu_collect_anonymous.")
        self.context.show(lines)
        return path
