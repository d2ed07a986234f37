"""The goals that plan no turn: validate.yml, discover.yml, and the role dcgm_exporter."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path

from ....module_utils._base.errors import GpuError
from ..._cluster.changes import make_changes
from ..._cluster.fleet import Fleet, refuse_bad_input
from ..._evidence.replay import MALFORMED, judge_bundle, load_bundle
from ..._evidence.stored_cluster import StoredCluster
from ..._hostplan.work import PARTS
from ..._intent.setting_types import ClusterSettings
from ..._k8s.client import NODES
from ..._validate.hosts_alone import validate_hosts_alone
from ..context import Result
from ..goal import Goal
from ..run import Surveying
from ..verdicts import publish, validate_and_publish


class Validate(Goal):
    @classmethod
    def surveying(cls, settings: ClusterSettings, tags: Sequence[str]) -> Surveying:
        needs_no_host = "every-node" in tags or settings["gpu_validate_bundle"]
        return {"parts": list(PARTS), "without_ssh": "every GPU node" if needs_no_host else "where asked"}

    @classmethod
    def may_need_cluster(cls, settings: ClusterSettings) -> bool:
        return settings["gpu_validate_cluster"]

    def conclude(self) -> tuple[Result, Mapping[str, str]]:
        if bundle := self.settings["gpu_validate_bundle"]:
            result = self._judge_bundle(Path(os.path.expanduser(bundle)))
        elif self.settings["gpu_validate_cluster"]:
            result = validate_and_publish(self.context, lifts_gates=False)
        else:
            refuse_bad_input(surveys := self.run.surveys())
            result = publish(self.context, validate_hosts_alone(surveys, self.settings))
        errors = result["errors"]
        if errors and (bundle or "every-node" in self.run.opening["tags"]):  # one host stands for them all
            summary = f"{len(errors)} of {len(result['nodes'])} GPU nodes have an error."
            return result, {self.run.opening["hosts"][0]: f"{summary}\n{next(iter(errors.values()))}"}
        return result, errors

    def _judge_bundle(self, path: Path) -> Result:
        context = self.context
        refuse_bad_input(self.run.surveys())
        try:
            bundle = load_bundle(path)
            cluster = (
                StoredCluster(bundle["cluster"]) if bundle["cluster"] and self.may_need_cluster(self.settings) else None
            )
            judged = judge_bundle(bundle, cluster, context.warn)
            if cluster:
                context.kube = cluster  # the reports ask it for its pods
            time = datetime.fromisoformat(bundle["time"])
            context.say(f"The bundle was collected on {time:%Y-%m-%d at %H:%M} UTC.")
            return publish(context, judged, time=time)
        except GpuError as error:
            raise GpuError(
                f"gpu_validate_bundle is {path}, which cannot be judged. {str(error).rstrip('.')}."
            ) from error
        except MALFORMED as error:
            raise GpuError(f"gpu_validate_bundle is {path}, whose content is damaged: {error!r:.200}.") from error


class Discover(Goal):
    @classmethod
    def surveying(cls, settings: ClusterSettings, tags: Sequence[str]) -> Surveying:
        return {"parts": list(PARTS)}


class Exporter(Goal):
    @classmethod
    def surveying(cls, settings: ClusterSettings, tags: Sequence[str]) -> Surveying:
        return {"parts": [], "must_answer": True}

    def conclude(self) -> tuple[Result, Mapping[str, str]]:
        context, surveys = self.context, self.run.surveys()
        refuse_bad_input(surveys)
        if not context.installation.serves_gpus:
            raise GpuError("dcgm-exporter runs where this collection's device plugin does. Install that first.")
        members = Fleet(surveys, context.kube.items(NODES)).members
        changes = context.installation.exporter_changes(members, self.settings["dcgm_exporter_enabled"] is not False)
        if changes and not context.is_preview:
            context.take_claim()
        return dict(make_changes(changes, context.is_preview)), {}
