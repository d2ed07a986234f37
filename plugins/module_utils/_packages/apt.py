"""apt and dpkg, on Debian and Ubuntu."""

from __future__ import annotations

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from .._base.files import read_file, replace_file
from .._base.record import Package
from .._base.system_facts import read_os_release, read_text
from .apt_sources import Source, has_repository, missing_components, read_sources, render
from .manager import (
    LOCK_SECONDS,
    Address,
    Kernel,
    Outcome,
    PackageManager,
    Request,
    Unresolvable,
    last_words,
    link_files,
    without_passwords,
)
from .versions import version_order

COMPONENTS_FILE = "/etc/apt/sources.list.d/gpufleet-non-free.sources"
DPKG_FORMAT = "${Package}\t${Version}\t${source:Package}\t${db:Status-Abbrev}\n"
STATUS = "/var/lib/dpkg/status"
# apt takes a dependency only at its newest version, unless a pin says otherwise.
PIN = "Package: /nvidia|^libnv|^libcuda/\nPin: version {version}\nPin-Priority: 1001\n\n"
REHEARSAL = """Dir::Etc::SourceParts "{scratch}/sources.list.d";
Dir::State::Lists "{scratch}/lists";
Dir::Cache::pkgcache "";
Dir::Cache::srcpkgcache "{scratch}/srcpkgcache.bin";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
"""
KEEP = "Package: {name}\nPin: version {version}\nPin-Priority: 1001\n\n"
UNATTENDED = (
    *("--yes", "--quiet", "--no-install-recommends"),
    *("-oAPT::Cmd::Pattern-Only=true", "-oAPT::Get::AutomaticRemove=false", f"-oDPkg::Lock::Timeout={LOCK_SECONDS}"),
    *("-oDPkg::Options::=--force-confdef", "-oDPkg::Options::=--force-confold"),
)
INSTALL = ("install", "--purge", "--allow-downgrades", *UNATTENDED)
UPGRADE = ("upgrade", "--with-new-pkgs", *UNATTENDED)  # it brings new kernels, and removes nothing
WRITES_NOTHING = ("--simulate", "-oDir::Cache::pkgcache=", "-oDir::Log::Planner=")


