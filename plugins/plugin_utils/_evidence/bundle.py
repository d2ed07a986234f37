"""A bundle's content, and its files. docs/evidence.md describes the format."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal, TypedDict

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import NodeRecord
from ...module_utils._facts.raw import RawOutput
from .._intent.portable import PortableIntent
from .._text.redaction import WITHHELD, without_credentials
from .stored_cluster import Snapshot

FORMAT = 1  # fields may be added; it rises when one is removed or changes its meaning
INDEX = "bundle.json"
KERNEL_FILES = {"kernel_log": "kernel-log.txt", "kernel_history": "kernel-log-of-all-boots.txt"}
BUG_REPORT = "nvidia-bug-report.log"
# A process's name in `nvidia-smi -q` can be its whole command line.
PROCESS_NAME = re.compile(r"(?m)^( +Name +: ).*")


class HostEvidence(TypedDict):
    host: str
    state: Literal["read", "unreachable", "out-of-service", "not-asked", "every-gpu-node"]
    reason: str | None  # why it was not read
    address: str | None  # by which the Node of a host that was not read is found
    intent: PortableIntent
    facts: NodeRecord | None
    raw: RawOutput | None
    bug_report: str | None


class Bundle(TypedDict):
    time: str
    hosts: list[HostEvidence]
    cluster: Snapshot | None
    why_no_cluster: str | None


def as_files(bundle: Bundle) -> dict[str, str]:
    """Raw output goes into files of its own, for people to read. The index holds their names in its place."""
    files: dict[str, str] = {}

    def filed(name: str, text: str | None) -> str | None:
        if text is None:
            return None
        files[name] = text
        return name

    def host_filed(number: int, host: HostEvidence) -> str | None:
        folder = f"hosts/{number}-{_file_name(host['host'])}"
        record = _with_texts(host, lambda name, text: filed(f"{folder}/{name}", text))
        return filed(f"{folder}/host.json", _json(record))

    hosts = [host_filed(number, host) for number, host in enumerate(bundle["hosts"], 1)]
    cluster = None
    if snapshot := bundle["cluster"]:
        answers = {
            path: filed(f"cluster{path}", answer)
            if path.endswith(".log")
            else filed(f"cluster{path}.json", _json(answer))
            for path, answer in snapshot["answers"].items()
        }
        cluster = {**snapshot, "answers": answers}
    return {INDEX: _json({"format": FORMAT, **bundle, "hosts": hosts, "cluster": cluster}), **files}


def from_files(files: Mapping[str, str]) -> Bundle:
    def text(name: str) -> str:
        if name not in files:
            raise GpuError(f"It lacks the file {name!r:.200}, and so is damaged or was not written by collect.yml")
        return files[name]

    index = json.loads(text(INDEX))
    if index["format"] != FORMAT:
        raise GpuError(f"It has the format {index['format']!r:.20}, which only a later release reads")
    cluster = index["cluster"]
    if cluster:
        cluster["answers"] = {
            path: text(name) if path.endswith(".log") else json.loads(text(name))
            for path, name in cluster["answers"].items()
        }
    hosts = [_with_texts(json.loads(text(name)), lambda _name, file: file and text(file)) for name in index["hosts"]]
    return {"time": index["time"], "hosts": hosts, "cluster": cluster, "why_no_cluster": index["why_no_cluster"]}


def without_secrets(bundle: Bundle, credentials: Collection[str]) -> Bundle:
    """`credentials` are values that pods were given, and that a log or a message may repeat."""
    known = sorted(credentials, key=len, reverse=True)

    def cleaned(text: str, key: str) -> str:
        if key == "bug_report":
            text = PROCESS_NAME.sub(rf"\1{WITHHELD}", text)
        for value in known if is_free_text(key) else ():
            text = text.replace(value, WITHHELD)
        # The collection's annotations are JSON, which must stay whole.
        if key.startswith("gpufleet.cluster/") and text.startswith("{"):
            return json.dumps(each_text(json.loads(text), cleaned)) if _is_json(text) else WITHHELD
        return without_credentials(text)

    result: Bundle = each_text(bundle, cleaned)
    return result


def is_free_text(key: str) -> bool:
    return key in ("message", "reason", "bug_report", "apt_faults", *KERNEL_FILES) or key.endswith(".log")


def each_text(value: Any, change: Callable[[str, str], str], key: str = "") -> Any:
    """`change` gets each text, and the key that it stands under."""
    if isinstance(value, Mapping):
        return {name: each_text(item, change, name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [each_text(item, change, key) for item in value]
    return change(value, key) if isinstance(value, str) else value


def _with_texts(host: HostEvidence, change: Callable[[str, str | None], str | None]) -> HostEvidence:
    """`change` gets the name of each raw text's file, and what stands in its place."""
    raw: Any = host["raw"]
    if raw:
        answers = {
            asked: {**answer, "text": change(f"nvidia-smi_{_file_name(asked)}.txt", answer["text"])}
            for asked, answer in raw["nvidia_smi"].items()
        }
        raw = {**raw, "nvidia_smi": answers, **{key: change(name, raw[key]) for key, name in KERNEL_FILES.items()}}
    return {**host, "raw": raw, "bug_report": change(BUG_REPORT, host["bug_report"])}


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def _file_name(text: str) -> str:
    return re.sub(r"[^\w.-]", "_", text)[:120]


def _json(value: object) -> str:
    return json.dumps(value, indent=1) + "\n"
