"""Helm's records of its releases, and whether the live objects still match them."""

from __future__ import annotations

import base64
import gzip
import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from ...module_utils._base.values import merged
from .._k8s.client import ApiError, Kube
from .._k8s.objects import KubeObject, name_of

CLUSTER_KINDS = ("ClusterRole", "ClusterRoleBinding")
NAMESPACED_KINDS = ("ConfigMap", "DaemonSet", "Deployment", "Role", "RoleBinding", "Service", "ServiceAccount")
COMPARED_FIELDS = ("spec", "data", "rules", "subjects")
RESTART_STAMP = "kubectl.kubernetes.io/restartedAt"


class Release(NamedTuple):
    name: str
    values: dict[str, Any]  # of the deployed revision or, with none, of the last
    manifest: str | None  # of the deployed revision
    stuck_records: list[str]  # paths of the failed or pending revisions after it


class Drift(NamedTuple):
    title: str
    method: str
    path: str
    body: KubeObject


def read_releases(kube: Kube, namespace: str) -> dict[str, Release]:
    secrets = f"/api/v1/namespaces/{namespace}/secrets"
    by_name = defaultdict(list)
    for record in kube.items(secrets, labelSelector="owner=helm,status!=superseded"):
        by_name[record["metadata"]["labels"]["name"]].append(record)
    releases = {}
    for name, records in by_name.items():
        records.sort(key=lambda record: -int(record["metadata"]["labels"]["version"]))
        deployed = next((record for record in records if record["metadata"]["labels"]["status"] == "deployed"), None)
        content = json.loads(
            gzip.decompress(base64.b64decode(base64.b64decode((deployed or records[0])["data"]["release"])))
        )
        stuck = records[: records.index(deployed)] if deployed else records
        paths = [f"{secrets}/{name_of(record)}" for record in stuck]
        releases[name] = Release(name, content.get("config") or {}, content["manifest"] if deployed else None, paths)
    return releases


def find_drift(kube: Kube, namespace: str, release: Release) -> Iterator[Drift]:
    """Helm reports no change for an object that was edited or deleted by hand."""
    ownership = {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": release.name, "meta.helm.sh/release-namespace": namespace},
    }
    for document in yaml.load_all(release.manifest or "", yaml.CSafeLoader):
        if not document or document["kind"] not in CLUSTER_KINDS + NAMESPACED_KINDS:
            continue
        wanted, collection = merged(document, {"metadata": ownership}), _collection(document, namespace)
        path, title = f"{collection}/{name_of(wanted)}", f"{wanted['kind']} {name_of(wanted)}"
        live = kube.get(path)
        if live is None:
            yield Drift(f"restore the deleted {title}", "POST", collection, wanted)
        elif _differs(kube, path, wanted, live):
            yield Drift(f"undo edits to the {title}", "PUT", path, wanted)


def _collection(item: KubeObject, namespace: str) -> str:
    root = "/api/v1" if item["apiVersion"] == "v1" else f"/apis/{item['apiVersion']}"
    scope = "" if item["kind"] in CLUSTER_KINDS else f"/namespaces/{item['metadata'].get('namespace') or namespace}"
    return f"{root}{scope}/{item['kind'].lower()}s"


def _differs(kube: Kube, path: str, wanted: KubeObject, live: KubeObject) -> bool:
    if not any(field in wanted for field in COMPARED_FIELDS):
        return False
    try:
        # A dry run fills in the server's defaults, so that added fields show as well as changed ones.
        restored = kube.call("PUT", path, wanted, dryRun="All")
    except ApiError as error:
        if error.status != 422:
            raise
        return True
    return _compared(restored) != _compared(live)


def _compared(item: KubeObject) -> list[object]:
    template = item.get("spec", {}).get("template", {}).get("metadata", {})
    template["annotations"] = {
        key: value for key, value in template.get("annotations", {}).items() if key != RESTART_STAMP
    }
    return [item.get(field) for field in COMPARED_FIELDS]
