"""The goals that plan no turn: validate.yml, discover.yml, and the role dcgm_exporter."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ....module_utils._base.errors import GpuError
from ..._cluster.changes import make_changes
from ..._cluster.fleet import Fleet, refuse_bad_input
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
        return {"parts": list(PARTS), "without_ssh": "every GPU node" if "every-node" in tags else "where asked"}

    @classmethod
    def may_need_cluster(cls, settings: ClusterSettings) -> bool:
        return settings["gpu_validate_cluster"]

    def conclude(self) -> tuple[Result, Mapping[str, str]]:
        if self.settings["gpu_validate_cluster"]:
            result = validate_and_publish(self.context, lifts_gates=False)
        else:
            refuse_bad_input(surveys := self.run.surveys())
            result = publish(self.context, validate_hosts_alone(surveys, self.settings))
        errors = result["errors"]
        if errors and "every-node" in self.run.opening["tags"]:  # its one host stands for them all
            summary = f"{len(errors)} of {len(result['nodes'])} GPU nodes have an error."
            return result, {self.run.opening["hosts"][0]: f"{summary} {next(iter(errors.values()))}"}
        return result, errors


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
