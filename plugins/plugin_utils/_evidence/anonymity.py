"""Replacing a bundle's host names, addresses and serials. Each gets one stand-in throughout, so its verdict stays."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .._cluster.node_marks import ROLL_ANNOTATION
from .._k8s.client import NODES
from .._k8s.objects import name_of
from .bundle import Bundle, each_text, is_free_text

# A host may be called so. Such a name tells nothing of a site, and validation reads these words elsewhere.
COMMON_WORDS = frozenset(
    """all almalinux cluster config containerd control controller cuda debian default device docker driver false gpu
    host k3s k8s kernel kube linux local localhost main master mig mixed mps name node none nvidia open operator plugin
    pod rhel rocky server single system test toolkit true ubuntu worker""".split()  # noqa: SIM905 - easier to read
)
PUBLIC_DOMAIN = re.compile(
    r"(.*\.)?(nvidia\.com|nvcr\.io|docker\.io|k8s\.io|kubernetes\.io|ghcr\.io|quay\.io|gcr\.io|google\.com|azure\.com)"
)
SERIAL = re.compile(r"(?i)(?:serial[ \w]{0,20}|\bpdi|guid)[ \t]*[>:][ \t]*([\w-]{6,})")
UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
IPV4 = r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\w|\.\d)"
MAC = r"\b[0-9a-fA-F]{2}(?::[0-9a-fA-F]{2}){5,19}\b|(?<=\benx)[0-9a-f]{12}\b"
IPV6 = r"(?<![\w.])[0-9a-fA-F]{1,4}(?::[0-9a-fA-F]{0,4}){1,6}:[0-9a-fA-F]{1,4}(?!\w|\.\d)"
BY_FORM = re.compile(f"(?P<uuid>{UUID})|(?P<mac>{MAC})|{IPV4}|{IPV6}")
# These can have the form of an address.
VERSIONS = ("version", "vbios", "firmware", "kernel", "next_kernel", "kernelVersion")
# The fields that can hold a host's name, beside those of free text.
NAMING = (
    "host",
    "hostname",
    "address",
    "name",
    "nodeName",
    "pool",
    "values",
    "gpu_node_name",
    "kubernetes.io/hostname",
    *(ROLL_ANNOTATION, "gpufleet.cluster/fence", "gpufleet.cluster/reboot"),  # with a place, or a reason in words
)


def anonymous(bundle: Bundle) -> Bundle:
    names = _stand_ins(bundle)
    others: dict[str, str] = {}
    # A name that is a plain word, such as compute, may mean something else in a label, a path or a card's report.
    any_name, telling_name = _one_of(names), _one_of(name for name in names if not name.isalpha())

    def by_form(match: re.Match[str]) -> str:
        found = match[0].lower()
        return others.get(found) or others.setdefault(found, _like(match, len(others) + 1))

    def replaced(text: str, key: str) -> str:
        text = text if key in VERSIONS else BY_FORM.sub(by_form, text)
        pattern = any_name if key in NAMING or is_free_text(key) else telling_name
        return pattern.sub(lambda match: names[match[0]], text)

    def key_replaced(key: str) -> str:
        """From its seventh part on, a path has the names of an object and its container."""
        return "/".join(replaced(part, "name" if place > 5 else "") for place, part in enumerate(key.split("/")))

    def with_keys(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key_replaced(key): with_keys(item) for key, item in value.items()}
        return list(map(with_keys, value)) if isinstance(value, list) else value

    result: Bundle = with_keys(each_text(bundle, replaced))
    return result


def _one_of(names: Iterable[str]) -> re.Pattern[str]:
    """The longest first. A name inside another word is part of that word."""
    alternatives = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<![A-Za-z0-9])(?:{alternatives})(?![A-Za-z0-9])")


def _stand_ins(bundle: Bundle) -> dict[str, str]:
    """A host's long name gets the stand-in of its short one, so that the two still match."""
    numbers: dict[str, int] = {}
    names: dict[str, str] = {}

    def stand_in(kind: str, name: str) -> str:
        return f"{kind}-{numbers.setdefault(name.lower(), len(numbers) + 1)}"

    def add(name: str, new: str) -> None:
        # In upper case, a short name such as a100 is a card's.
        for spelling in (name, name.lower(), *([name.upper()] if "." in name else [])):
            names.setdefault(spelling, new)

    hosts, servers = dict.fromkeys(_host_names(bundle)), dict.fromkeys(_server_names(bundle))
    for name in (*hosts, *servers):
        if BY_FORM.fullmatch(name) or PUBLIC_DOMAIN.fullmatch(name):
            continue
        short, _dot, domain = name.partition(".")
        is_common = short.lower() in COMMON_WORDS or len(short) < 2 or short.isdigit()
        new_short = short if is_common else stand_in("host", short)
        if name in hosts and not is_common:
            add(short, new_short)
        if domain:
            add(name, f"{new_short}.{stand_in('domain', domain)}.example")
        if "." in domain:
            add(domain, f"{stand_in('domain', domain)}.example")
    for serial in _serials(bundle):
        if serial.strip("0x-") and re.search(r"\d", serial):
            names.setdefault(serial, f"{len(names) + 1:0{len(serial)}}")
    return names


def _host_names(bundle: Bundle) -> Iterator[str]:
    for host in bundle["hosts"]:
        hostname = host["facts"] and host["facts"]["system"]["hostname"]
        named = (host["host"], host["address"], hostname, host["intent"]["variables"].get("gpu_node_name"))
        yield from (str(name) for name in named if name)
    for node in bundle["cluster"]["answers"].get(NODES, ()) if bundle["cluster"] else ():
        yield name_of(node)
        yield from (entry["address"] for entry in node["status"].get("addresses") or ())
    for _key, text in _texts(bundle):
        yield from re.findall(r"\bip(?:-\d{1,3}){4}\b", text)  # as AWS names a machine


def _server_names(bundle: Bundle) -> Iterator[str]:
    for key, text in _texts(bundle):
        if key == "image" and (registry := re.match(r"([\w-]+(?:\.[\w-]+)+)(?::\d+)?/", text)):
            yield registry[1]
        yield from re.findall(r"\b(?:https?|tcp|oci)://(?:WITHHELD@)?([\w-]+(?:\.[\w-]+)+)", text)


def _serials(bundle: Bundle) -> Iterator[str]:
    for key, text in _texts(bundle):
        yield from [text] if key in ("serial", "machine_id", "machineID") and len(text) > 5 else SERIAL.findall(text)


def _texts(bundle: Bundle) -> list[tuple[str, str]]:
    found: list[tuple[str, str]] = []

    def note(text: str, key: str) -> str:
        found.append((key, text))
        return text

    each_text(bundle, note)
    return found


def _like(match: re.Match[str], number: int) -> str:
    """A made-up value of the same form, from the ranges that are kept for tests and documentation."""
    if match["uuid"]:
        return f"00000000-0000-4000-8000-{number:012x}" if match[0].strip("0-") else match[0]
    if match["mac"]:
        return f"02:00:00:{number.to_bytes(3).hex(':')}"
    try:
        address = ipaddress.ip_address(match[0])
    except ValueError:  # a time, or a bus id
        return match[0]
    if address.is_loopback or address.is_unspecified:
        return match[0]
    return str(ipaddress.ip_address("198.18.0.0" if address.version == 4 else "2001:db8::") + number)
