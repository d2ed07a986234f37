"""YAML that users hand over, as a file or as text."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from ansible.utils.display import Display

from ...module_utils._base.errors import GpuError

MAX_BYTES = 1 << 20  # as much as a ConfigMap holds
MAX_DEPTH = 32
MAX_VALUES = 100_000
PAST_LIMITS = f"It is past the limits of {MAX_DEPTH} levels of nesting and {MAX_VALUES} values."
TAG = "tag:yaml.org,2002:"
TYPED = ("bool", "int", "float")
# The parser's words for the usual slips, which do not name them.
HINTS = {
    "cannot start any token": "Look for a tab or a backtick.",
    "mapping values are not allowed": "Look there and just above for a wrong indent, or a colon with no plain space.",
}


class _Loader(yaml.CSafeLoader):
    """Builds only what JSON can hold, as Kubernetes and Helm do: keys, dates and times stay text."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self.repeated: list[yaml.Node] = []
        self.merged: set[yaml.Node] = set()

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        """A key may override one that << brings in, so repeats are looked for before the merge."""
        if node not in self.merged:
            self.merged.add(node)
            keys = [key for key, _value in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<"]
            first = {key.value: key for key in reversed(keys)}
            self.repeated += (key for key in keys if first[key.value] is not key)
        super().flatten_mapping(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        built = super().construct_mapping(node, deep)
        return {key if isinstance(key, str) else json.dumps(key): value for key, value in built.items()}

    def construct_plain(self, node: yaml.ScalarNode) -> Any:
        text = str(self.construct_scalar(node))
        # Only PyYAML reads 1:30 as a number, and Python refuses to print one of thousands of digits.
        if node.tag.removeprefix(TAG) in TYPED and ":" not in text and len(text) < 100:
            with suppress(LookupError, ValueError):
                return yaml.SafeLoader.yaml_constructors[node.tag](self, node)
        return text


for _kind in (*TYPED, "timestamp", "value", "binary", "set", "omap", "pairs"):
    _Loader.add_constructor(TAG + _kind, _Loader.construct_plain)


def read_file(path: str) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise GpuError(f"{path} cannot be read on the controller: {error.strerror}.") from error
    except (RuntimeError, ValueError) as error:  # ~nobody, or a character that no path can hold
        raise GpuError(f"{path!r:.200} is not a path on the controller: {error}") from error


def load_yaml(text: str | bytes, name: str = "A YAML document") -> Any:
    """The one document in the text."""
    documents = load_documents(text, name)
    if len(documents) > 1:
        raise GpuError(f"It holds {len(documents)} YAML documents. Keep one.")
    return documents[0] if documents else None


def load_documents(text: str | bytes, name: str = "The manifest", unrepeatable: Collection[str] = ()) -> list[Any]:
    """The documents that are not empty. `name` is for the warning about a repeated key, unless it is `unrepeatable`."""
    if len(text) > MAX_BYTES:
        raise GpuError(f"It is larger than the limit of {MAX_BYTES} bytes.")
    try:
        # libyaml takes no subclass of str, which is what Ansible hands over.
        data = text.encode(errors="surrogateescape") if isinstance(text, str) else text
        _check_events(data)
        loader, documents = _Loader(data), []
        while loader.check_data():  # type: ignore[no-untyped-call]
            documents.append(loader.get_data())
    except yaml.MarkedYAMLError as error:
        # Its whole text would quote the line, which may hold a credential.
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = "".join(f" {hint}" for words, hint in HINTS.items() if words in str(error.problem))
        raise GpuError(f"It is not valid YAML{line}: {error.problem}.{hint}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise GpuError(f"It is not valid YAML: {' '.join(str(error).split())}") from error
    check_limits(documents, MAX_DEPTH + 1)  # aliases can nest deeper than the text does
    for key in sorted(loader.repeated, key=lambda key: key.value not in unrepeatable)[:1]:
        message = (
            f"{name} sets {key.value:.60} again at line {key.start_mark.line + 1}, and only the last counts. "
            "Remove one, or put --- between two documents."
        )
        if key.value in unrepeatable:
            raise GpuError(message)
        Display().warning(message)
    return [document for document in documents if document is not None]


def check_limits(value: object, depth: int = MAX_DEPTH) -> None:
    """For what Ansible has loaded already. Its aliases are shared objects, which would be walked again and again."""
    level, total = [value], 1
    for _depth in range(depth + 1):
        holders = [item for item in level if isinstance(item, (Mapping, list, tuple))]
        if not holders:
            return
        if (total := total + sum(map(len, holders))) > MAX_VALUES:
            break
        level = [item for holder in holders for item in (holder.values() if isinstance(holder, Mapping) else holder)]
    raise GpuError(PAST_LIMITS)


def _check_events(data: bytes) -> None:
    """Count an alias as all that it stands for, before anything is built."""
    open_collections: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    total = 0
    for event in yaml.parse(data, yaml.CSafeLoader):
        total += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, total))
            sizes[event.anchor] = MAX_VALUES  # until it closes, an alias to it would never end
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, total_at_start = open_collections.pop()
            sizes[anchor] = total - total_at_start
        if len(open_collections) > MAX_DEPTH or total > MAX_VALUES:
            raise GpuError(PAST_LIMITS)


def fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]
