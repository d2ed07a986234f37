"""Which CRI table of a file containerd obeys. Each version of its config has another, and it ignores the rest."""

from __future__ import annotations

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import Document
from ...module_utils._runtime.containerd_files import ConfigFile, Surroundings
from .toml_edit import Keys, Table, leaves, parse, table_at, value_at

CRI_1, CRI_2, CRI_3 = "cri", "io.containerd.grpc.v1.cri", "io.containerd.cri.v1.runtime"
IMAGES_3 = "io.containerd.cri.v1.images"  # version 3 keeps the settings for images apart
CRI_PLUGINS = (CRI_1, CRI_2, CRI_3, IMAGES_3)
CRI_BY_VERSION = {1: CRI_1, 2: CRI_2, 3: CRI_3, 4: CRI_3}
FIRST_TO_CONVERT_EACH_FILE = [2, 3]


def cri_table(config: Table, around: Surroundings) -> Keys:
    version, release = _version(config) or around["version"], around["release"]
    if release and release < [2]:
        return ("plugins", CRI_2 if version and version > 1 else CRI_1)
    files = [config]
    if release and release < FIRST_TO_CONVERT_EACH_FILE:
        # These merge the files first, and convert the whole only if the last version that is stated is 2.
        files = [*_parsed(around["earlier"]), config, *_parsed(around["later"])]
        stated = [number for number in map(_version, files) if number and number > 1]
        if stated[-1:] != [2]:
            return ("plugins", CRI_3)
        version = min(_version(config) or 1, 2)
    # The conversion drops older runtimes where the newer table has any.
    if any(table_at(file, ("plugins", CRI_3, "containerd", "runtimes")) for file in files):
        return ("plugins", CRI_3)
    if version and version > 1:
        return ("plugins", CRI_BY_VERSION[version])
    plugins = table_at(config, ["plugins"])
    if CRI_1 in plugins or not release:
        return ("plugins", CRI_3 if CRI_3 in plugins and CRI_1 not in plugins else CRI_1)
    return ("plugins", CRI_2)


def refuse_overrides(text: str, table: Keys, values: Document, around: Surroundings) -> None:
    """containerd would take the file with these values in this table, and not use them."""
    later = [(file["path"], parse(file["text"], file["path"])) for file in around["later"]]
    places = [(path, config, table) for path, config in later]
    if table[1] in (CRI_1, CRI_2) and around["release"] >= [2]:
        places += [(path, config, ("plugins", CRI_3)) for path, config in [*later, ("the same file", parse(text))]]
    for path, config, other_table in places:
        for keys, value in leaves(values):
            if value_at(config, (*other_table, *keys)) not in (None, value):
                raise GpuError(
                    f"containerd needs {'.'.join(keys)} = {str(value).lower()}, and {path} overrides that in the "
                    f"table {other_table[1]}. Change it there, or take it out."
                )


def other_files(around: Surroundings) -> list[Table]:
    return [*_parsed(around["earlier"]), *_parsed(around["later"])]


def merged_cri(around: Surroundings) -> Table:
    """The CRI settings that are in force, where containerd was asked."""
    config = parse(around["merged"])
    return table_at(config, ("plugins", CRI_3 if around["release"] >= [2] else CRI_2))


def _parsed(files: list[ConfigFile]) -> list[Table]:
    return [parse(file["text"], file["path"]) for file in files]


def _version(config: Table) -> int | None:
    version = config.get("version")
    if version is not None and (not isinstance(version, int) or version not in CRI_BY_VERSION):
        raise GpuError(f"containerd's config has version {version!r}, and versions 1 to 4 are known.")
    return version
