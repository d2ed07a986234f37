"""Reading a host for work on its kubeadm cluster, and trying out what that work needs."""

from __future__ import annotations

from ...module_utils._base.errors import GpuError
from ...module_utils._packages.installed import KUBERNETES
from ...module_utils._packages.versions import upstream_version
from .._hostplan.survey import MemberSurvey
from .._intent.setting_types import Settings
from .._k8s.kubeconfig import is_saved
from .backup import backups_folder, why_not_writable
from .config import check_settings, named_version
from .machine import Machine
from .plan import kubernetes_job
from .upgrade import is_packaged


def require_one_version(settings: Settings, of_cluster: str | None) -> None:
    """A host that names none follows the cluster."""
    if named_version(settings["kubeadm_cluster_version"]) not in (None, of_cluster):
        raise GpuError("kubeadm_cluster_version is not alike for all hosts. Set it once, for all of them.")


def survey_member(machine: Machine, version: str | None) -> MemberSurvey:
    """`version` is that of an upgrade."""
    survey = MemberSurvey(facts=machine.read_membership(), offered="", obstacles=[])
    facts, settings = survey["facts"], machine.settings
    try:
        check_settings(settings)
        if facts["server_version"]:
            is_saved(settings["kubeadm_cluster_kubeconfig"], facts["authority"])  # another cluster's is refused
            survey["obstacles"] += filter(None, [why_not_writable(backups_folder(settings))])
        if version and is_packaged(facts):
            survey["offered"] = _offered(machine, survey, version)
    except GpuError as error:
        survey["obstacles"].append(str(error))
    return survey


def _offered(machine: Machine, survey: MemberSurvey, version: str) -> str:
    try:
        versions = machine.install_kubernetes(kubernetes_job(survey["facts"], KUBERNETES, version), True)["versions"]
    except GpuError as error:
        raise GpuError(f"kubeadm_cluster_version is {version}, and this host cannot install that. {error}") from None
    return upstream_version(versions["kubeadm"])
