"""The cluster's part of a plan: what changes, whether the releases can work, and whose jobs they would end."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from ....module_utils._base.errors import GpuError
from ..._hostplan.sharing import is_mps
from ..._hostplan.survey import Surveyed
from ..._k8s.client import Kube
from ..._k8s.daemon_placement import untolerated_taints
from ..._k8s.objects import KubeObject, full_name, gpu_resources, is_node_ready, labels_of, name_of
from ..._k8s.scheduling import Constraints, Requirement, read_constraints
from ..._nvidia.device_list import device_list_of, method_of
from ..._nvidia.stacks import Stack
from ..disruption import gpu_users, pods_by_node
from ..dra_release import RELEASE as DRA_RELEASE
from ..eviction_risks import EvictionRisks
from ..fleet import Fleet, refuse, some
from ..helm.objects import HOLD, program_of_daemonset
from ..helm.update import ReleaseUpdate
from ..in_use import in_use_after
from ..installation import Installation
from ..node_marks import (
    CONFIG_LABEL,
    GATE_TAINT,
    PAUSED,
    RELEASE_LABEL,
    changes_stack,
    config_label,
    release_for,
    release_when_running,
    wanted_marks,
)
from ..node_notes import due_notes
from ..node_state import NodeState
from ..nvidia_workloads import DRA, MPS, PLUGIN
from ..plan import Plan
from ..releases import MARKER
from .restart import is_unfinished

MPS_CAPABLE = "nvidia.com/mps.capable"  # GFD adds it to a node that has an MPS config
NFD_PREFIX = "feature.node.kubernetes.io/"
FIX_THE_PLACEMENT = "Correct nodeSelector, affinity or tolerations in {}, or the Node."
ANY_NODE = Requirement("metadata.name", "Exists", [], is_about_name=True)


def plan_cluster(plan: Plan, whole_fleet: Fleet, installation: Installation) -> None:
    fleet = whole_fleet.without_configs_of(set(plan.held))
    preparations, updates = installation.preparations(fleet), installation.plugin_updates(fleet)
    _refuse_unworkable(updates, fleet, installation.main_release)
    exporter = installation.exporter_changes(fleet.configured, installation.settings["dcgm_exporter_enabled"])
    plan.cluster = [change.title for change in preparations]
    for update in updates:
        plan.cluster += update.titles
        if update.changes_pods:
            plan.cluster.append(f"restart the pods of {update.name} on one node first, and then batch by batch")
    if unfinished := [name_of(node) for node in fleet.nodes if is_unfinished(node)]:
        plan.cluster.append(f"finish the restart of the plugin on {some(unfinished)}, which a stopped run began")
    last = exporter + installation.leftovers(in_use_after(fleet)) + due_notes(fleet, installation.kube)
    plan.cluster += [change.title for change in last]
    with_mps = [
        node
        for node in _nodes_with_mps_restart(updates, fleet)
        if name_of(node) not in plan.excused or is_node_ready(node)
    ]
    _ask_consent_for_mps(plan, fleet, installation.kube, with_mps)
    if plan.cluster:
        plan.lines += ["cluster:", *(f"  - {title}" for title in plan.cluster)]


def needs_another_release(
    fleet: Fleet, hosts: Collection[str], installation: Installation
) -> Iterator[tuple[str, str]]:
    """For a run that changes no release. Each stack and each MPS config has one of its own."""
    main_release = installation.main_release
    for survey in fleet.members:
        if survey["host"] in hosts and changes_stack(survey, fleet.node(survey)):
            yield survey["host"], f"its gpu_stack has changed. {_way_to_a_release(fleet.node(survey))}"
    for survey in fleet.configured_for(Stack.PLUGIN):
        running, config = labels_of(fleet.node(survey)).get(CONFIG_LABEL), config_label(survey)
        if survey["host"] not in hosts or running in (None, config):
            continue
        if release_for(main_release, config) != main_release:
            yield survey["host"], f"its new MPS config needs a Helm release. {_way_to_a_release(fleet.node(survey))}"
        elif method_of(device_list_of(survey["config"] or {})) == "cdi" and not installation.can_serve_cdi:
            yield survey["host"], "for CDI, the plugin's release must be upgraded first. Run site.yml --tags plugin."


def _way_to_a_release(node: KubeObject) -> str:
    if NodeState(node).holder in ("maintenance", "fence"):  # which site.yml leaves alone
        return "Bring the node in with the settings that it had, and then change them and run site.yml."
    return "Run site.yml with the tag plugin too."


def is_cut_short(fleet: Fleet, installation: Installation) -> bool:
    """Whether a plugin that started now would be one that has not proven itself. Helm's Secrets are not read."""
    if any(NodeState(node).is_in_plugin_change for node in fleet.nodes):
        return True
    settings = installation.settings
    own_values = (settings["nvidia_device_plugin_values"], settings["nvidia_dra_driver_values"])
    if HOLD["updateStrategy"]["type"] in str(own_values):
        return False
    return any(
        RELEASE_LABEL in daemonset["spec"]["template"]["spec"].get("nodeSelector", {})
        and daemonset["spec"]["updateStrategy"]["type"] == HOLD["updateStrategy"]["type"]
        for daemonset in installation.daemonsets
    )


