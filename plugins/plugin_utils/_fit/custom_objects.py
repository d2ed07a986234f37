"""Other controllers' objects, such as queues and runtimes, which are read only when a job needs them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from .fields import Field, api_group_of


class UnknownError(Exception):
    """What the cluster would do cannot be worked out here. The text says why."""


class CustomKind(NamedTuple):
    api_group: str
    name: str
    is_namespaced: bool = False

    @property
    def plural(self) -> str:
        return f"{self.name.lower()}s"


KUEUE, VOLCANO, KAI = "kueue.x-k8s.io", "scheduling.volcano.sh", "scheduling.run.ai"
TRAINER, KSERVE = "trainer.kubeflow.org", "serving.kserve.io"
API_GROUPS = (KUEUE, VOLCANO, KAI, TRAINER, KSERVE)
NAMESPACE = CustomKind("", "Namespace")


class Listing(NamedTuple):
    items: Mapping[str, Field]  # by name
    unread: str = ""  # why the cluster's are not among them
    is_refused: bool = False  # the cluster has the kind, and does not show it


Source = Callable[[CustomKind, str], Listing]  # by kind and namespace
NONE_GIVEN = "none were given"


def no_source(_kind: CustomKind, _namespace: str) -> Listing:
    return Listing({}, NONE_GIVEN)


class CustomObjects:
    """As they would be once the manifest is applied."""

    def __init__(self, source: Source, manifest: Sequence[Field] = ()) -> None:
        self._source, self._manifest = source, manifest
        self._listings: dict[tuple[CustomKind, str], Listing] = {}

    def listing(self, kind: CustomKind, namespace: str = "") -> Listing:
        key = kind, namespace if kind.is_namespaced else ""
        if key not in self._listings:
            live = self._source(*key)
            written = {name: _applied(item, live.items.get(name)) for name, item in among(self._manifest, *key).items()}
            self._listings[key] = live._replace(items={**live.items, **written})
        return self._listings[key]

    def find(self, kind: CustomKind, name: str, namespace: str = "") -> Field | None:
        """None if it is known not to exist."""
        listing = self.listing(kind, namespace)
        if name not in listing.items and listing.unread:
            raise UnknownError(f"the {kind.name} {name:.100} could not be read, as {listing.unread}")
        return listing.items.get(name)

    def every(self, kind: CustomKind, namespace: str = "") -> Mapping[str, Field]:
        """For where the manifest's copy will not do, as it does not show what is in use."""
        listing = self.listing(kind, namespace)
        if listing.is_refused:
            raise UnknownError(f"the {kind.name}s could not be read, as {listing.unread}")
        return listing.items


def among(items: Iterable[Field], kind: CustomKind, namespace: str) -> dict[str, Field]:
    found = {}
    for item in items:
        version = item.at("apiVersion").text()
        if item.at("kind").text() != kind.name or (version and api_group_of(version) != kind.api_group):
            continue
        if not kind.is_namespaced or (item.at("metadata", "namespace").text() or "default") == namespace:
            name = item.at("metadata", "name").text()
            found[name] = Field(item.value, f"{kind.name} {name:.100}:")
    return found


def _applied(written: Field, live: Field | None) -> Field:
    """What is in use stays, and the conditions are those of the old spec."""
    if live is None:
        return written
    return Field({**written.mapping(), "status": {**live.at("status").mapping(), "conditions": []}}, written.path)
