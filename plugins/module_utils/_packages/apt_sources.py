"""A node's apt sources, in the one-line and the deb822 format."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from .._base.stored import HEADER

ONE_LINE = re.compile(r"\s*deb\s+(?:\[([^\]]*)\]\s*)?(cdrom:\[[^\]]*\]\S*|\S+)\s+(\S+)(.*)")
OFF = ("no", "false", "off", "disable", "without", "0")  # as apt reads a switch


class Source(NamedTuple):
    uri: str
    suite: str
    components: tuple[str, ...]
    signed_by: str
    file: str = ""


def read_sources(apt: Path, skip: Path | None = None) -> list[Source]:
    sources: list[Source] = []
    for path in (apt / "sources.list", *sorted(apt.glob("sources.list.d/*"))):
        if path != skip and path.is_file() and path.suffix in (".list", ".sources"):
            entries = (_one_line if path.suffix == ".list" else _deb822)(path.read_text(errors="replace"))
            sources += (entry._replace(file=str(path)) for entry in entries)
    return sources


def find_faults(sources: list[Source]) -> list[str]:
    """What stops `apt-get update`. Only files are named, since an address may hold a password."""
    faults = {}
    keyed: dict[tuple[str, str], Source] = {}
    for source in sources:
        # A key may follow an entry that has none, but nothing else may differ.
        first = keyed.setdefault(source[:2], source) if source.signed_by else keyed.get(source[:2], source)
        if first.signed_by != source.signed_by:
            files = " and ".join(sorted({first.file, source.file}))
            faults[f"one repository has two different keys in {files}"] = True
        keys = re.findall(r"[^,\s]+", source.signed_by) if source.signed_by.startswith("/") else []
        if not all(os.path.exists(key) for key in keys if key.startswith("/")):  # the others are fingerprints
            faults[f"{source.file} names the key {source.signed_by}, which is gone"] = True
    return list(faults)


def missing_components(sources: list[Source], archives: Collection[str], wanted: Iterable[str]) -> list[Source]:
    """apt refuses one archive under two keyrings, so each addition is signed as its archive already is."""
    additions = {}
    for source in sources:
        if source.uri in archives and "main" in source.components:
            present = {name for other in sources if other[:2] == source[:2] for name in other.components}
            if missing := tuple(name for name in wanted if name not in present):
                additions[source[:2]] = source._replace(components=missing)
    return list(additions.values())


def has_repository(sources: Iterable[Source], uri: str) -> bool:
    """NVIDIA's guide writes $(ARCH) for the architecture's folder."""
    return _any_architecture(uri) in (_any_architecture(source.uri) for source in sources)


def _any_architecture(uri: str) -> str:
    return re.sub(r"/(amd64|arm64)$", "/$(ARCH)", uri.rstrip("/"))


def render(sources: Iterable[Source]) -> str:
    stanzas = []
    for source in sources:
        fields = {"Types": "deb", "URIs": source.uri, "Suites": source.suite}
        fields |= {"Components": " ".join(source.components), "Signed-By": source.signed_by}
        stanzas.append("".join(f"{name}: {value}\n" for name, value in fields.items() if value))
    return HEADER + "\n".join(stanzas) if stanzas else ""


def _one_line(text: str) -> Iterator[Source]:
    matches = (ONE_LINE.match(line.partition("#")[0]) for line in text.splitlines())
    for options, uri, suite, components in (match.groups("") for match in matches if match):
        keyring = re.search(r"signed-by=(\S+)", options)
        yield Source(uri.rstrip("/"), suite, tuple(components.split()), keyring[1] if keyring else "")


def _deb822(text: str) -> Iterator[Source]:
    for stanza in re.split(r"\n\s*\n", re.sub(r"(?m)^#.*\n?", "", text)):
        fields = {
            name.lower(): value.strip() for name, value in re.findall(r"(?m)^([\w-]+):(.*(?:\n[ \t].*)*)", stanza)
        }
        if "deb" in fields.get("types", "").split() and fields.get("enabled", "yes").lower() not in OFF:
            for uri in fields.get("uris", "").split():
                for suite in fields.get("suites", "").split():
                    yield Source(
                        uri.rstrip("/"), suite, tuple(fields.get("components", "").split()), fields.get("signed-by", "")
                    )
