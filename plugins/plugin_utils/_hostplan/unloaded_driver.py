"""Why an installed driver's kernel module is not loaded. The plan's refusal and validation say the same."""

from __future__ import annotations

from typing import NamedTuple

from ...module_utils._base.record import NodeRecord

SATISFY_SECURE_BOOT = (
    "Enrol the module's signing key with `mokutil --import` and reboot, install the distribution's signed modules, "
    "or turn Secure Boot off."
)


class Obstacle(NamedTuple):
    cause: str  # a clause
    cure: str


def obstacle_to_loading(facts: NodeRecord) -> Obstacle | None:
    """None where the record does not show one. A driver in a container keeps its modules there."""
    driver, platform, system = facts["driver"], facts.get("platform"), facts.get("system")
    if driver["state"] != "not-loaded" or driver.get("loaded_version") or driver.get("root", "/") != "/":
        return None
    if not platform or not system:
        return None
    kernel, stays = system["kernel"], system["kernel"] == system["next_kernel"]
    has_module = platform.get("kernel_has_module", platform["next_kernel_has_module"] if stays else None)
    if has_module is False:
        return Obstacle(f"the running kernel, {kernel}, has no NVIDIA module", _how_to_get_a_module(facts))
    is_rejected = platform.get("rejects_next_module") if stays else None
    if is_rejected:
        return Obstacle("Secure Boot rejects the module, which no enrolled key has signed", SATISFY_SECURE_BOOT)
    if platform["secure_boot"] == "on":
        # A distribution's own modules load all the same, so this is only a suspicion.
        check = "Run `modprobe nvidia` on the node. If it says that a key was rejected, Secure Boot is the cause."
        return Obstacle("Secure Boot is on, and the key of DKMS is not enrolled", f"{check} {SATISFY_SECURE_BOOT}")
    return None


def _how_to_get_a_module(facts: NodeRecord) -> str:
    platform, system = facts["platform"], facts["system"]
    if platform["next_kernel_has_module"] and not platform.get("rejects_next_module"):
        return f"Reboot the node into the kernel {system['next_kernel']}, which has one."
    if owner := platform["driver_owner"]:
        return f"Install the driver from {owner} again for this kernel, or boot the earlier kernel."
    return "Install the driver's modules for this kernel, as you did the driver, or boot the earlier kernel."
