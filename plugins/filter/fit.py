"""The filter gpu_fit, documented in gpu_fit.yml."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..module_utils._base.errors import GpuError
from ..plugin_utils._ansible.action import plain
from ..plugin_utils._ansible.filter import as_filter
from ..plugin_utils._fit.manifest import parse_manifest
from ..plugin_utils._fit.verdict import judge
from ..plugin_utils._intent.documents import check_limits, load_documents
from ..plugin_utils._k8s.objects import KubeObject


@as_filter
def gpu_fit(manifest: object, nodes: object, pods: object = ()) -> dict[str, Any]:
    try:
        check_limits(manifest)
        # An object goes the way of text, so that the limit on its size holds too.
        text = manifest if isinstance(manifest, str) else json.dumps(manifest, default=str, ensure_ascii=False)
        documents = load_documents(text)
    except GpuError as error:
        raise GpuError(f"The manifest cannot be read. {error}") from error
    verdict, _cluster = judge(parse_manifest(documents), _objects(nodes, "nodes"), _objects(pods, "pods"))
    return verdict


def _objects(value: object, name: str) -> list[KubeObject]:
    """Also from kubectl's List, its JSON text or its one object, and from the result of k8s_info."""
    items = plain(value)
    if isinstance(items, str):
        with suppress(ValueError, RecursionError):
            items = json.loads(items)
    if isinstance(items, dict):
        items = [items] if items.get("kind") in ("Node", "Pod") else items.get("items", items.get("resources"))
    if not isinstance(items, list) or not all(_is_object(each, name) for each in items):
        raise GpuError(f"{name} must be a list of Kubernetes objects, as `kubectl get {name} -o json` gives them.")
    return items


def _is_object(item: object, name: str) -> bool:
    part = item.get("metadata" if name == "nodes" else "spec") if isinstance(item, dict) else None
    return isinstance(part, dict) and bool(part.get("name") if name == "nodes" else part)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"gpu_fit": gpu_fit}
