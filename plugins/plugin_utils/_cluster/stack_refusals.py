"""Why a host cannot have its gpu_stack in this cluster."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ...module_utils._base.record import usable_cards
from ...module_utils._mig.solver import DISABLED
from .._hostplan.survey import wanted_stack
from .._k8s.daemon_placement import unmet_labels
from .._k8s.objects import KubeObject, full_name, name_of
from .._k8s.versions import kubelet_version
from .._nvidia.dra import OLDEST_KUBERNETES
from .dra_release import cluster_refusals, too_old
from .fleet import Fleet
from .gpu_operator.configs import OperatorConfigs
from .gpu_operator.refusals import NO_OPERATOR, dangers, first_layouts_dangers, mismatches, nfd_master_dangers
from .installation import Installation
from .node_marks import changes_stack, involves_operator, stack_of
from .nvidia_workloads import DRIVER, workload_of


def stack_refusals(fleet: Fleet, installation: Installation) -> Iterator[tuple[str, str]]:
    """Each host with a reason."""
    with_cards = [survey for survey in fleet.members if usable_cards(survey["facts"])]
    on_dra = [survey for survey in with_cards if wanted_stack(survey).uses_claims and "plugin" in survey["parts"]]
    for reason in cluster_refusals(installation.kube, installation.namespace) if on_dra else ():
        yield from ((survey["host"], reason) for survey in on_dra)
    for survey in on_dra:
        if (version := kubelet_version(fleet.node(survey))) and version < OLDEST_KUBERNETES:
            yield survey["host"], too_old("its kubelet", version)
    for survey in with_cards:
        host, node = survey["host"], fleet.node(survey)
        if changes_stack(survey, node) and involves_operator(survey, node):
            reason = (
                f"gpu_stack is {survey['stack']}, and the node was set up with {stack_of(node)}. Only plugin and dra "
                f"can be changed in place. Set gpu_stack: {stack_of(node)} for it, or run uninstall.yml on it first."
            )
            yield host, reason
        elif wanted_stack(survey).is_operated and installation.policy is None:
            yield host, NO_OPERATOR
        elif wanted_stack(survey).is_operated and installation.policy:
            yield from ((host, reason) for reason in mismatches(survey, node, installation.policy))
            if "driver" in survey["parts"] and not installation.policy.has("driver"):
                yield from ((host, reason) for reason in _drivers_in_pods(node, installation))


def _drivers_in_pods(node: KubeObject, installation: Installation) -> Iterator[str]:
    """The Operator serves NVIDIADriver objects whatever driver.enabled says."""
    for workload in filter(None, map(workload_of, installation.foreign_daemonsets)):
        if workload.program == DRIVER and not unmet_labels(workload.spec, node):
            yield f"{full_name(workload.item)} runs a driver there. Take the Node out of its NVIDIADriver."


def layout_file_dangers(fleet: Fleet, installation: Installation) -> Iterator[tuple[str, str]]:
    """For a run that writes the GPU Operator's configs. A Node that is no host of the run goes by its own name."""
    if not any(wanted_stack(survey).is_operated for survey in fleet.members) or (policy := installation.policy) is None:
        return
    layouts = OperatorConfigs(installation.kube, policy).layouts()
    if layouts is None or DISABLED in layouts["mig-configs"]:
        return
    survey_of = {name_of(fleet.node(survey)): survey for survey in fleet.members}
    for node in fleet.nodes:
        survey = survey_of.get(name_of(node))
        for reason in first_layouts_dangers(node, survey, policy, layouts):
            yield survey["host"] if survey else name_of(node), reason


def drain_dangers(fleet: Fleet, installation: Installation, hosts: Collection[str]) -> Iterator[tuple[str, str]]:
    """For the hosts from which the run would evict all pods, and which it then validates."""
    operated = [survey for survey in fleet.members if survey["host"] in hosts and wanted_stack(survey).is_operated]
    deployments = list(installation.kube.items("/apis/apps/v1/deployments")) if operated else []
    for survey in operated:
        yield from ((survey["host"], why) for why in nfd_master_dangers(fleet.node(survey), fleet.nodes, deployments))


def operator_dangers(fleet: Fleet, installation: Installation, hosts: Collection[str]) -> Iterator[tuple[str, str]]:
    """For the hosts on which the run would restart the GPU Operator's pods."""
    affected = [
        survey for survey in fleet.members if survey["host"] in hosts and involves_operator(survey, fleet.node(survey))
    ]
    if not affected or (policy := installation.policy) is None:
        return
    layouts = OperatorConfigs(installation.kube, policy).layouts()
    for survey in affected:
        yield from ((survey["host"], reason) for reason in dangers(survey, fleet.node(survey), policy, layouts))
