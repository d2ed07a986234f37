"""dnf 4 and rpm, on RHEL, Rocky and Alma."""

from __future__ import annotations

import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from .._base.files import replace_file
from .._base.record import Package
from .._base.stored import HEADER
from .._base.system_facts import read_text
from .manager import Address, Kernel, Outcome, PackageManager, Request, Unresolvable, last_words, link_files
from .versions import version_order

RPM_FORMAT = "%{NAME}\t%{VERSION}-%{RELEASE}\t%{SOURCERPM}\n"
PLUGINS = "/etc/dnf/plugins"
VERSION_LOCKS = f"{PLUGINS}/versionlock.list"
LOCKED_NAME = re.compile(r"(?m)^([\w.+-]+)-\d+:")
KERNEL_CORE = re.compile(r"kernel(?!-modules)(-\w+)?-core")
PID_FILES = ("/var/cache/dnf/metadata_lock.pid", "/var/cache/dnf/download_lock.pid", "/var/lib/dnf/rpmdb_lock.pid")
# A section's title, or a row of name, architecture, version and repository, which dnf may fold.
TABLE_ENTRY = re.compile(r"(?m)^(\w[\w ]*):$|^ (\S+)\s+\S+\s+(?:\d+:)?(\d\S*)\s+\S+\s+[\d.]+")


