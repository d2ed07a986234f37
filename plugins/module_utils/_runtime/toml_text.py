"""Reading a few settings from TOML by pattern, as a node's Python may have no TOML parser."""

from __future__ import annotations

import re

from .._base.record import Handlers

HEADER_LINE = re.compile(r"(?m)^[ \t]*(\[.*\])[ \t\r]*$")


def handlers_in(toml: str) -> Handlers:
    """The files that this reads give each handler a header of its own."""
    text = without_comments(toml)
    handlers = set(re.findall(r"""\.runtimes\.["']?([\w-]+)["']?[.\]]""", text))
    defaults = re.findall(r"""default_runtime(?:_name)?\s*=\s*["']([^"'\n]*)["']""", text)
    cdi = setting(text, "enable_cdi") != "false"
    return {"handlers": sorted(handlers), "default": defaults[-1] if defaults else None, "cdi": cdi}


def handler_settings(toml: str, handler: str) -> str:
    """The lines of a handler's table and of the tables inside it."""
    _top, *parts = HEADER_LINE.split(toml)
    is_its_header = re.compile(rf"""\.runtimes\.["']?{re.escape(handler)}["']?[.\]]""").search
    return "".join(lines for header, lines in zip(parts[::2], parts[1::2]) if is_its_header(header))


def without_comments(toml: str) -> str:
    return re.sub(r"""("[^"\n]*"|'[^'\n]*')|#.*""", r"\1", toml)


def setting(toml: str, key: str) -> str | None:
    """The last one. containerd and CRI-O read a key in any letter case."""
    values = re.findall(rf"""(?mi)^[ \t]*{key}\s*=\s*["']?([^\s"']*)""", toml)
    return str(values[-1]) if values else None


def config_version(toml: str) -> int | None:
    """Only at the top, as a plugin's table may have a version too."""
    top = re.split(r"(?m)^[ \t]*\[", without_comments(toml), maxsplit=1)[0]
    match = re.fullmatch(r"[0-9]{1,4}", setting(top, "version") or "")
    return int(match[0]) if match else None


def imports_in(toml: str) -> list[str]:
    listed = re.search(r"(?m)^[ \t]*imports\s*=\s*\[([^\]]*)", without_comments(toml))
    return re.findall(r"""["']([^"']+)["']""", listed[1]) if listed else []
