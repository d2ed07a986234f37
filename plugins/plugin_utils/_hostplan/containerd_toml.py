"""What NVIDIA's runtime and Kubernetes need in containerd's config."""

from __future__ import annotations

import re
from pathlib import PurePosixPath

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import Document, merged
from ...module_utils._runtime.containerd_files import Surroundings, alone
from ...module_utils._runtime.runtimes import BINARY, HANDLER, RUNC
from .containerd_tables import (
    CRI_1,
    CRI_2,
    CRI_3,
    CRI_PLUGINS,
    IMAGES_3,
    cri_table,
    merged_cri,
    other_files,
    refuse_overrides,
)
from .toml_edit import BOM, Keys, Table, as_spelt, first_that_parses_to, parse, set_values, table_at, value_at

RUNC_TYPES = (RUNC, "${RUNTIME_TYPE}")  # the second is in MicroK8s's template
DEFAULT_KEY = "default_runtime_name"
SYSTEMD, PROGRAM = ("options", "SystemdCgroup"), ("options", "BinaryName")
# The settings that version 3 moved to the table for images: from the CRI table, and from its table `containerd`.
IMAGE_SETTINGS = (
    *("registry", "image_decryption", "max_concurrent_downloads", "image_pull_progress_timeout"),
    *("image_pull_with_sync_fs", "stats_collect_period", "pinned_images", "snapshotter"),
)
SNAPSHOT_SETTINGS = ("snapshotter", "disable_snapshot_annotations", "discard_unpacked_layers")


def with_nvidia(
    text: str,
    default: bool = False,
    name: str = HANDLER,
    *,
    cdi: bool = False,
    around: Surroundings | None = None,
    systemd_cgroup: bool = False,
) -> str:
    """`systemd_cgroup` is for a runc that neither this file nor `around` describes."""
    around = around or alone()
    text = _with_version(text.removeprefix(BOM), around)
    _refuse_disabled_cri([parse(text), *other_files(around)])
    cri = cri_table(parse(text), around)
    runtimes = (*cri, "containerd", "runtimes")
    in_file = table_at(parse(text), (*cri, "containerd"))
    # Naming any runtime replaces the built-in list of containerd 1.
    if _default_name(in_file) == "runc" and "runc" not in table_at(in_file, ["runtimes"]) and around["release"] < [2]:
        options = {"options": {"SystemdCgroup": True}} if systemd_cgroup else {}
        text = set_values(text, (*runtimes, "runc"), {"runtime_type": RUNC, **options})
        in_file = table_at(parse(text), (*cri, "containerd"))
    in_force = table_at(merged_cri(around), ["containerd"]) or in_file
    handler = _handler(name, in_force, is_printed=bool(around["merged"]))
    wanted: Table = {"containerd": {"runtimes": {name: handler}}}
    if cdi:
        wanted["enable_cdi"] = True
    if default:
        wanted["containerd"][DEFAULT_KEY] = name
    refuse_overrides(text, cri, wanted, around)
    if value_at(handler, PROGRAM):
        text = _without_outranked_programs(text, (*runtimes, name))
    return set_values(text, cri, wanted)


def for_kubernetes(
    text: str, systemd_cgroup: bool, pause_image: str, settings: Document, around: Surroundings | None = None
) -> str:
    """With CRI on, kubelet's cgroup driver and pause image, and the CNI plugins where Kubernetes puts them."""
    around = around or alone()
    _refuse_disabled_cri(other_files(around))
    text = _with_version(_with_cri_enabled(text.removeprefix(BOM)), around)
    cri = cri_table(parse(text), around)
    runc = {"runtime_type": RUNC, "options": {"SystemdCgroup": systemd_cgroup}}
    wanted: Table = {"containerd": {"runtimes": {"runc": runc}}, "sandbox_image": pause_image}
    if not any(value_at(file, (*cri, "cni", "bin_dirs")) for file in (parse(text), *other_files(around))):
        wanted["cni"] = {"bin_dir": "/opt/cni/bin"}
    wanted = merged(wanted, settings)
    if cri[1] == CRI_3:
        wanted, for_images = _parted_for_version_3(wanted)
        text = set_values(text, ("plugins", IMAGES_3), for_images)
    # An import may name another pause image or CNI folder, and work. Another cgroup driver does not work.
    refuse_overrides(text, cri, {"containerd": {"runtimes": {"runc": {"options": runc["options"]}}}}, around)
    return set_values(text, cri, wanted)


