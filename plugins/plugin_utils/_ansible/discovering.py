"""Show what the hosts have and could offer, and write an inventory for them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ansible._internal._datatag._tags import SourceWasEncrypted
from ansible.errors import AnsibleError
from ansible.parsing.vault import VaultHelper

from ...module_utils._base.errors import GpuError
from .._cluster.fleet import refuse_bad_input
from .._discover.discovery import ClusterState, LeftOut, describe_hosts, discover_host, read_cluster
from .._discover.hardware import has_cards
from .._discover.inventory import CONNECTION, Source, inventory_text, source_of
from .._hostplan.survey import Survey, surveyed
from .._run.context import Context
from .action import GpuAction, TaskResult, plain

CONTROL_PLANE_GROUPS = ("control_plane", "kube_control_plane")


def discover(action: GpuAction, context: Context) -> TaskResult:
    refuse_bad_input(surveys := context.run.surveys())
    cluster, warnings = _read_cluster(context, surveys)
    with_cards = list(filter(has_cards, surveyed(surveys)))
    sources = {survey["host"]: _source_of(action, survey["host"]) for survey in with_cards}
    hosts = [discover_host(survey, cluster, sources[survey["host"]].variables) for survey in with_cards]
    left_out = list(_left_out(surveys))
    context.show([*describe_hosts(hosts, left_out), *warnings])
    context.run.close({survey["host"]: survey["reason"] for survey in surveys if survey["kind"] == "unreachable"})
    result = {"hosts": hosts, "left_out": left_out}
    if not (output := context.settings["gpu_discover_output"]):
        return result
    if not hosts:
        raise GpuError("No host has an NVIDIA card that could be read, so no inventory was written.")
    if withheld := sorted({name for source in sources.values() for name in source.withheld}):
        warnings.append(f"These may hold credentials, and were not copied. Add them yourself: {', '.join(withheld)}.")
        context.say(warnings[-1])
    path = Path(os.path.expanduser(output)).absolute()
    _write(context, path, inventory_text(hosts, _control_planes(action), left_out, warnings))
    return {**result, "changed": True, "path": str(path)}


def _read_cluster(context: Context, surveys: Sequence[Survey]) -> tuple[ClusterState | None, list[str]]:
    if not any(survey["facts"]["kubelet"]["is_running"] for survey in surveyed(surveys)):
        return None, []
    try:
        return read_cluster(context.kube, context.settings, surveys), []
    except GpuError as error:
        if context.settings["gpu_kubeconfig"]:
            raise
        return None, [f"The sharing that is in use is not known. For that, set gpu_kubeconfig. {error}"]


def _source_of(action: GpuAction, host: str) -> Source:
    variables, raw = action.variables["hostvars"][host], action.variables["hostvars"].raw_get(host)

    def value_of(name: str) -> object:
        try:
            return plain(variables.get(name))
        except AnsibleError as error:
            raise GpuError(f"{host}: {name} cannot be worked out: {error}") from error

    return source_of(value_of, lambda name: _is_secret(raw.get(name), raw, {name}))


def _is_secret(value: object, raw: Mapping[str, object], seen: set[str]) -> bool:
    """Whether it is from a vault or a lookup, or is a template over a variable that is."""
    if VaultHelper.get_ciphertext(value, with_tags=False) is not None or SourceWasEncrypted.is_tagged_on(value):
        return True
    if isinstance(value, Mapping | list):
        return any(_is_secret(item, raw, seen) for item in (value.values() if isinstance(value, Mapping) else value))
    names = set(re.findall(r"\w+", value)) - seen if isinstance(value, str) and re.search(r"\{[{%]", value) else set()
    seen |= names
    return bool(names & {"lookup", "query", "q", "hostvars"}) or any(
        _is_secret(raw.get(name), raw, seen) for name in names
    )


def _control_planes(action: GpuAction) -> dict[str, dict[str, object]]:
    hosts = [host for group in CONTROL_PLANE_GROUPS for host in action.variables["groups"].get(group, ())]
    found = {str(host): _source_of(action, host).variables for host in hosts}
    return {host: {name: given[name] for name in CONNECTION if name in given} for host, given in found.items()}


def _left_out(surveys: Sequence[Survey]) -> Iterator[LeftOut]:
    for survey in surveys:
        if survey["kind"] == "out-of-service":
            yield {"host": survey["host"], "reason": f"out of service: {survey['reason']}"}
        elif survey["kind"] == "unreachable":
            yield {"host": survey["host"], "reason": survey["reason"]}
        elif survey["kind"] == "surveyed" and not has_cards(survey):
            reason = "every GPU is bound to vfio-pci" if survey["facts"]["pci"] else "it has no NVIDIA GPU"
            yield {"host": survey["host"], "reason": reason}


def _write(context: Context, path: Path, text: str) -> None:
    if os.path.lexists(path):
        raise GpuError(f"gpu_discover_output is {path}, which exists and is never overwritten. Name another file.")
    if path.suffix not in (".yml", ".yaml"):
        raise GpuError(f"gpu_discover_output is {path}. The inventory is YAML, so end its name in .yml.")
    if context.is_preview:
        context.say(f"Without --check, the inventory would be written to {path}.")
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise GpuError(f"gpu_discover_output is {path}, which cannot be written: {error.strerror}.") from error
    context.say(f"The inventory is in {path}.")
