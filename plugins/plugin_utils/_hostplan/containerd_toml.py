"""Edits of containerd's config that keep every other setting and comment."""

from __future__ import annotations

import copy
import json
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import merged
from ...module_utils._runtime.runtimes import HANDLER
from .._intent.documents import PAST_LIMITS, check_limits

try:
    import tomlkit
except ImportError:
    HAS_TOMLKIT = False
else:
    HAS_TOMLKIT = True

Keys = Sequence[str]

CRI_PLUGIN_BY_VERSION = {
    1: "cri",
    2: "io.containerd.grpc.v1.cri",
    3: "io.containerd.cri.v1.runtime",
    4: "io.containerd.cri.v1.runtime",
}
RUNC = "io.containerd.runc.v2"
RUNC_TYPES = (RUNC, "${RUNTIME_TYPE}")  # the second is in MicroK8s's template
BINARY = "/usr/bin/nvidia-container-runtime"
DEFAULT_KEY = "default_runtime_name"
MAX_CHARACTERS = 1 << 20
MAX_DOTS = 1000
BOM = "\ufeff"


def with_nvidia(
    text: str,
    default: bool = False,
    name: str = HANDLER,
    *,
    cdi: bool = False,
    version: int | None = None,
    systemd_cgroup: bool = False,
) -> str:
    """`version` is that of the config which imports this one. `systemd_cgroup` is for a runc that it lacks."""
    text = text.removeprefix(BOM)
    if not _parse(text):
        text = f"version = {version or 2}\n{text}"
    config = _parse(text)
    section = _section(config, version)
    default_name = _at(config, section).get(DEFAULT_KEY, "runc")
    if not isinstance(default_name, str):
        raise GpuError(f"In containerd's config, {DEFAULT_KEY} must be text.")
    if default_name == "runc" and "runc" not in _at(config, (*section, "runtimes")):
        # Naming any runtime replaces containerd's built-in list.
        options = {"options": {"SystemdCgroup": True}} if systemd_cgroup else {}
        text = _set(text, (*section, "runtimes", "runc"), {"runtime_type": RUNC, **options})
    runtimes = _at(_parse(text), (*section, "runtimes"))
    models = [_at(runtimes, [each]) for each in (default_name, "runc") if each in runtimes]
    model = next((each for each in models if each.get("runtime_type", RUNC) in RUNC_TYPES), {})
    if name in runtimes:
        inherited = {key: value for key, value in _at(model, ["options"]).items() if key == "SystemdCgroup"}
        handler = merged({"runtime_type": RUNC, "options": {"BinaryName": BINARY, **inherited}}, _at(runtimes, [name]))
    else:
        handler = merged({"runtime_type": RUNC}, merged(model, {"options": {"BinaryName": BINARY}}))
    text = _set(text, (*section, "runtimes", name), handler)
    text = _set(text, section[:-1], {"enable_cdi": True}) if cdi else text
    return _set(text, section, {DEFAULT_KEY: name}) if default else text


def for_kubernetes(text: str, systemd_cgroup: bool, pause_image: str, settings: Mapping[str, Any]) -> str:
    """With kubelet's cgroup driver and pause image, and the CNI plugins where Kubernetes's packages put them."""
    text = text.removeprefix(BOM)
    text = text if _parse(text) else f"version = 2\n{text}"
    cri = _section(_parse(text), None)[:-1]
    runc = {"runtime_type": RUNC, "options": {"SystemdCgroup": systemd_cgroup}}
    wanted: dict[str, Any] = {"containerd": {"runtimes": {"runc": runc}}}
    if "bin_dirs" not in _at(_parse(text), (*cri, "cni")):
        wanted["cni"] = {"bin_dir": "/opt/cni/bin"}
    if cri[1] == CRI_PLUGIN_BY_VERSION[3]:
        text = _set(text, ("plugins", "io.containerd.cri.v1.images", "pinned_images"), {"sandbox": pause_image})
    else:
        wanted["sandbox_image"] = pause_image
    return _set(text, cri, merged(wanted, settings))


def without_nvidia(text: str, original: str, name: str = HANDLER, version: int | None = None) -> str:
    """Undo with_nvidia in a config that has been edited since. What the original had is kept."""
    config, before = _parse(text), _parse(original)
    section, was = _section(config, version), _at(before, _section(before, version))
    if _at(config, section).get(DEFAULT_KEY) == name:
        text = _set(text, section, {DEFAULT_KEY: was.get(DEFAULT_KEY, "runc")})
    if name in _at(was, ["runtimes"]) or name not in _at(config, (*section, "runtimes")):
        return text
    expected = _parse(text)
    del _at(expected, (*section, "runtimes"))[name]
    # Only headers and settings go: a comment below them may be about what follows.
    kept, is_inside = [], False
    for line in text.removeprefix(BOM).splitlines(keepends=True):
        if line.lstrip().startswith("["):
            is_inside = bool(re.search(rf"""\.runtimes\.["']?{name}["']?[.\]]""", line))
        if not is_inside or line.lstrip().startswith("#"):
            kept.append(line)
    return _first_right(iter(["".join(kept)]), expected)