class Dnf(PackageManager):
    name = "dnf"
    version_separator = "-"
    lock_files = ("/var/lib/rpm/.rpm.lock",)
    hold_support = ("python3-dnf-plugin-versionlock",)

    @classmethod
    def serves(cls, os_release: Mapping[str, str]) -> bool:
        family = f"{os_release.get('ID')} {os_release.get('ID_LIKE')}".split()
        return bool({"rhel", "fedora"}.intersection(family) and shutil.which("dnf"))

    @classmethod
    def repository_paths(cls, name: str) -> tuple[str, str]:
        return f"/etc/yum.repos.d/gpufleet-{name}.repo", f"/etc/pki/rpm-gpg/gpufleet-{name}.asc"

    def definition(self, address: Address, key_path: str) -> str | None:
        fields = {
            "name": f"gpufleet-{address.name}",
            "baseurl": address.url,
            "gpgkey": f"file://{key_path}",
            "gpgcheck": int(not address.signs_metadata),
            "repo_gpgcheck": int(address.signs_metadata),
            # Exact versions and locks choose the branch, so module streams must not hide any.
            "module_hotfixes": 1,
        }
        if address.only:
            fields["includepkgs"] = address.only
        return f"{HEADER}[{fields['name']}]\n" + "".join(f"{name}={value}\n" for name, value in fields.items())

    def installed(self) -> dict[str, Package]:
        locked = set(LOCKED_NAME.findall(read_text(self.path(VERSION_LOCKS))))
        listing = self.read("rpm", "--root", self.root, "-qa", "--qf", RPM_FORMAT)
        return {
            name: {"version": version, "source": source.rsplit("-", 2)[0], "held": name in locked, "configured": True}
            for name, version, source in (line.split("\t") for line in listing.splitlines())
        }

    def all_versions(self, installed: Mapping[str, Package]) -> dict[str, str]:
        """Several kernels are installed under one name."""
        versions: dict[str, list[str]] = {}
        for line in sorted(self.read("rpm", "--root", self.root, "-qa", "--qf", RPM_FORMAT).splitlines()):
            name, version, _source = line.split("\t")
            versions.setdefault(name, []).append(version)
        return {name: ", ".join(listed) for name, listed in versions.items()}

    def set_held(self, names: Sequence[str], is_held: bool) -> None:
        # Locks are a local file, and must come back even when the mirror is what failed.
        self.change(*self._dnf(), "-qy", "--disablerepo=*", "versionlock", "add" if is_held else "delete", *names)

    def refresh(self, components: Sequence[str]) -> None:
        self.change(*self._dnf(), "-qy", "--refresh", "makecache")

    @contextmanager
    def rehearsal(self, keys: Mapping[Address, str]) -> Iterator[None]:
        """The indexes go into dnf's own cache, where the installation then finds them."""
        with tempfile.TemporaryDirectory(prefix="gpufleet-") as folder:
            for address, key in keys.items():
                file, key_file = (Path(folder, Path(path).name) for path in self.repository_paths(address.name))
                replace_file(str(key_file), key)
                replace_file(str(file), self.definition(address, str(key_file)))
            link_files(self.path("/etc/yum.repos.d"), Path(folder))
            self.options = [f"--setopt=reposdir={folder}"]
            try:
                yield
            finally:
                self.options = []

    def offered(self, names: Sequence[str], url: str = "") -> dict[str, list[str]]:
        """No other repository uses the names of NVIDIA's packages at the same versions, so `url` does not matter."""
        installed, offered = self.installed(), self.fetchable(names)
        for name in installed.keys() & offered:
            offered[name].insert(0, installed[name]["version"])
        return offered

    def fetchable(self, names: Sequence[str]) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {name: [] for name in names}
        query = ("-qy", "--disableplugin=versionlock", "repoquery", "--qf", "%{name}\t%{version}-%{release}\n")
        for name, version in re.findall(r"(?m)^(\S+)\t(\S+)$", self.read(*self._dnf(), *query, *names)):
            found.setdefault(name, []).append(version)
        return found

    def simulate(self, request: Request, released: Sequence[str]) -> Outcome:
        with tempfile.TemporaryDirectory() as plugins:
            lines = read_text(self.path(VERSION_LOCKS)).splitlines()
            kept = [line for line in lines if not set(LOCKED_NAME.findall(line)).intersection(released)]
            Path(plugins, "locks").write_text("\n".join(kept))
            Path(plugins, "versionlock.conf").write_text(f"[main]\nenabled=1\nlocklist={plugins}/locks\n")
            link_files(self.path(PLUGINS), Path(plugins))
            done = self.ask(*self._dnf(), f"--setopt=pluginconfpath={plugins}", "--assumeno", *self._arguments(request))
        return _outcome(done)

    def carry_out(self, request: Request) -> None:
        self.change(*self._dnf(), "-y", *self._arguments(request))

    def simulate_upgrade(self, kept: Sequence[str]) -> Outcome:
        return _outcome(self.ask(*self._dnf(), "--assumeno", *_upgrade_arguments(kept)))

    def upgrade(self, kept: Sequence[str]) -> None:
        self.change(*self._dnf(), "-y", *_upgrade_arguments(kept))

    def newest_kernel_in(self, outcome: Outcome) -> Kernel | None:
        cores = [name for name in outcome.added if KERNEL_CORE.fullmatch(name)]
        if not cores:
            return None
        core = max(cores, key=lambda name: version_order(outcome.added[name]))
        family, version = core.removesuffix("-core"), outcome.added[core]
        variant = family.removeprefix("kernel").replace("-", "+")  # kernel-64k's releases end in +64k
        # dnf keeps these side by side, one of each for every kernel.
        pattern = rf"{family}(-core|-modules(-\w+)?|-devel)?"
        own = {name: version for name in outcome.added if re.fullmatch(pattern, name)}
        return Kernel(f"{version}.{platform.machine()}{variant}", own)

    def removal_of(self, kernel: Kernel) -> Request:
        return Request({}, remove=self.name_versions(kernel.packages))

    def kernels_in(self, outcome: Outcome) -> list[str]:
        """Without the architecture. kernel-devel-matched brings kernel-core, and none of its other modules."""
        return [version for name, version in outcome.added.items() if KERNEL_CORE.fullmatch(name)]

    def lock_holder(self) -> int | None:
        for name in PID_FILES:
            process = read_text(self.path(name))
            if process.isdigit() and Path("/proc", process).exists():
                return int(process)
        return super().lock_holder()

    def _dnf(self) -> list[str]:
        return ["dnf", f"--installroot={self.root}", "--color=never", *self.options]

    def _arguments(self, request: Request) -> list[str]:
        wanted = [*self.name_versions(request.exact), *request.others]
        if not wanted:
            return ["remove", "--noautoremove", *request.remove]
        arguments = ["install", "--setopt=install_weak_deps=False", "--setopt=strict=True", *wanted]
        # All branches share their names, so only the other kind of modules has to go, and it conflicts.
        return [*arguments, "--allowerasing"] if request.remove else arguments


def _upgrade_arguments(kept: Sequence[str]) -> list[str]:
    """Without --nobest, one package that needs a newer driver would stop the whole upgrade."""
    return ["upgrade", "--nobest", "--setopt=install_weak_deps=False", *(f"--exclude={name}" for name in kept)]


def _outcome(done: subprocess.CompletedProcess[str]) -> Outcome:
    # Having answered no, dnf exits 1 whether or not it found a way.
    if done.returncode and "Transaction Summary" not in done.stdout:
        done.stdout = "\n".join(re.findall(r"(?m)^No match for argument.*", done.stdout))
        raise Unresolvable(last_words(done))
    return parse_transaction(done.stdout)


def parse_transaction(text: str) -> Outcome:
    added, removed, section = {}, [], ""
    for title, name, version in TABLE_ENTRY.findall(text.partition("Transaction Summary")[0]):
        if title:
            section = title.split()[0]
        elif section == "Removing":
            removed.append(name)
        elif section in ("Installing", "Upgrading", "Downgrading", "Reinstalling"):
            added[name] = version
    return Outcome(added, removed)
