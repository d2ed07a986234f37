"""The inventory that discovery writes: one group for each kind of hardware, with comments."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import yaml

from .._intent.settings import OPTIONS
from .._text.printable import printable
from .discovery import DiscoveredHost, LeftOut, describe_cards, describe_mig_choices
from .in_use import DISCOVERED, Variables

CONNECTION = tuple(
    f"ansible_{name}"
    for name in (
        *("host", "port", "user", "connection", "python_interpreter", "pipelining"),
        *("private_key_file", "ssh_private_key_file", "ssh_common_args", "become", "become_method", "become_user"),
    )
)
# Consent, and what is meant for one run or for making a cluster.
NOT_KEPT = ("gpu_allow_disruption", "gpu_discover_", "gpu_maintenance", "gpu_fit_", "kubeadm_cluster_")
KEPT = (*CONNECTION, *(name for name in OPTIONS if name not in DISCOVERED and not name.startswith(NOT_KEPT)))
HEADING = (
    "Written by gpufleet.cluster.discover. Preview it with `ansible-playbook gpufleet.cluster.site -i FILE --check`."
)


class Source(NamedTuple):
    """What is taken over from one host of the inventory that discovery ran on."""

    variables: Variables
    withheld: list[str]  # those that may hold credentials


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Ansible would run a text from a node or the cluster as a template."""
        return self.represent_scalar("!unsafe" if re.search(r"\{[{%#]", data) else "tag:yaml.org,2002:str", data)


_Dumper.add_representer(str, _Dumper.represent_str)


def source_of(value_of: Callable[[str], object], is_secret: Callable[[str], bool] = lambda _name: False) -> Source:
    found = {name: value for name in KEPT if (value := value_of(name)) is not None}
    withheld = [
        name
        for name, value in found.items()
        if is_secret(name) or name.endswith("_values") or re.search("://[^/]*@", str(value))
    ]
    return Source({name: value for name, value in found.items() if name not in withheld}, withheld)


def inventory_text(
    hosts: Sequence[DiscoveredHost],
    control_planes: Mapping[str, Variables],
    left_out: Sequence[LeftOut],
    warnings: Collection[str],
) -> str:
    lines = ["---", *_comment(HEADING, 0)]
    for warning in (*warnings, *(f"{entry['host']} was left out: {entry['reason']}" for entry in left_out)):
        lines += _comment(warning, 0)
    shared = _common([host["variables"] for host in hosts])
    shared = {name: value for name, value in shared.items() if name not in DISCOVERED}
    lines += ["gpu_nodes:", *(_block({"vars": shared}, 2) if shared else ()), "  children:"]
    for group in dict.fromkeys(host["group"] for host in hosts):
        lines += _group(group, [host for host in hosts if host["group"] == group], shared)
    if control_planes:
        lines += ["", *_block({"control_plane": {"hosts": dict(control_planes)}}, 0)]
    return "\n".join(lines) + "\n"


def _group(name: str, hosts: Sequence[DiscoveredHost], inherited: Variables) -> Iterator[str]:
    shared = {
        key: value for key, value in _common([host["variables"] for host in hosts]).items() if key not in inherited
    }
    shared = {key: value for key, value in shared.items() if key not in CONNECTION}
    yield from _comment(describe_cards(hosts[0]), 4)
    yield f"    {name}:"
    yield from _block({"vars": shared}, 6)
    if not any(
        host["variables"].keys() & {"gpu_replicas", "gpu_stack", "nvidia_device_plugin_config"} for host in hosts
    ):
        yield from _comment("gpu_replicas: 4 would let four pods share each card.", 8)
    if hosts[0]["mig_choices"]:
        choices = f"For gpu_mig, one card takes at most {describe_mig_choices(hosts[0])}."
        yield from _comment(choices, 8)
    yield "      hosts:"
    for host in hosts:
        unmanaged = host["mig_now"] if "gpu_mig" not in host["variables"] else []
        notes = [f"Without gpu_mig, its MIG layout is left as it is: {'; '.join(unmanaged)}."] if unmanaged else []
        for note in (*notes, *host["notes"]):
            yield from _comment(note, 8)
        own = {key: value for key, value in host["variables"].items() if key not in inherited and key not in shared}
        yield from _block({host["host"]: own}, 8)


def _common(variables: Sequence[Variables]) -> Variables:
    first, *others = variables
    return {name: value for name, value in first.items() if all(other.get(name) == value for other in others)}


def _block(data: Mapping[str, object], indent: int) -> list[str]:
    text = yaml.dump(dict(data), Dumper=_Dumper, sort_keys=False, width=1000)
    return textwrap.indent(text, " " * indent).splitlines()


def _comment(text: str, indent: int) -> list[str]:
    lead = " " * indent + "# "
    return textwrap.wrap(" ".join(printable(text).split()), 120, initial_indent=lead, subsequent_indent=lead)
