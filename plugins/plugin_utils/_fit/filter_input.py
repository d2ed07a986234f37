"""The arguments of the filter gpu_fit, in the forms in which playbooks have them."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from ...module_utils._base.errors import GpuError
from .._intent.documents import check_limits
from .._k8s.objects import KubeObject
from .custom_objects import API_GROUPS, NAMESPACE, NONE_GIVEN, CustomKind, Listing, among
from .dra.objects import DRA_KINDS
from .fields import Field, api_group_of
from .manifest import load_manifest, parse_manifest
from .policies import POLICY_KINDS, Policies, read_policies
from .results import Verdict
from .verdict import judge


def judge_objects(manifest: object, nodes: object, pods: object, policies: object) -> Verdict:
    try:
        check_limits(manifest)
        # An object goes the way of text, so that the limit on its size holds too.
        text = manifest if isinstance(manifest, str) else json.dumps(manifest, default=str, ensure_ascii=False)
        documents = load_manifest(text)
    except GpuError as error:
        raise GpuError(f"The manifest cannot be read. {error}") from error
    parsed = parse_manifest(documents)
    verdict, _cluster = judge(parsed, _objects(nodes, "nodes"), _objects(pods, "pods"), _policies(policies))
    return verdict


def _policies(value: object) -> Policies | None:
    if value is None:
        return None
    items = _objects(value, "policies")
    fields = [Field(item, f"policies[{index}]") for index, item in enumerate(items)]
    policies = read_policies((field.value["kind"], field) for field in fields)
    policies.custom = partial(_given, fields)
    if not policies.runtime_classes:  # left out, rather than absent from the cluster
        policies.unread = {"RuntimeClass": NONE_GIVEN}
    if not policies.dra.pools:
        policies.dra.unread = NONE_GIVEN
    return policies


def _given(items: Sequence[Field], kind: CustomKind, namespace: str) -> Listing:
    is_given = any(
        item.value["kind"] == kind.name and item.at("apiVersion").text().startswith(kind.api_group) for item in items
    )
    return Listing(among(items, kind, namespace), "" if is_given else NONE_GIVEN)


def _objects(value: object, name: str) -> list[KubeObject]:
    """Also from kubectl's List, its JSON text or its one object, and from the result of k8s_info."""
    items = json.loads(json.dumps(value, default=str))  # without Ansible's lazy containers and tags
    if isinstance(items, str):
        with suppress(ValueError, RecursionError):
            items = json.loads(items)
    if isinstance(items, dict):
        is_one = items.get("kind") in ("Node", "Pod") or ("items" not in items and _is_object(items, "policies"))
        items = [items] if is_one else items.get("items", items.get("resources"))
    if not isinstance(items, list) or not all(_is_object(item, name) for item in items):
        kinds = "resourcequotas,limitranges,runtimeclasses" if name == "policies" else name
        raise GpuError(f"{name} must be a list of Kubernetes objects, as `kubectl get {kinds} -o json` gives them.")
    return items


def _is_object(item: object, name: str) -> bool:
    if not isinstance(item, dict):
        return False
    if name == "policies":
        is_custom = bool(item.get("kind")) and api_group_of(str(item.get("apiVersion"))) in API_GROUPS
        return is_custom or item.get("kind") in (*POLICY_KINDS, *DRA_KINDS, NAMESPACE.name)
    part = item.get("metadata" if name == "nodes" else "spec")
    return isinstance(part, dict) and bool(part.get("name") if name == "nodes" else part)