def without_nvidia(text: str, original: str, name: str = HANDLER) -> str:
    """Undo with_nvidia in a config that has been edited since. What the original had is kept."""
    text = text.removeprefix(BOM)
    # In every version's table, as containerd or its config may have been upgraded since.
    sections = [("plugins", plugin, "containerd") for plugin in (CRI_1, CRI_2, CRI_3)]
    originals = [table_at(parse(original), section) for section in sections]
    default_before = next((_default_name(was) for was in originals if value_at(was, [DEFAULT_KEY])), "runc")
    for section in sections:
        if value_at(parse(text), (*section, DEFAULT_KEY)) == name:
            text = set_values(text, section, {DEFAULT_KEY: default_before})
    expected = parse(text)
    removed = [table_at(expected, (*section, "runtimes")).pop(name, None) for section in sections]
    if all(handler is None for handler in removed) or any(name in table_at(was, ["runtimes"]) for was in originals):
        return text
    # Only headers and settings go: a comment below them may be about what follows.
    kept, is_inside = [], False
    for line in text.splitlines(keepends=True):
        if line.lstrip().startswith("["):
            is_inside = bool(re.search(rf"""\.(?i:runtimes)\.["']?{name}["']?[.\]]""", line))
        if not is_inside or line.lstrip().startswith("#"):
            kept.append(line)
    # A table that held only the handler goes with it.
    result = "".join(kept)
    is_right = _without_empty_tables(parse(result)) == _without_empty_tables(expected)
    return result if is_right else first_that_parses_to(expected, [result])


def _handler(name: str, section: Table, is_printed: bool) -> Table:
    """The values to set. A new handler is a copy of the default one, and any handler gets its cgroup driver."""
    runtimes = table_at(section, ["runtimes"])
    candidates = [
        table_at(section, ("runtimes", other)) for other in (_default_name(section), "runc") if other in runtimes
    ]
    model = next((table for table in candidates if (value_at(table, ["runtime_type"]) or RUNC) in RUNC_TYPES), {})
    on_systemd = value_at(model, SYSTEMD)
    if name in runtimes:
        own, handler = table_at(section, ("runtimes", name)), {}
        if not value_at(own, ["runtime_type"]):
            handler["runtime_type"] = RUNC
        options: Table = _program_to_set(own)
        # Only containerd itself can say that the two differ: a file may not have all there is.
        may_differ = is_printed or value_at(own, SYSTEMD) is None
        if model and may_differ and bool(value_at(own, SYSTEMD)) != bool(on_systemd):
            options["SystemdCgroup"] = bool(on_systemd)
        return {**handler, "options": options}
    copied = _without_defaults(model) if is_printed else model
    copied = merged(copied, _nested(as_spelt(copied, ["runtime_type"]), value_at(model, ["runtime_type"]) or RUNC))
    if on_systemd is not None:
        copied = merged(copied, _nested(as_spelt(copied, SYSTEMD), on_systemd))
    return merged(copied, _nested(as_spelt(copied, PROGRAM), BINARY))


def _program_to_set(handler: Table) -> Table:
    """A program of the user's own stays. A plain runtime would give no pod a card."""
    programs = _programs(handler)
    fitting = [path for path in programs.values() if PurePosixPath(str(path)).name not in ("", "runc", "crun")]
    key = as_spelt(handler, PROGRAM)[-1]
    return {} if programs.get(key) in fitting else {key: fitting[0] if fitting else BINARY}


