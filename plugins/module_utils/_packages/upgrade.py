"""Upgrading a node's packages while the driver, the toolkit and Kubernetes stay as they are.

A new kernel is installed first, by its versioned packages alone. No metapackage needs it yet, so it can be taken away
again if it gets no module, and the node then boots what it booted before.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import TypedDict

from .._base.errors import GpuError
from .._base.files import read_record, replace_file
from .._base.stored import REBOOT_FLAG, RECORDS
from .boot_loader import boot_kernel
from .holds import own_holds
from .installed import packages_of
from .job import Upgrade, UpgradeJob
from .kernel_module import SECURE_BOOT, KernelModules, installed_kernels
from .manager import Address, Kernel, Outcome, PackageManager, Request, Unresolvable
from .repositories import write_repositories
from .versions import upstream_version, version_order

TRIAL, FORMAT = f"{RECORDS}/kernel-trial.json", 1  # there while a kernel is installed and not proven
KEPT_PARTS = ("driver", "toolkit", "kubernetes")
# Kubernetes under other names, and what is released with it.
KEPT_TOO = ("kubernetes-cni", "cri-tools", "cri-o", "rke2-agent", "rke2-server", "rke2-common")


class Trial(TypedDict):
    release: str
    packages: dict[str, str]


class Upgrader:
    def __init__(self, manager: PackageManager, job: UpgradeJob, keys: Mapping[Address, str]) -> None:
        """`keys` are today's, of the repositories whose keys expire."""
        self._manager, self._job, self._keys = manager, job, keys
        self._modules = KernelModules(manager, job["driver_version"])
        installed = manager.installed()
        self._kept = [name for part in KEPT_PARTS for name in packages_of(part, installed)]
        self._kept += [name for name in KEPT_TOO if name in installed]

    def preview(self) -> Upgrade:
        """It changes nothing, not even the node's indexes."""
        with self._manager.rehearsal(self._keys):
            self._manager.refresh(())
            outcome = self._simulate()
            kernel, obstacle = self._new_kernel(outcome), None
            if kernel:
                try:
                    self._with_all_it_brings(kernel)
                except GpuError as error:
                    obstacle = self._explain(kernel.release, str(error))
        return {"packages": dict(outcome.added), "kernel": kernel.release if kernel else None, "obstacle": obstacle}

    def prepare_kernel(self) -> bool:
        """Leave the node with a module for the kernel that it would boot. It is safe while jobs run."""
        renewed = write_repositories(self._manager, self._keys)
        self._manager.refresh(())
        return self._prepare_kernel() or bool(renewed)

    def upgrade(self) -> bool:
        # The indexes may have moved on while the node's jobs were waited for.
        has_changed = self._prepare_kernel()
        has_work = bool(self._simulate().added)
        if has_work or not all(package["configured"] for package in self._manager.installed().values()):
            # First, so that a run which is cut short still leaves a node that asks for its reboot.
            self._manager.path(REBOOT_FLAG).touch()
            self._manager.upgrade(self._kept)
            has_changed = True
        release = self._next_kernel()
        if fault := self._modules.fault(release):
            raise GpuError(f"Do not reboot the node: after the upgrade it would boot {release}, and {fault}")
        return has_changed

    def _prepare_kernel(self) -> bool:
        has_changed = self._end_earlier_trial()
        if kernel := self._new_kernel(self._simulate()):
            self._try(kernel)
            has_changed = True
        release = self._next_kernel()  # the boot loader may pass over the new one
        if not self._modules.fault(release):
            return has_changed
        try:
            self._install(Kernel(release, {}))
        except GpuError as error:
            raise GpuError(
                f"{self._explain(release, str(error))} That kernel was installed before this run, and the node would "
                "boot it with no driver. Remove it, or change the driver, before the next reboot."
            ) from error
        return True

    def _try(self, kernel: Kernel) -> None:
        try:
            whole = self._with_all_it_brings(kernel)
        except GpuError as error:
            raise GpuError(self._explain(kernel.release, str(error))) from error
        replace_file(str(self._manager.path(TRIAL)), json.dumps({"format": FORMAT, **whole._asdict()}))
        try:
            self._install(kernel)
        except GpuError as error:
            self._take_back(whole)
            raise GpuError(
                f"{self._explain(kernel.release, str(error))} That kernel was removed again, and the node still boots "
                f"{self._next_kernel()}."
            ) from error
        self._manager.path(TRIAL).unlink()

    def _install(self, kernel: Kernel) -> None:
        """The headers go first: where they build the module, one that fails never had an image to boot."""
        for names in (self._module_packages(kernel.release), self._manager.name_versions(kernel.packages)):
            if names:
                self._manager.carry_out(Request({}, names, is_on_trial=True))
        self._modules.build(kernel.release)
        if fault := self._modules.fault(kernel.release):
            raise GpuError(fault)

    def _end_earlier_trial(self) -> bool:
        """That of a run which was killed."""
        record = read_record(str(self._manager.path(TRIAL)), FORMAT, Trial)
        if record is None:
            return False
        if record["release"] == self._job["running_kernel"]:
            self._manager.path(TRIAL).unlink()
        else:
            self._take_back(Kernel(record["release"], record["packages"]))
        return True

    def _take_back(self, kernel: Kernel) -> None:
        request = self._manager.removal_of(kernel)
        if request.remove:
            if others := sorted(set(self._manager.simulate(request, ()).removed) - set(kernel.packages)):
                raise GpuError(
                    f"The kernel {kernel.release} may have no NVIDIA module, and cannot be removed without "
                    f"{', '.join(others)}. See to it before the next reboot, and then delete {TRIAL}."
                )
            self._manager.carry_out(request)
        self._manager.path(TRIAL).unlink()

    def _with_all_it_brings(self, kernel: Kernel) -> Kernel:
        names = [*self._module_packages(kernel.release), *self._manager.name_versions(kernel.packages)]
        outcome = self._manager.simulate(Request({}, names, is_on_trial=True), ())
        if moved := sorted({*outcome.added, *outcome.removed}.intersection(self._kept)):
            raise GpuError(f"it needs another version of {', '.join(moved)}.")
        return self._manager.newest_kernel_in(outcome) or kernel

    def _simulate(self) -> Outcome:
        try:
            outcome = self._manager.simulate_upgrade(self._kept)
        except Unresolvable as error:
            raise GpuError(f"{self._manager.name} cannot upgrade the node: {error}") from None
        if moved := sorted({*outcome.added, *outcome.removed}.intersection(self._kept)):
            raise GpuError(f"{self._manager.name} cannot upgrade the node without changing {', '.join(moved)}.")
        return outcome

    def _new_kernel(self, outcome: Outcome) -> Kernel | None:
        kernel = self._manager.newest_kernel_in(outcome)
        has = {self._job["running_kernel"], *installed_kernels(self._manager.root)}
        return kernel if kernel and kernel.release not in has else None

    def _next_kernel(self) -> str:
        return boot_kernel(self._job["running_kernel"], self._manager.root).release

    def _module_packages(self, release: str) -> list[str]:
        prefix = self._job["module_prefix"]
        return [f"{prefix}-{release}"] if prefix else []

    def _explain(self, release: str, cause: str) -> str:
        driver = self._job["driver_version"]
        is_for_signing = cause.startswith(SECURE_BOOT) and self._job["driver_package"]
        advice = "Run site.yml, which sees to the signing key." if is_for_signing else self._advice(release)
        return f"The kernel {release} cannot be given the driver {driver}: {cause} {advice}"

    def _advice(self, release: str) -> str:
        held, package = self._job["driver_version"] or "", self._job["driver_package"]
        if package is None:
            return "Install a driver that supports that kernel, in the way that this one was installed."
        if self._job["is_signed"]:
            return self._advice_on_signed_modules(release)
        offered = sorted(map(upstream_version, self._manager.offered([package])[package]), key=version_order)
        branch = held.partition(".")[0]
        newest = max([held, *(version for version in offered if version.startswith(f"{branch}."))], key=version_order)
        if newest != held:
            return (
                f'The newest driver of its branch is the likeliest to build: set nvidia_driver_version: "{newest}", '
                "run site.yml, and patch again."
            )
        return (
            f"The node's repositories have no newer driver of the branch {branch}. Unless make.log in /var/lib/dkms "
            "shows another cause, set nvidia_driver_branch to a later one, run site.yml, and patch again."
        )

    def _advice_on_signed_modules(self, release: str) -> str:
        installed = self._manager.installed()
        request = Request({}, [*self._module_packages(release), *packages_of("driver", installed)])
        with suppress(Unresolvable):
            added = self._manager.simulate(request, own_holds(self._manager, "driver", installed)).added
            if version := added.get(self._job["driver_package"] or ""):
                return (
                    f"Its signed modules are for the driver {upstream_version(version)}. Install linux-image-{release} "
                    f'and, before any reboot, run site.yml with nvidia_driver_version: "{upstream_version(version)}". '
                    "Then patch again."
                )
        return "The archive has no signed modules of this branch for it. Wait for them, or set nvidia_driver_branch."