def _parse(text: str) -> dict[str, Any]:
    if len(text) > MAX_CHARACTERS:
        raise GpuError(f"containerd's config is longer than the limit of {MAX_CHARACTERS} characters.")
    # tomllib's time grows with the square of a dotted key's length.
    if any(part.count(".") > MAX_DOTS for part in re.split(r"[\n=,]", text)):
        raise GpuError(f"containerd's config cannot be read. {PAST_LIMITS}")
    try:
        config = tomllib.loads(text.removeprefix(BOM))
        check_limits(config)
        repr(config)  # raises on an integer too long to write back
    except (ValueError, RecursionError) as error:
        raise GpuError(f"containerd's config is not valid TOML: {error}") from error
    except GpuError as error:
        raise GpuError(f"containerd's config cannot be read. {error}") from error
    return config


def _section(config: Mapping[str, Any], inherited_version: int | None) -> Keys:
    version = config.get("version", inherited_version or 1)
    if not isinstance(version, int) or version not in CRI_PLUGIN_BY_VERSION:
        raise GpuError(f"containerd's config has version {version!r}, and versions 1 to 4 are known.")
    if not isinstance(disabled := config.get("disabled_plugins", []), list):
        raise GpuError("In containerd's config, disabled_plugins must be a list.")
    if any(name in disabled for name in CRI_PLUGIN_BY_VERSION.values()):
        raise GpuError(
            "containerd's config disables CRI, so Kubernetes cannot use it. Take it out of disabled_plugins."
        )
    return ("plugins", CRI_PLUGIN_BY_VERSION[version], "containerd")


def _at(config: Mapping[str, Any], keys: Keys) -> dict[str, Any]:
    table: Any = config
    for key in keys:
        table = table.get(key, {})
        if not isinstance(table, dict):
            raise GpuError(f"In containerd's config, {key} must be a table.")
    return table  # type: ignore[no-any-return]


def _set(text: str, keys: Keys, values: Mapping[str, Any]) -> str:
    """Whichever way the text is edited, it is accepted only if it parses to exactly what was meant."""
    config = _parse(text)
    tables = {key: value for key, value in values.items() if isinstance(value, dict)}
    changes = {key: value for key, value in values.items() if key not in tables and _at(config, keys).get(key) != value}
    if changes:
        expected = copy.deepcopy(config)
        table = expected
        for key in keys:
            table = table.setdefault(key, {})
        table.update(changes)
        text = _first_right(_edits(text, keys, changes), expected)
    for key, table in tables.items():
        text = _set(text, (*keys, key), table)
    return text


def _edits(text: str, keys: Keys, values: Mapping[str, Any]) -> Iterator[str]:
    if not HAS_TOMLKIT:
        raise GpuError("The controller lacks the Python package tomlkit. Run: pip install -r requirements.txt")
    header = ".".join(key if re.fullmatch(r"[\w-]+", key, re.ASCII) else json.dumps(key) for key in keys)
    try:
        settings = "".join(f"  {line}\n" for line in tomlkit.dumps(values).splitlines())
    except tomlkit.exceptions.ConvertError as error:
        raise GpuError("TOML has no null. Give each of kubeadm_cluster_containerd_settings a value.") from error
    block = "\n" * (not text.endswith("\n")) + f"\n[{header}]\n{settings}"
    yield text + (block.replace("\n", "\r\n") if "\r\n" in text else block)
    # The table has a header already, or is written inline.
    with suppress(tomlkit.exceptions.TOMLKitError):
        document = tomlkit.parse(text)
        table: Any = document
        for key in keys:
            if key not in table:
                table[key] = tomlkit.inline_table()
            table = table[key]
        table.update(values)
        yield tomlkit.dumps(document)


def _first_right(candidates: Iterator[str], expected: Mapping[str, Any]) -> str:
    for candidate in candidates:
        with suppress(tomllib.TOMLDecodeError):
            if tomllib.loads(candidate) == expected:
                return candidate
    raise GpuError(
        "containerd's config is laid out in a way that cannot be edited safely. Edit its nvidia handler by hand."
    )
