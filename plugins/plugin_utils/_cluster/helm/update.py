"""Bringing one Helm release to its wanted values, and back to the last good ones.

An update that gives the plugin's pods a new template is gradual: `begin` leaves the running pods alone, the caller
restarts them node by node, and `finish` gives the DaemonSets their usual update strategy again.
"""

from __future__ import annotations

from functools import cached_property

from ....module_utils._base.errors import GpuError
from ....module_utils._base.values import Document, merged
from ..._k8s.client import Kube
from ..._k8s.objects import KubeObject
from ..._nvidia.stacks import Stack
from ..dra_release import RELEASE as DRA_RELEASE
from ..node_marks import release_for
from ..releases import MARKER
from .client import CHECK_THE_CHART, DEPLOYED, FAILED, SUPERSEDED, UNINSTALLING, Helm, HelmError, Release, Revision
from .objects import HOLD, Comparison, ReleaseObjects, program_of_daemonset
from .source import Chart

ON_TRIAL = "trial"  # under the marker, in a revision that has not reached all its nodes


class ReleaseUpdate:
    def __init__(self, kube: Kube, helm: Helm, name: str, live: Release | None, chart: Chart, values: Document) -> None:
        self.name = name
        self.live = live
        self._helm = helm
        self._chart = chart
        self._values = values
        self._objects = ReleaseObjects(kube, helm.namespace, name)
        self.needs_helm = live is None or live.status != DEPLOYED or live.current.values != values

    @property
    def label(self) -> str:
        """What its Nodes have under the label that names their release."""
        return release_for(self.name, None, Stack.DRA if self.name == DRA_RELEASE else Stack.PLUGIN)

    @property
    def titles(self) -> list[str]:
        """Empty if there is nothing to do."""
        titles = []
        if self.live and self.live.status != DEPLOYED:
            titles.append(f"recover the release {self.name}, which Helm left as {self.live.status}")
        for edit in self._hand_edits:
            titles.append(f"undo edits to the {edit.title}" if edit.live else f"restore the deleted {edit.title}")
        if self.needs_helm:
            verb = "upgrade" if self.live else "install"
            titles.append(f"{verb} the release {self.name}, chart {self._chart.version}")
        return titles

    @cached_property
    def wanted_objects(self) -> list[KubeObject]:
        if self.live and not self.needs_helm:
            return self.live.current.objects
        return self._helm.render(self.name, self._chart.arguments, self._values)

    @property
    def changes_pods(self) -> bool:
        return any(daemonset.differs_in("template") for daemonset in self._daemonsets)

    @property
    def is_gradual(self) -> bool:
        """Also where a stopped run has left the DaemonSets holding their pods."""
        if self.live and _is_on_trial(self.live.current):
            return True
        return self.changes_pods or any(daemonset.differs_in("updateStrategy") for daemonset in self._daemonsets)

    def require_valid_objects(self) -> None:
        """The API server can judge only those that are live: the namespace of a first install is not there yet."""
        for workload in self._workloads:
            if workload.rejection:
                raise GpuError(
                    f"Helm would fail on the release {self.name}, as the API server rejects its {workload.title}: "
                    f"{workload.rejection[:1000]}. {CHECK_THE_CHART}Nothing was changed."
                )

    def outdated_nodes(self) -> set[str]:
        earlier = self.live.current.objects if self.live else []
        return self._objects.outdated_nodes([*earlier, *self.wanted_objects])

    def make_at_once(self) -> None:
        """For a release on whose pods no GPU depends."""
        try:
            self.begin()
        except HelmError:
            self.roll_back()
            raise

    def begin(self) -> None:
        is_gradual, edits = self.is_gradual, self._hand_edits  # as things were before the first write
        if self.live and self.live.status == UNINSTALLING:
            self._helm.uninstall(self.name)
        elif self.live and self.live.status not in (DEPLOYED, FAILED):
            # Helm upgrades no release that is pending.
            self._helm.roll_back(self.name, self.live.current.number)
            edits = self._differences(self.live.current)
        for edit in edits:
            self._objects.write(edit, holds_pods=is_gradual)
        if self.needs_helm:
            hold = {"kubeletPlugin": HOLD} if self.name == DRA_RELEASE else HOLD
            on_trial = merged(self._values, {**hold, MARKER: {ON_TRIAL: True}})
            self._helm.upgrade(self.name, self._chart.arguments, on_trial if is_gradual else self._values)

    def finish(self) -> None:
        if self.is_gradual and self.needs_helm:
            self._helm.upgrade(self.name, self._chart.arguments, self._values)
        elif self.is_gradual and self.live:
            for held in self._differences(self.live.current):
                self._objects.write(held, holds_pods=False)

    @cached_property
    def last_good(self) -> Revision | None:
        """The newest revision, from before this update, that had reached all its nodes."""
        if self.live is None:
            return None
        for revision in self._helm.history(self.name, (DEPLOYED, SUPERSEDED)):
            if revision.number <= self.live.current.number and not _is_on_trial(revision):
                return revision
        return None

    def restore_templates(self) -> None:
        """Before `roll_back`, which would let Kubernetes restart a quarter of the nodes at a time."""
        if self.is_gradual and self.last_good:
            for difference in self._differences(self.last_good):
                self._objects.write(difference, holds_pods=True)

    def roll_back(self) -> None:
        if self.last_good:
            self._helm.roll_back(self.name, self.last_good.number)

    @cached_property
    def _hand_edits(self) -> list[Comparison]:
        if self.live is None or self.live.current.status != DEPLOYED:
            return []
        return self._differences(self.live.current)

    @cached_property
    def _workloads(self) -> list[Comparison]:
        """As they were before the update began."""
        if self.live is None or not self.titles:
            return []
        return self._objects.compare(
            item for item in self.wanted_objects if item["kind"] in ("DaemonSet", "Deployment")
        )

    @property
    def _daemonsets(self) -> list[Comparison]:
        return [workload for workload in self._workloads if program_of_daemonset(workload.wanted)]

    def _differences(self, revision: Revision) -> list[Comparison]:
        return [comparison for comparison in self._objects.compare(revision.objects) if comparison.differs]


def _is_on_trial(revision: Revision) -> bool:
    return ON_TRIAL in revision.values.get(MARKER, {})
