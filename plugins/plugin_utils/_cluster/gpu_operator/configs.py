"""The collection's entries in the GPU Operator's two ConfigMaps. Those of others are kept."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

import yaml

from ....module_utils._base.errors import GpuError
from ....module_utils._base.values import Document
from ....module_utils._mig.solver import DISABLED
from ..._hostplan.sharing import DEFAULT_CONFIG
from ..._hostplan.stacks import OWN_LAYOUTS, mig_manager_config
from ..._hostplan.survey import Surveyed
from ..._intent.documents import load_yaml
from ..._k8s.client import Kube
from ..._k8s.objects import KubeObject
from ..._nvidia.stacks import Stack
from ..changes import Change
from ..node_marks import OPERATOR_SUFFIX, config_key
from .policy import ClusterPolicy

LAYOUTS_KEY = "config.yaml"


class OperatorConfigs:
    def __init__(self, kube: Kube, policy: ClusterPolicy) -> None:
        self._kube = kube
        self._policy = policy
        self._collection = f"/api/v1/namespaces/{policy.namespace}/configmaps"
        self._sharing_map = policy.configmap("devicePlugin")
        self._layouts_map = policy.configmap("migManager") if policy.has("migManager") else None

    def additions(self, surveys: Sequence[Surveyed]) -> list[Change]:
        """Only all-disabled may reach a node before the collection labels it, and the plan has judged that."""
        return [*self._add_sharing(surveys), *self._add_layouts(surveys)]

    def leftovers(self, configs: Collection[str], layouts: Collection[str]) -> Iterator[Change]:
        """The arguments are the names that Nodes have in their labels."""
        live = self._read(self._sharing_map)
        ours = [key for key in _data(live) if key.endswith(OPERATOR_SUFFIX)]
        if unused := sorted(set(ours) - {*configs, self._policy.default_config("devicePlugin")}):
            title = f"remove {', '.join(unused)} from the GPU Operator's ConfigMap {self._sharing_map}"
            yield self._change(title, self._sharing_map, live, dict.fromkeys(unused))
        live = self._read(self._layouts_map)
        document = self._layouts_in(live)
        known = document["mig-configs"]
        if unused := sorted(name for name in known if str(name).startswith(OWN_LAYOUTS) and name not in layouts):
            kept = {name: entries for name, entries in known.items() if name not in unused}
            title = f"remove {', '.join(unused)} from the GPU Operator's ConfigMap {self._layouts_map}"
            yield self._change(title, self._layouts_map, live, _layouts_text(document, kept))

    def layouts(self) -> Document | None:
        """The manager's file, or None where it makes its own from the cards."""
        return self._layouts_in(self._read(self._layouts_map)) if self._layouts_map else None

    def _add_sharing(self, surveys: Sequence[Surveyed]) -> Iterator[Change]:
        if not self._sharing_map:
            return
        live = self._read(self._sharing_map)
        configs = {
            config_key(survey["config"], Stack.OPERATOR): survey["config"] for survey in surveys if survey["config"]
        }
        # Every pod starts on the default, before it has read its Node's label.
        if (default := self._policy.default_config("devicePlugin")) and default not in _data(live):
            configs.setdefault(default, DEFAULT_CONFIG)
        texts = {key: yaml.safe_dump(config) for key, config in configs.items()}
        if differing := {key: text for key, text in texts.items() if _data(live).get(key) != text}:
            title = f"write {', '.join(sorted(differing))} to the GPU Operator's ConfigMap {self._sharing_map}"
            yield self._change(title, self._sharing_map, live, differing)

    def _add_layouts(self, surveys: Sequence[Surveyed]) -> Iterator[Change]:
        if not self._layouts_map:
            return
        live = self._read(self._layouts_map)
        document = self._layouts_in(live)
        known = document["mig-configs"]
        wanted = [mig_manager_config([]), *filter(None, (survey["mig_config"] for survey in surveys))]
        differing = {
            config["name"]: config["entries"]
            for config in wanted
            if config["name"] not in known
            or (config["name"] != DISABLED and known[config["name"]] != config["entries"])
        }
        if differing:
            title = f"write {', '.join(sorted(differing))} to the GPU Operator's ConfigMap {self._layouts_map}"
            yield self._change(title, self._layouts_map, live, _layouts_text(document, {**known, **differing}))

    def _read(self, name: str | None) -> KubeObject | None:
        return self._kube.get(f"{self._collection}/{name}") if name else None

    def _layouts_in(self, configmap: KubeObject | None) -> Document:
        where = f"{LAYOUTS_KEY} in the ConfigMap {self._policy.namespace}/{self._layouts_map}"
        try:
            document = load_yaml(_data(configmap).get(LAYOUTS_KEY, "")) or {"version": "v1"}
        except GpuError as error:
            raise GpuError(f"{where} cannot be read, so the MIG manager fails on it too. {error}") from error
        if not isinstance(document, Mapping) or not isinstance(document.get("mig-configs") or {}, Mapping):
            raise GpuError(f"{where} has no mapping mig-configs, so the MIG manager fails on it too. Correct it.")
        return {**document, "mig-configs": document.get("mig-configs") or {}}

    def _change(self, title: str, name: str | None, live: KubeObject | None, data: Mapping[str, object]) -> Change:
        if live is None:
            created = {"metadata": {"name": name}, "data": data}
            return Change(title, partial(self._kube.call, "POST", self._collection, created))
        # All layouts are one text, so an edit that someone has made meanwhile must not be written over.
        metadata = {"resourceVersion": live["metadata"]["resourceVersion"]}
        return Change(
            title, partial(self._kube.patch, f"{self._collection}/{name}", {"metadata": metadata, "data": data})
        )


def _data(configmap: KubeObject | None) -> Mapping[str, str]:
    return dict((configmap or {}).get("data") or {})


def _layouts_text(document: Document, layouts: Document) -> dict[str, str]:
    return {LAYOUTS_KEY: yaml.safe_dump({**document, "mig-configs": dict(layouts)}, sort_keys=False)}
