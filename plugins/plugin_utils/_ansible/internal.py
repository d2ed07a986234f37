"""The modules that are only steps of the roles, and what to use in place of each."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ...module_utils._base.errors import GpuError

COLLECTION = Path(__file__).resolve().parents[3]

# The results that the roles register.
SURVEY, PLAN, KUBECONFIG = "__gpu_survey", "__gpu_plan", "__gpu_kubeconfig"
TAGS = "__gpu_tags"  # those of site.yml that are selected
INTENT = "__gpu_validate_intent"  # in place of a survey, without SSH
UPGRADE = "__gpu_upgrade"  # what a patch would do to the host
REPAIR, FREED = "gpu_repair_result", "__gpu_node_freed"
ROUTES, TRIAL = "__gpu_burn_in", "__gpu_burn_in_trial"
HEAD, MEMBER = "__kubeadm_cluster_head", "__kubeadm_cluster_member"
# A playbook that was written from the examples of 0.1.0 registers these names.
FORMER_NAMES = {SURVEY: "__gpu_node_survey", PLAN: "__gpu_node_plan", KUBECONFIG: "__gpu_node_kubeconfig"}


class Step(NamedTuple):
    instead: str
    needs_one_of: tuple[str, ...] = ()


STEPS = {
    "gpu_burn_in": Step("the playbook gpufleet.cluster.burn_in", (SURVEY,)),
    "gpu_card_test": Step("the playbook gpufleet.cluster.burn_in"),
    "gpu_discover": Step("the playbook gpufleet.cluster.discover", (SURVEY,)),
    "gpu_fit": Step("the role gpufleet.cluster.gpu_fit"),
    "gpu_intent": Step("the role gpufleet.cluster.gpu_validate"),
    "gpu_kubeconfig": Step("the role gpufleet.cluster.gpu_validate, with a group control_plane"),
    "gpu_maintain": Step("the playbook gpufleet.cluster.maintain", (SURVEY,)),
    "gpu_plan": Step("the playbook gpufleet.cluster.site with --check", (SURVEY,)),
    "gpu_plugin": Step("the role gpufleet.cluster.nvidia_device_plugin", (SURVEY,)),
    "gpu_repair": Step("the playbook gpufleet.cluster.repair", (SURVEY,)),
    "gpu_reset": Step("the playbook gpufleet.cluster.repair"),
    "gpu_roll": Step("the playbook gpufleet.cluster.site", (PLAN,)),
    "gpu_stop": Step("the module ansible.builtin.fail"),
    "gpu_survey": Step("the module gpufleet.cluster.gpu_facts"),
    "gpu_uninstall": Step("the playbook gpufleet.cluster.uninstall", (SURVEY,)),
    "gpu_validate": Step("the role gpufleet.cluster.gpu_validate", (SURVEY, INTENT)),
    "kubeadm_plan": Step("the role gpufleet.cluster.kubeadm_cluster with --check", (HEAD,)),
    "kubeadm_step": Step("the role gpufleet.cluster.kubeadm_cluster", (MEMBER,)),
    "package_install": Step("the role gpufleet.cluster.nvidia_driver or nvidia_container_toolkit"),
    "package_repositories": Step("the role gpufleet.cluster.nvidia_driver or nvidia_container_toolkit"),
    "package_upgrade": Step("the playbook gpufleet.cluster.maintain", (SURVEY,)),
}


def advice_if_called_by_hand(module: str, task_file: str, registered: Collection[str]) -> str | None:
    """Raise where the module cannot work, for lack of the steps before it."""
    step, path = STEPS.get(module), Path(task_file).resolve()
    if step is None or path.is_relative_to(COLLECTION / "roles") or path.is_relative_to(COLLECTION / "playbooks"):
        return None
    advice = f"gpufleet.cluster.{module} is an internal step of the collection's roles. Use {step.instead} instead."
    if step.needs_one_of and not any(name in registered for name in step.needs_one_of):
        raise GpuError(advice)
    return advice