def _ask_consent_for_mps(plan: Plan, fleet: Fleet, kube: Kube, nodes: Sequence[KubeObject]) -> None:
    """Each node answers for its own jobs, so one that is outside the run cannot consent."""
    survey_of = {name_of(fleet.node(survey)): survey for survey in fleet.members}
    pods_on = pods_by_node(kube, [name_of(node) for node in nodes])
    for node in nodes:
        survey, jobs = survey_of.get(name_of(node)), gpu_users(pods_on[name_of(node)])
        if not jobs or (survey and survey["host"] in plan.held):
            continue
        effect = f"the run would restart the MPS daemon ({labels_of(node)[CONFIG_LABEL]}), and so end its jobs."
        if survey is None:
            plan.unconsented.append((name_of(node), f"{effect} To consent for this Node, its host must be in the run."))
        elif plan.hold_if_busy(survey, node, sorted(map(full_name, jobs))):
            continue
        elif survey["drain"] != "evict":
            awaited = some(sorted(map(full_name, jobs)))
            plan.cluster.append(f"cordon {name_of(node)} and wait for {awaited} to end, to restart its MPS daemon")
        elif survey["allow_disruption"]:
            evicted = some(sorted(map(full_name, jobs)))
            plan.cluster.append(f"cordon {name_of(node)} and evict {evicted}, to restart its MPS daemon")
            plan.obstacles += [(survey["host"], obstacle) for obstacle in EvictionRisks(kube).obstacles(jobs)]
        elif plan.skips_unconsented:
            plan.hold(survey["host"], f"it needs gpu_allow_disruption, as {effect}")
        else:
            plan.unconsented.append((survey["host"], effect))


def _refuse_unworkable(updates: Sequence[ReleaseUpdate], fleet: Fleet, main_release: str) -> None:
    for update in updates:
        if update.needs_helm:
            _require_same_plugin(update)
            update.require_valid_objects()
    refuse(_left_without_pods(updates, fleet, main_release))


def _nodes_with_mps_restart(updates: Sequence[ReleaseUpdate], fleet: Fleet) -> list[KubeObject]:
    nodes = []
    for update in updates:
        own = [node for node in fleet.nodes if labels_of(node).get(RELEASE_LABEL) == update.name]
        with_mps = [node for node in own if is_mps(labels_of(node).get(CONFIG_LABEL))]
        if with_mps and update.changes_pods:
            nodes += with_mps
        elif with_mps and update.is_gradual:
            outdated = update.outdated_nodes()
            nodes += [node for node in with_mps if name_of(node) in outdated]
    return nodes


def _require_same_plugin(update: ReleaseUpdate) -> None:
    wanted = _plugin_names(update.wanted_objects)
    if not wanted:
        program, role = (DRA, "nvidia_dra_driver") if update.name == DRA_RELEASE else (PLUGIN, "nvidia_device_plugin")
        raise GpuError(
            f"The release {update.name} would have no DaemonSet of the {program}. "
            f"Check {role}_chart and {role}_values. Nothing was changed."
        )
    live = update.live.current if update.live else None
    if live and MARKER in live.values and (lost := _plugin_names(live.objects) - wanted):
        raise GpuError(
            f"The DaemonSet {min(lost)} would become {min(wanted)}, which stops the plugin on all nodes at once. "
            "Keep nameOverride and the chart's name as they were, or run uninstall.yml first. Nothing was changed."
        )


