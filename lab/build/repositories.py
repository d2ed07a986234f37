"""Stand-in packages, and apt and dnf repositories under the lab's key."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.utils import formatdate
from pathlib import Path

from lab import layout
from lab.build.cache import cached
from lab.process import in_parallel, run, write


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    files: Mapping[str, str | Path] = field(default_factory=dict)  # text, or a file or folder to copy
    depends: Sequence[str] = ()  # each at this package's version
    role: str = ""  # two packages of one role conflict
    source: str = ""
    after_install: str = ""  # a shell command
    after_removal: str = ""
    requires: Sequence[str] = ()  # other dependencies, as the package manager writes them
    provides: Sequence[str] = ()

    def lay_out(self, tree: Path) -> None:
        for path, content in self.files.items():
            target = tree / path.lstrip("/")
            target.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                write(target, content, 0o755 if content.startswith("#!") else 0o644)
            elif content.is_dir():
                shutil.copytree(content, target, dirs_exist_ok=True)
            else:
                shutil.copy(content, target)
        run("chmod", "-R", "u=rwX,go=rX", tree)


def signing_key() -> Path:
    """A folder with the lab's `public` and `secret` key."""

    def build(folder: Path) -> None:
        with _keyring() as gpg:
            run(*gpg, "--quick-generate-key", layout.NAME, "rsa2048", "sign", "never")
            write(folder / "public", run(*gpg, "--armor", "--export"))
            write(folder / "secret", run(*gpg, "--armor", "--export-secret-keys"), 0o600)

    return cached("key", "making a signing key", [], build)


def flat_apt(folder: Path, packages: Sequence[Package], real_archives: Sequence[Path] = ()) -> None:
    entries = [_debs(folder, packages)]
    for archive in real_archives:
        copy = Path(shutil.copy(archive, folder / archive.name.replace("%", "_")))  # apt escapes an epoch's colon
        entries.append(_entry(run("dpkg-deb", "--field", copy), copy))
    write(folder / "Packages", "\n".join(entries))
    _release(folder, "", [folder / "Packages"])


def apt_archive(folder: Path, origin: str, suite: str, components: Mapping[str, Sequence[Package]]) -> None:
    apt_indexes(folder, origin, suite, {name: _debs(folder, packages) for name, packages in components.items()})


def apt_indexes(folder: Path, origin: str, suite: str, components: Mapping[str, str]) -> None:
    indexes = [folder / "dists" / suite / name / "binary-amd64/Packages" for name in components]
    for index, entries in zip(indexes, components.values(), strict=True):
        write(index, entries)
    fields = f"Origin: {origin}\nSuite: {suite}\nArchitectures: amd64\nComponents: {' '.join(components)}\n"
    _release(folder / "dists" / suite, fields, indexes)


def dnf(folder: Path, packages: Sequence[Package], epoch: int = 0, signs_packages: bool = True) -> None:
    """It signs either its packages or its metadata, as upstream's do."""
    folder.mkdir(parents=True, exist_ok=True)
    in_parallel(lambda package: _rpm(folder, package, epoch), packages)
    with _keyring(signing_key() / "secret") as gpg:
        if signs_packages:
            defines = ("-D", f"_gpg_path {gpg[2]}", "-D", f"_gpg_name {layout.NAME}", "-D", "__gpg /usr/bin/gpg")
            run("rpmsign", *defines, "--addsign", *folder.glob("*.rpm"))
        run("createrepo_c", folder)
        if not signs_packages:
            run(*gpg, "--armor", "--detach-sign", folder / "repodata/repomd.xml")


@contextmanager
def _keyring(*keys: Path) -> Iterator[tuple[str, ...]]:
    with tempfile.TemporaryDirectory() as home:
        gpg = ("gpg", "--homedir", home, "--batch", "--pinentry-mode", "loopback", "--passphrase", "")
        for key in keys:
            run(*gpg, "--import", key)
        try:
            yield gpg
        finally:
            run("gpgconf", "--homedir", home, "--kill", "gpg-agent")


def _release(folder: Path, fields: str, indexes: Sequence[Path]) -> None:
    sums = "".join(f" {_sha256(index)} {index.stat().st_size} {index.relative_to(folder)}\n" for index in indexes)
    write(folder / "Release", f"{fields}Date: {formatdate(usegmt=True)}\nSHA256:\n{sums}")
    with _keyring(signing_key() / "secret") as gpg:
        run(*gpg, "--clearsign", "--output", folder / "InRelease", folder / "Release")


def _sha256(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def _debs(folder: Path, packages: Sequence[Package]) -> str:
    """Build them, and return their index."""
    folder.mkdir(parents=True, exist_ok=True)
    return "\n".join(_deb(folder, package) for package in packages)


def _deb(folder: Path, package: Package) -> str:
    fields = {
        "Package": package.name,
        "Source": package.source,
        "Version": package.version,
        "Architecture": "amd64",
        "Maintainer": layout.NAME,
        "Description": "Stand-in",
        "Depends": ", ".join([*(f"{other} (= {package.version})" for other in package.depends), *package.requires]),
        "Provides": ", ".join(filter(None, (package.role, *package.provides))),
        "Conflicts": package.role,
        "Replaces": package.role,
    }
    control = "".join(f"{name}: {value}\n" for name, value in fields.items() if value)
    archive = folder / f"{package.name}_{package.version}_amd64.deb"
    with tempfile.TemporaryDirectory() as tree:
        write(Path(tree, "DEBIAN/control"), control)
        for name, command in (("postinst", package.after_install), ("postrm", package.after_removal)):
            if command:
                write(Path(tree, "DEBIAN", name), f"#!/bin/sh\n{command}\n", 0o755)
        package.lay_out(Path(tree))
        run("dpkg-deb", "--root-owner-group", "-Znone", "--build", tree, archive)
    return _entry(control, archive)


def _entry(control: str, archive: Path) -> str:
    return f"{control}Filename: ./{archive.name}\nSize: {archive.stat().st_size}\nSHA256: {_sha256(archive)}\n"


def _rpm(folder: Path, package: Package, epoch: int) -> None:
    version, release = package.version.rsplit("-", 1)
    with tempfile.TemporaryDirectory() as top:
        tree = Path(top, "tree")
        tree.mkdir()
        package.lay_out(tree)
        lines = [f"Name: {package.name}", f"Epoch: {epoch}", f"Version: {version}", f"Release: {release}"]
        lines += ["Summary: Stand-in", "License: Apache-2.0", "AutoReqProv: no"]
        lines += [f"Requires: {other} = {epoch}:{package.version}" for other in package.depends]
        lines += [f"{field}: {package.role}" for field in ("Provides", "Conflicts") if package.role]
        lines += [f"Requires: {other}" for other in package.requires]
        lines += [f"Provides: {other}" for other in package.provides]
        lines += ["%description"]
        for section, command in (("%posttrans", package.after_install), ("%postun", package.after_removal)):
            if command:
                # The nodes' shell is from no rpm, so a script must not require it.
                lines += [f"{section} -p <lua>", f"os.execute([[{command}]])"]
        lines += ["%files", *(f"/{file.relative_to(tree)}" for file in tree.rglob("*") if file.is_file())]
        write(Path(top, "spec"), "\n".join(lines))
        defines = (f"_topdir {top}", f"_rpmdir {folder}", "_rpmfilename %{NAME}-%{VERSION}-%{RELEASE}.rpm")
        options = [word for define in (*defines, "_build_id_links none", f"_dbpath {top}") for word in ("-D", define)]
        run("rpmbuild", "-bb", *options, "--buildroot", tree, Path(top, "spec"))
