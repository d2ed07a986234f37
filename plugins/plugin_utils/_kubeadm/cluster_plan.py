"""The plans of all hosts as one: what they must agree on, and what is printed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TypedDict

from .._intent.documents import fingerprint
from .._intent.setting_types import Settings
from .._intent.settings import read_settings
from .config import API_VERSIONS, HOSTS_OWN, cgroup_driver, image_repository, network_manifest, version_of
from .endpoint import endpoint_of
from .plan import MemberWork


class Member(TypedDict):
    name: str  # of its Node
    work: MemberWork
    api_address: str | None
    has_network: bool
    # By variable, as digests, since a value may hold a password.
    shared_choices: dict[str, str]  # every host acts on these
    head_choices: dict[str, str]  # only the control plane acts on these; those at their default are left out


def describe_member(name: str, work: MemberWork, settings: Settings) -> Member:
    defaults = _head_choices(read_settings(lambda _name: None))
    endpoint = endpoint_of(settings)
    return {
        "name": name,
        "work": work,
        "api_address": settings["kubeadm_cluster_api_address"] or (endpoint.host if endpoint else None),
        "has_network": network_manifest(settings) is not None,
        "shared_choices": {
            "kubeadm_cluster_version": fingerprint(version_of(settings)),
            "kubeadm_cluster_endpoint": fingerprint(endpoint),
            "kubeadm_cluster_cgroup_driver": fingerprint(cgroup_driver(settings)),
            "kubeadm_cluster_image_repository": fingerprint(image_repository(settings)),
            "kubeadm_cluster_kubeconfig": fingerprint(settings["kubeadm_cluster_kubeconfig"]),
        },
        "head_choices": {
            variable: fingerprint(value)
            for variable, value in _head_choices(settings).items()
            if value != defaults[variable]
        },
    }


def name_clashes(members: Mapping[str, Member]) -> Iterator[tuple[str, str]]:
    names = Counter(member["name"] for member in members.values())
    for host, member in members.items():
        if names[member["name"]] > 1:
            yield host, f"all would be the Node {member['name']}. Give each its own hostname, or set gpu_node_name."


def disagreements(members: Mapping[str, Member], leader: str) -> Iterator[tuple[str, str]]:
    """`leader` is the host whose values count: the control plane, or in a run without it the first host."""
    wanted = {**members[leader]["shared_choices"], **members[leader]["head_choices"]}
    for host, member in members.items():
        choices = {**member["shared_choices"], **member["head_choices"]}
        if differing := [variable for variable, value in choices.items() if wanted.get(variable) != value]:
            names = ", ".join(differing)
            yield host, f"{names} is not as on {leader}, and a cluster has one value. Set it once, for all hosts."


def new_nodes(members: Mapping[str, Member]) -> list[str]:
    return [host for host, member in members.items() if member["work"]["steps"].keys() & {"init", "join"}]


def plan_lines(members: Mapping[str, Member]) -> list[str]:
    lines = []
    for host, member in members.items():
        if steps := member["work"]["steps"]:
            lines += [f"{host}:", *(f"  - {step}" for step in steps.values())]
            lines += [f"  Warning: {warning}" for warning in member["work"]["details"].get("warnings", ())]
    return lines


def _head_choices(settings: Settings) -> dict[str, object]:
    documents = settings["kubeadm_cluster_config"]
    return {
        "kubeadm_cluster_network": network_manifest(settings),
        "kubeadm_cluster_pod_subnet": settings["kubeadm_cluster_pod_subnet"],
        "kubeadm_cluster_api_address": settings["kubeadm_cluster_api_address"],
        "kubeadm_cluster_backups": settings["kubeadm_cluster_backups"],
        **{
            f"kubeadm_cluster_config.{kind}": documents.get(kind) or {}
            for kind in API_VERSIONS
            if kind not in HOSTS_OWN
        },
    }
