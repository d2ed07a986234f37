"""The plugin's or mig-parted's config, out of whatever it was saved in."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import word
from .documents import load_documents, load_yaml

IN_EVERY_NAMESPACE = "kube-root-ca.crt"


def config_in(source: object, name: str, key_variable: str | None = None, key: str | None = None) -> Any:
    """It may be bare, or in a ConfigMap that is alone, in a List or among other objects."""
    documents = load_documents(source, name) if isinstance(source, (str, bytes)) else [source]
    if not documents:
        raise GpuError("It is empty.")
    if not all(map(_is_object, documents)):
        if len(documents) > 1:
            raise GpuError(f"It holds {len(documents)} YAML documents. Keep one.")
        return documents[0]
    entries = _entries(documents)
    chosen = [entry for entry_key, entry in entries if key is None or entry_key == key]
    if len(chosen) != 1:
        keys = ", ".join(entry_key for entry_key, _entry in entries)
        if key_variable is None or (key and chosen):
            raise GpuError(f"It has the ConfigMap keys {keys:.500}. Keep only the one to use.")
        raise GpuError(f"Set {key_variable} to one of the ConfigMap's keys: {keys:.500}.")
    config = load_yaml(chosen[0], f"The entry of {name}") if isinstance(chosen[0], str) else chosen[0]
    if config is None:
        raise GpuError("The ConfigMap's entry is empty.")
    return config


def _is_object(document: object) -> bool:
    return isinstance(document, Mapping) and "version" not in document and ("kind" in document or "data" in document)


def _entries(documents: list[Any]) -> list[tuple[str, object]]:
    objects = [
        item
        for document in documents
        for item in (document["items"] if _holds(document, "items", list) else [document])
    ]
    configmaps = [
        item
        for item in objects
        if _holds(item, "data", Mapping)
        and word(item.get("kind") or "ConfigMap") == "configmap"  # the API's own lists leave the kind out
        and not (_holds(item, "metadata", Mapping) and item["metadata"].get("name") == IN_EVERY_NAMESPACE)
    ]
    if entries := [(str(key), entry) for configmap in configmaps for key, entry in configmap["data"].items()]:
        return entries
    kinds = ", ".join(sorted({str(document.get("kind")) for document in documents}))
    raise GpuError(f"It has the kind {kinds:.200}, and no ConfigMap with data. Give the config bare or in a ConfigMap.")


def _holds(item: object, key: str, kind: type) -> bool:
    return isinstance(item, Mapping) and isinstance(item.get(key), kind)
