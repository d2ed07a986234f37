"""Which kernel a node will boot."""

from __future__ import annotations

import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .._base.system_facts import read_text
from .._smi.command import run_within
from .kernel_module import installed_kernels
from .versions import version_order

IMAGE = re.compile(r"/vmlinuz-(\S+)")
ID_OPTIONS = ("$menuentry_id_option", "--id")


class BootKernel(NamedTuple):
    release: str
    is_pinned: bool = False  # the boot loader names it, and so would pass over a new one


class Entry(NamedTuple):
    names: list[str]  # its title, and its id
    kernels: list[str]
    entries: list[Entry]  # of a submenu


def boot_kernel(running: str, root: Path = Path("/")) -> BootKernel:
    """Where no boot loader says which, the newest is taken for it."""
    installed = installed_kernels(root)
    chosen = _from_grubby() if shutil.which("grubby") else _from_grub(root / "boot/grub")
    if chosen and chosen.release in installed:
        return chosen
    return BootKernel(max([running, *installed], key=version_order))


def _from_grubby() -> BootKernel | None:
    answer = run_within(30, ["grubby", "--default-kernel"])  # it fails without root
    image = IMAGE.search(answer.text) if answer and not answer.status else None
    stays = re.search(r"""(?mi)^UPDATEDEFAULT=["']?no""", read_text("/etc/sysconfig/kernel"))
    return BootKernel(image[1], bool(stays)) if image else None


def _from_grub(folder: Path) -> BootKernel | None:
    """As update-grub writes its config. A default that names no entry means the first."""
    config = read_text(folder / "grub.cfg")
    saved = dict(re.findall(r"(?m)^(\w+)=(.*)$", read_text(folder / "grubenv")))
    default = ["0", *re.findall(r'(?m)^\s*set default="(.*)"$', config)][-1]
    path = saved.get("next_entry") or (saved.get("saved_entry", "") if default == "${saved_entry}" else default)
    try:
        menu = _read_block(iter(config.splitlines()), [])
    except ValueError:  # a line that is not as update-grub writes it
        return None
    entry, steps, is_pinned = menu, iter(path.split(">")), False
    while entry.entries:
        step = next(steps, "0")
        place = next((i for i, each in enumerate(entry.entries) if step in (str(i), *each.names)), 0)
        entry, is_pinned = entry.entries[place], is_pinned or place > 0
    return BootKernel(entry.kernels[0], is_pinned) if entry.kernels else None


def _read_block(lines: Iterator[str], names: list[str]) -> Entry:
    block = Entry(names, [], [])
    for line in map(str.strip, lines):
        if line == "}":
            break
        if line.startswith(("menuentry ", "submenu ")):
            words = shlex.split(line)
            ids = [value for option, value in zip(words, words[1:]) if option in ID_OPTIONS]
            block.entries.append(_read_block(lines, [words[1], *ids]))
        elif line.endswith("{"):  # a function
            _read_block(lines, [])
        elif line.startswith("linux") and (image := IMAGE.search(line)):
            block.kernels.append(image[1].removesuffix(".efi.signed"))
    return block
