"""What Secure Boot needs of a node whose modules DKMS builds."""

from __future__ import annotations

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import NodeRecord
from .._intent.driver_intent import DriverIntent
from .._nvidia.driver_catalogue import PackageSet
from .work import DriverWork


def can_sign(facts: NodeRecord, intent: DriverIntent, option: PackageSet) -> bool:
    """Whether the node would load the modules of these packages."""
    platform = facts["platform"]
    if platform["secure_boot"] == "off" or option.source == "signed":
        return True
    if intent.certificate is None:
        return platform["secure_boot"] == "enrolled"
    return intent.certificate in platform["enrolled_keys"] and _takes_a_key(facts, option)


def plan_signing(work: DriverWork, facts: NodeRecord, intent: DriverIntent, wanted: PackageSet) -> None:
    platform = facts["platform"]
    if platform["secure_boot"] == "off" or wanted.source == "signed":
        return
    if intent.certificate and not _takes_a_key(facts, wanted):
        raise GpuError(
            "Ubuntu 22.04's dkms signs only with its own key. Unset nvidia_driver_signing_key and "
            "nvidia_driver_signing_certificate for this host, or set nvidia_driver_source: signed."
        )
    if not can_sign(facts, intent, wanted):
        whose = "nvidia_driver_signing_certificate" if intent.certificate else "DKMS's signing key"
        work["steps"]["enrol"] = f"stage the enrolment of {whose} for Secure Boot, and stop there"
    elif intent.certificate not in (None, platform["signing_key"]):
        work["steps"]["key"] = "have DKMS sign with nvidia_driver_signing_key"


def _takes_a_key(facts: NodeRecord, option: PackageSet) -> bool:
    """DKMS can be given one from version 3, which NVIDIA's repository brings."""
    return (facts["system"]["distribution"], facts["system"]["release"], option.source) != (
        "ubuntu",
        "22.04",
        "distribution",
    )