def _plugin_names(objects: Sequence[KubeObject]) -> set[str]:
    return {name_of(item) for item in objects if program_of_daemonset(item) in (PLUGIN, DRA)}


def _left_without_pods(updates: Sequence[ReleaseUpdate], fleet: Fleet, main_release: str) -> Iterator[tuple[str, str]]:
    """Only what this run would cause. A node that is in such a state already is validation's to report."""
    update_of = {update.label: update for update in updates}
    survey_of = {name_of(fleet.node(survey)): survey for survey in fleet.configured}
    for node in fleet.nodes:
        survey = survey_of.get(name_of(node))
        future = _after_the_run(node, survey, main_release)
        release = labels_of(future).get(RELEASE_LABEL)
        if release is None:
            if main_release in update_of and _is_served_by_foreign_release(node, update_of[main_release]):
                yield name_of(node), f"it would lose the plugin of {main_release}. Put its host in the run."
            continue
        update, joins = update_of.get(release), labels_of(node).get(RELEASE_LABEL) not in (release, PAUSED)
        if update is None or not (joins or update.needs_helm):
            continue
        known = [] if joins or update.live is None else _obstacles(update.live.current.objects, future)
        if new := [obstacle for obstacle in _obstacles(update.wanted_objects, future) if obstacle not in known]:
            values = "nvidia_dra_driver_values" if update.name == DRA_RELEASE else "nvidia_device_plugin_values"
            yield survey["host"] if survey else name_of(node), f"{new[0]}. {FIX_THE_PLACEMENT.format(values)}"


def _after_the_run(node: KubeObject, survey: Surveyed | None, main_release: str) -> KubeObject:
    labels, taints = dict(labels_of(node)), node["spec"].get("taints") or []
    if survey and RELEASE_LABEL not in labels:
        # No default tolerates NoExecute, and on a new node such a taint is mostly lifted once its network is up.
        taints = [taint for taint in taints if taint["effect"] != "NoExecute"]
        if survey["gate"]:
            taints.append({"key": GATE_TAINT, "effect": "NoSchedule"})
    if survey:
        marked = {**labels, **wanted_marks(survey, main_release)["labels"]}
        labels = {key: value for key, value in marked.items() if value is not None}
    elif labels.get(RELEASE_LABEL) == PAUSED:
        labels[RELEASE_LABEL] = release_when_running(node, main_release)
    if is_mps(labels.get(CONFIG_LABEL)):
        labels[MPS_CAPABLE] = "true"
    return {"metadata": {"name": name_of(node), "labels": labels}, "spec": {"taints": taints}}


def _is_served_by_foreign_release(node: KubeObject, update: ReleaseUpdate) -> bool:
    if update.live is None or MARKER in update.live.current.values:
        return False
    return bool(gpu_resources(node, "allocatable")) and not _obstacles(update.live.current.objects, node)


def _obstacles(objects: Sequence[KubeObject], node: KubeObject) -> list[str]:
    """What keeps the plugin, GFD or the MPS daemon off the Node. Those of the plugin come first."""
    labels = labels_of(node)
    awaits_nfd = not any(label.startswith(NFD_PREFIX) for label in labels)
    obstacles = []
    for item in sorted(objects, key=lambda item: program_of_daemonset(item) != PLUGIN):
        program = program_of_daemonset(item)
        if program is None or (program == MPS and not is_mps(labels.get(CONFIG_LABEL))):
            continue
        spec = item["spec"]["template"]["spec"]
        constraints = _without_nfd_labels(read_constraints(spec)) if awaits_nfd else read_constraints(spec)
        reasons = [f"the Node lacks {label}" for label in constraints.unmet_labels(node)]
        reasons += [f"it would not tolerate the taint {taint}" for taint in untolerated_taints(spec, node)]
        obstacles += [f"the {program} would not run there, as {reason}" for reason in reasons]
    return obstacles


def _without_nfd_labels(constraints: Constraints) -> Constraints:
    """Which labels NFD will give a node cannot be known before it has run there."""

    def known(requirements: list[Requirement]) -> list[Requirement]:
        return [ANY_NODE if requirement.key.startswith(NFD_PREFIX) else requirement for requirement in requirements]

    terms = None if constraints.terms is None else [known(term) for term in constraints.terms]
    return constraints._replace(selector=known(constraints.selector), terms=terms)