class Apt(PackageManager):
    name = "apt"
    version_separator = "="
    has_pinning_packages = True
    lock_files = (
        "/var/lib/dpkg/lock-frontend",
        "/var/lib/dpkg/lock",
        "/var/lib/apt/lists/lock",
        "/var/cache/apt/archives/lock",
    )

    def __init__(self, root: Path = Path("/")) -> None:
        super().__init__(root)
        self.components_file = self.path(COMPONENTS_FILE)

    @classmethod
    def serves(cls, os_release: Mapping[str, str]) -> bool:
        return bool(shutil.which("apt-get"))

    @classmethod
    def repository_paths(cls, name: str) -> tuple[str, str]:
        return f"/etc/apt/sources.list.d/gpufleet-{name}.sources", f"/etc/apt/keyrings/gpufleet-{name}.asc"

    def definition(self, address: Address, key_path: str) -> str | None:
        """apt fails when two entries give one repository different keys."""
        own_file = self.path(self.repository_paths(address.name)[0])
        if has_repository(read_sources(self.path("/etc/apt"), skip=own_file), address.url):
            return None
        return render([Source(address.url, "/", (), key_path)])

    def installed(self) -> dict[str, Package]:
        rows = (line.split("\t") for line in self.read("dpkg-query", "-Wf", DPKG_FORMAT).splitlines())
        return {
            # A package that only waits for triggers is as good as configured.
            name: {"version": version, "source": source, "held": status[0] == "h", "configured": status[1] in "iWt"}
            for name, version, source, status in rows
            if status[1] not in "nc"
        }

    def set_held(self, names: Sequence[str], is_held: bool) -> None:
        self.change("apt-mark", "hold" if is_held else "unhold", *names)

    def refresh(self, components: Sequence[str]) -> None:
        if components:
            self.enable_components(components, self.components_file, dry_run=False)
        self._update()

    def enable_components(self, components: Sequence[str], file: Path, dry_run: bool) -> bool:
        """Return whether the file differed. Only an archive's index says whose it is, and a new image has none."""
        if not self._own_archives() and not dry_run:
            self._update()
        own_file = self.path(COMPONENTS_FILE) if file == self.components_file else file
        others = read_sources(self.path("/etc/apt"), skip=own_file)
        text = render(missing_components(others, self._own_archives(), components)) or None
        differs = text != read_file(str(file))
        if differs and not dry_run:
            replace_file(str(file), text)
        return differs

    @contextmanager
    def rehearsal(self, keys: Mapping[Address, str]) -> Iterator[None]:
        with tempfile.TemporaryDirectory(prefix="gpufleet-", dir=self.path("/var/tmp")) as folder:
            scratch, parts = Path(folder), Path(folder, "sources.list.d")
            scratch.chmod(0o755)  # apt fetches and verifies as a user of its own
            link_files(self.path("/etc/apt/sources.list.d"), parts)
            for address, key in keys.items():
                key_file, file = (
                    scratch / f"{address.name}.asc",
                    parts / Path(self.repository_paths(address.name)[0]).name,
                )
                replace_file(str(key_file), key)
                file.unlink(missing_ok=True)
                replace_file(str(file), self.definition(address, str(key_file)), mode=0o600)
            # A copy, since writing through a link would change the node's own.
            self.components_file = parts / Path(COMPONENTS_FILE).name
            self.components_file.unlink(missing_ok=True)
            replace_file(str(self.components_file), read_file(str(self.path(COMPONENTS_FILE))), mode=0o600)
            self._copy_indexes(scratch / "lists")
            (scratch / "apt.conf").write_text(REHEARSAL.format(scratch=scratch))
            self.options = ["--config-file", str(scratch / "apt.conf")]
            try:
                yield
            finally:
                self.options, self.components_file = [], self.path(COMPONENTS_FILE)

    def offered(self, names: Sequence[str], url: str = "") -> dict[str, list[str]]:
        policy = self.read("apt-cache", *self.options, "-oAPT::Cmd::Pattern-Only=true", "policy", *names)
        return parse_policy(policy, url)

    def fetchable(self, names: Sequence[str]) -> dict[str, list[str]]:
        table = self.read("apt-cache", *self.options, "-oAPT::Cmd::Pattern-Only=true", "madison", *names)
        rows = re.findall(r"(?m)^ *([^\s:]+)\S* \| +(\S+) \|.* Packages$", table)
        return {name: [version for package, version in rows if package == name] for name in names}

    def simulate(self, request: Request, released: Sequence[str]) -> Outcome:
        status = read_text(self.path(STATUS))
        for name in released:
            status = re.sub(rf"(?m)^(Package: {re.escape(name)}\n(?:.+\n)*?Status: )hold ", r"\1install ", status)
        with tempfile.NamedTemporaryFile("w") as copy, self._install_command(request) as command:
            copy.write(f"{status}\n")
            copy.flush()
            return _outcome(self.ask(*command, *WRITES_NOTHING, f"-oDir::State::status={copy.name}"))

    def carry_out(self, request: Request) -> None:
        self._finish_interrupted_run()
        with self._install_command(request) as command:
            self.change(*command)

    def simulate_upgrade(self, kept: Sequence[str]) -> Outcome:
        with self._upgrade_command(kept) as command:
            return _outcome(self.ask(*command, *WRITES_NOTHING))

    def upgrade(self, kept: Sequence[str]) -> None:
        self._finish_interrupted_run()
        with self._upgrade_command(kept) as command:
            self.change(*command)

    def newest_kernel_in(self, outcome: Outcome) -> Kernel | None:
        if not (releases := self.kernels_in(outcome)):
            return None
        release = max(releases, key=version_order)
        # Its common headers are named without the flavour: 6.1.0-40-cloud-amd64 has linux-headers-6.1.0-40-common.
        stem = re.escape(re.sub(r"(-[a-z]\w*|-\d+k)+$", "", release))
        own = {name: version for name, version in outcome.added.items() if re.match(rf"linux-.*-{stem}(-|$)", name)}
        return Kernel(release, own)

    def removal_of(self, kernel: Kernel) -> Request:
        installed = self.installed()
        return Request({}, remove=[name for name in kernel.packages if name in installed])

    def kernels_in(self, outcome: Outcome) -> list[str]:
        matches = (re.fullmatch(r"linux-image-(?:unsigned-)?(\d.*?)(?:-unsigned)?", name) for name in outcome.added)
        return [match[1] for match in matches if match]

    @contextmanager
    def _install_command(self, request: Request) -> Iterator[list[str]]:
        command = ["apt-get", *self.options, *INSTALL, *self.name_versions(request.exact), *request.others]
        command += [f"{name}-" for name in request.remove]
        if request.is_on_trial:
            # apt would also upgrade the metapackages of the same source, which then need the kernel.
            command += ["--mark-auto", "-oAPT::Get::Upgrade-By-Source-Package=false"]
        if not self._is_all_configured():
            command.append("--fix-broken")
        versions = list(request.exact.values())
        with self._pinned(PIN.format(version=versions[0]) if versions else "") as option:
            yield [*command, option]

    @contextmanager
    def _upgrade_command(self, kept: Sequence[str]) -> Iterator[list[str]]:
        installed = self.installed()
        pins = "".join(KEEP.format(name=name, version=installed[name]["version"]) for name in kept)
        with self._pinned(pins) as option:
            yield ["apt-get", *self.options, *UPGRADE, option]

    @contextmanager
    def _pinned(self, pins: str) -> Iterator[str]:
        """The option that puts these before the node's own preferences."""
        with tempfile.NamedTemporaryFile("w") as preferences:
            preferences.write(f"{pins}{read_text(self.path('/etc/apt/preferences'))}\n")
            preferences.flush()
            yield f"-oDir::Etc::Preferences={preferences.name}"

    def _finish_interrupted_run(self) -> None:
        if any(self.path("/var/lib/dpkg/updates").glob("[0-9]*")) or not self._is_all_configured():
            self.wait_for_locks()
            self.ask("dpkg", "--configure", "--pending")  # what dpkg cannot finish, apt fixes or reports next

    def _is_all_configured(self) -> bool:
        return all(package["configured"] for package in self.installed().values())

    def _update(self) -> None:
        command = ("apt-get", *self.options, "-oAcquire::Retries=3", "--quiet", "update")
        if self.options:
            self.read(*command)  # a rehearsal's indexes have a lock of their own
        else:
            self.change(*command)

    def _own_archives(self) -> set[str]:
        origin = f"Origin: {read_os_release(self.root)['ID'].title()}"
        listing = self.read("apt-get", *self.options, "indextargets", "--format", "$(REPO_URI)", origin)
        return {uri.rstrip("/") for uri in listing.split()}

    def _copy_indexes(self, target: Path) -> None:
        """So that apt fetches only those that have changed."""
        (target / "partial").mkdir(parents=True)
        for file in self.path("/var/lib/apt/lists").glob("*_*"):
            if file.is_file():
                shutil.copy2(file, target)


def _outcome(done: subprocess.CompletedProcess[str]) -> Outcome:
    if done.returncode:
        done.stdout = done.stdout.partition("The following packages have unmet dependencies:")[2]
        raise Unresolvable(last_words(done))
    return Outcome(
        added=dict(re.findall(r"(?m)^Inst ([^\s:]+)\S* (?:\[\S+\] )?\((\S+)", done.stdout)),
        removed=re.findall(r"(?m)^(?:Remv|Purg) ([^\s:]+)", done.stdout),
    )


def parse_policy(text: str, url: str = "") -> dict[str, list[str]]:
    """The output of `apt-cache policy`. Under each version are the places that have it, dpkg's status among them."""
    offered = {}
    for name, table in re.findall(r"(?m)^(\S+?)(?::\w+)?:\n((?: .*\n?)*)", text):
        versions = re.findall(r"(?m)^ (\*\*\*|   ) (\S+) -?\d+\n((?: {6,}.*\n?)*)", table)
        offered[name] = [
            version
            for mark, version, places in versions
            if not url or mark == "***" or without_passwords(url).rstrip("/") in places
        ]
    return offered