def _programs(handler: Table) -> Table:
    return {key: path for key, path in table_at(handler, ["options"]).items() if key.lower() == "binaryname"}


def _without_outranked_programs(text: str, handler: Keys) -> str:
    """Of several spellings containerd reads one, and the others would only mislead."""
    for key in sorted(_programs(table_at(parse(text), handler)))[:-1]:
        expected, lines = parse(text), text.splitlines(keepends=True)
        del table_at(expected, (*handler, "options"))[key]
        candidates = ("".join(lines[:place] + lines[place + 1 :]) for place, line in enumerate(lines) if key in line)
        text = first_that_parses_to(expected, candidates)
    return text


def _nested(keys: Keys, value: object) -> Table:
    return {keys[0]: _nested(keys[1:], value) if keys[1:] else value}


def _without_defaults(table: Table) -> Table:
    """containerd prints every setting, and those that no file has are empty or name its own sandbox."""
    return {
        key: _without_defaults(value) if isinstance(value, dict) else value
        for key, value in table.items()
        if value and value != "podsandbox"
    }


def _without_empty_tables(table: Table) -> Table:
    pruned = {key: _without_empty_tables(value) if isinstance(value, dict) else value for key, value in table.items()}
    return {key: value for key, value in pruned.items() if value != {}}


def _default_name(section: Table) -> str:
    name = value_at(section, [DEFAULT_KEY])
    if not isinstance(name, str | None):
        raise GpuError(f"In containerd's config, {DEFAULT_KEY} must be text.")
    return name or "runc"


def _with_version(text: str, around: Surroundings) -> str:
    """containerd 2 ignores the CRI table of a file without a version, so one is stated where that changes nothing."""
    config = parse(text)
    if not config:
        return f"version = {around['version'] or 2}\n{text}"
    named = [*_plugin_list(config, "disabled_plugins"), *_plugin_list(config, "required_plugins")]
    has_short_names = any("." not in str(plugin) for plugin in named)
    if "version" in config or around["version"] or config.get("plugins") or config.get("imports") or has_short_names:
        return text
    return ("version = 2\r\n" if "\r\n" in text else "version = 2\n") + text


def _plugin_list(config: Table, key: str) -> list[object]:
    if not isinstance(plugins := config.get(key, []), list):
        raise GpuError(f"In containerd's config, {key} must be a list.")
    return plugins


def _refuse_disabled_cri(files: list[Table]) -> None:
    if any(plugin in CRI_PLUGINS for file in files for plugin in _plugin_list(file, "disabled_plugins")):
        raise GpuError(
            "containerd's config disables CRI, so Kubernetes cannot use it. Take it out of disabled_plugins."
        )


def _with_cri_enabled(text: str) -> str:
    """Docker's package of containerd turns it off."""
    disabled = _plugin_list(parse(text), "disabled_plugins")
    still_disabled = [plugin for plugin in disabled if plugin not in CRI_PLUGINS]
    return text if still_disabled == disabled else set_values(text, (), {"disabled_plugins": still_disabled})


def _parted_for_version_3(settings: Table) -> tuple[Table, Table]:
    """Those for the runtime's table, and those for the table of images."""
    for_runtime = {key: value for key, value in settings.items() if key not in (*IMAGE_SETTINGS, "sandbox_image")}
    for_images = {key: value for key, value in settings.items() if key in IMAGE_SETTINGS}
    section = table_at(settings, ["containerd"])
    for_runtime["containerd"] = {key: value for key, value in section.items() if key not in SNAPSHOT_SETTINGS}
    for_images.update({key: value for key, value in section.items() if key in SNAPSHOT_SETTINGS})
    return for_runtime, merged({"pinned_images": {"sandbox": settings["sandbox_image"]}}, for_images)
