"""Turn a job into one transaction that the package manager's own simulation accepts, or say why there is none."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from .._base.errors import GpuError
from .holds import own_holds
from .installed import PIN, companions_of, packages_of
from .job import KernelJob, KernelNeeds, PackageJob
from .manager import Outcome, PackageManager, Request, Unresolvable
from .versions import common_versions, upstream_version

Versions = Mapping[str, str]  # full versions by package


class Resolution(NamedTuple):
    request: Request
    outcome: Outcome
    warnings: Sequence[str] = ()


class BringsKernel(Unresolvable):
    """The package manager has a way, and it would install a kernel."""


class Resolver:
    def __init__(self, manager: PackageManager, part: str, job: PackageJob, url: str = "") -> None:
        """`url` is that of the job's first repository."""
        self.manager, self.part, self.job = manager, part, job
        self.installed = manager.installed()
        self.released = own_holds(manager, part, self.installed)
        source = url if job["is_nvidia_driver"] else ""
        self.offered = manager.offered(job["versioned"], source) if job["versioned"] else {}

    def resolve(self) -> Resolution:
        kernel = self.job["kernel"]
        if kernel is None:
            return self._without_kernels(self._versions(self.job["version"])[0])
        candidates = self._candidates(kernel)
        try:
            resolution = self._first_that_resolves(candidates, kernel["kernels"])
        except Unresolvable as error:
            raise GpuError(self._explain(kernel, candidates[0], error)) from None
        return self._with_optional_packages(resolution, kernel)

    def _versions(self, wanted: str) -> list[dict[str, str]]:
        return common_versions(self.offered, self.job["versioned"], wanted) if self.job["versioned"] else [{}]

    def _of_the_branch(self) -> list[dict[str, str]]:
        return self._versions(self.job["version"].split(".")[0])

    def _candidates(self, kernel: KernelJob) -> list[dict[str, str]]:
        """In order of preference."""
        if not kernel["is_signed"]:
            return self._versions(self.job["version"])[:1]
        if kernel["may_move"]:
            return sorted(self._of_the_branch(), key=lambda versions: _number(versions) != self.job["version"])
        return self._versions(self.job["version"])

    def _without_kernels(self, versions: Versions) -> Resolution:
        try:
            return self._simulate(self._request(versions, ()))
        except Unresolvable as error:
            raise GpuError(self._cannot_install(versions, error)) from None

    def _cannot_install(self, versions: Versions, error: Unresolvable) -> str:
        what = f"the {self.part} {_number(versions)}" if versions else ", ".join(self.job["others"])
        return (
            f"{self.manager.name} cannot install {what}: {error} "
            "Add what is missing to the node's repositories, or remove or unhold what is in the way."
        )

    def _first_that_resolves(self, candidates: Sequence[Versions], kernels: Sequence[KernelNeeds]) -> Resolution:
        errors = []
        for versions in candidates:
            try:
                return self._simulate(self._request(versions, kernels))
            except Unresolvable as error:
                errors.append(error)
        raise errors[0]

    def _request(self, versions: Versions, kernels: Sequence[KernelNeeds]) -> Request:
        # Naming a package that is installed would upgrade it.
        others = [name for name in (*self.job["others"], *self.manager.hold_support) if not self._has(name)]
        others += [name for kernel in kernels for name in kernel["required"]]
        if self.job["is_nvidia_driver"] and self.manager.has_pinning_packages:
            others += self._pinning_package(_number(versions))
        return Request(versions, others, [name for name in self.job["remove"] if name in self.installed])

    def _has(self, name: str) -> bool:
        return name in self.installed and self.installed[name]["configured"]

    def _pinning_package(self, version: str) -> list[str]:
        branch = version.partition(".")[0]
        return [name for name in (PIN + version, PIN + branch) if self.manager.has_package(name)][:1]

    def _simulate(self, request: Request) -> Resolution:
        outcome = self.manager.simulate(request, self.released)
        # From Debian 13 a kernel's headers need its image, which a node that boots from elsewhere lacks.
        planned = [kernel["release"] for kernel in self.job["kernel"]["kernels"]] if self.job["kernel"] else []
        if new := [release for release in self.manager.kernels_in(outcome) if release not in planned]:
            raise BringsKernel(f"it would bring in part of the kernel {new[0]}, which the node would then boot.")
        replaceable = {
            *request.remove,
            *packages_of(self.part, self.installed),
            *companions_of(self.part, self.installed),
        }
        if lost := sorted(set(outcome.removed) - replaceable):
            raise Unresolvable(f"it would remove {', '.join(lost)}.")
        return Resolution(request, outcome)

    def _with_optional_packages(self, resolution: Resolution, kernel: KernelJob) -> Resolution:
        optional = [name for needs in kernel["kernels"] for name in needs["optional"]]
        for name in (*optional, *kernel["following"]):
            if not self._has(name):
                request = resolution.request
                with suppress(Unresolvable):
                    resolution = self._simulate(request._replace(others=[*request.others, name]))
        if left_out := [n for n in kernel["following"] if not self._has(n) and n not in resolution.request.others]:
            warning = (
                f"{', '.join(left_out)} is left out, since it cannot be installed without a new kernel or driver. "
                "After a kernel upgrade, run site.yml before you reboot, so that the new kernel gets its modules."
            )
            return resolution._replace(warnings=[warning])
        return resolution

    def _explain(self, kernel: KernelJob, versions: Versions, error: Unresolvable) -> str:
        """Each piece of advice is simulated where it can be."""
        if not kernel["kernels"] or not versions:
            return self._cannot_install(versions, error)
        try:
            # Without the kernel's own packages, DKMS asks for the newest kernel's.
            with suppress(BringsKernel):
                self._simulate(self._request(versions, ()))
        except Unresolvable as other_fault:
            return self._cannot_install(versions, other_fault)
        next_kernel = kernel["kernels"][-1]
        what = "signed modules" if kernel["is_signed"] else "headers"
        if len(kernel["kernels"]) > 1:
            with suppress(Unresolvable):
                self._first_that_resolves(self._candidates(kernel), [next_kernel])
                return (
                    f"The node's repositories have no {what} for the running kernel {kernel['kernels'][0]['release']} "
                    f"that suit driver {_number(versions)}. Reboot the node, which then runs the installed kernel "
                    f"{next_kernel['release']}, and run again."
                )
        if kernel["is_signed"]:
            with suppress(Unresolvable):
                needed = _number(self._first_that_resolves(self._of_the_branch(), [next_kernel]).request.exact)
                return (
                    f"The kernel {next_kernel['release']}, which the node boots, has signed modules only for driver "
                    f'{needed}, not {_number(versions)}. Set nvidia_driver_version: "{needed}", and run again with '
                    "gpu_allow_disruption=true."
                )
        return (
            f"The node's repositories have no {what} for the kernel {next_kernel['release']} that suit driver "
            f"{_number(versions)}. {kernel['upgrade_advice']} ({self.manager.name} says: {error})"
        )


def _number(versions: Versions) -> str:
    return upstream_version(next(iter(versions.values())))
