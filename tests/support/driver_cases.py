"""Nodes of each system, and the plans of their drivers."""

from ansible_collections.gpufleet.cluster.plugins.module_utils._base.system_facts import digest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.driver_files import BLACKLIST

from support.cases import package, survey, working_facts

T4 = "1eb8"
KERNELS = {"debian": "6.1.0-40-amd64", "ubuntu": "6.8.0-45-generic"}
UBUNTU = ("ubuntu 24.04", T4, "580.95.05", "open", "nvidia-headless-580-server-open", "nvidia-utils-580-server")
SIGNED = (*UBUNTU[:4], "nvidia-headless-no-dkms-580-server-open", "nvidia-utils-580-server")
DEBIAN = (
    "debian 12",
    T4,
    "535.261.03",
    "proprietary",
    "nvidia-kernel-dkms",
    "nvidia-smi",
    "libcuda1",
    "nvidia-persistenced",
)


def on(system, facts, fabric=None, **platform):
    distribution, release, architecture = [*system.split(), "x86_64"][:3]
    kernel = KERNELS.get(distribution, f"5.14.0-570.el9.{architecture}")
    facts["system"].update(distribution=distribution, release=release, architecture=architecture, kernel_series=[])
    facts["system"].update(
        kernel=kernel, next_kernel=kernel, package_manager="apt" if distribution in KERNELS else "dnf"
    )
    facts["platform"].update(platform)
    facts["fabric"]["kind"] = fabric
    return facts


def plan(facts, **variables):
    result = survey(facts, **{f"nvidia_driver_{name}": value for name, value in variables.items()})
    return result["refusals"].get("driver") or result["work"]["driver"]


def job(facts, **variables):
    return plan(facts, **variables)["details"]["packages"]


def provisioned(system, card, version, modules, *names, source="nvidia-graphics-drivers", **keywords):
    """As a first run leaves it."""
    packages = {name: package(f"{version}-1", source, held=True) for name in names}
    facts = on(system, working_facts(card, version=version, packages=packages, files={BLACKLIST: ""}), **keywords)
    facts["driver"]["modules"] = modules
    facts["files"] = {path: digest(text) for path, text in plan(facts)["files"].items()}
    return facts
