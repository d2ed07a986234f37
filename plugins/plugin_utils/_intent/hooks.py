"""The user's task files that a roll runs for each node."""

from __future__ import annotations

import os

import yaml

from ...module_utils._base.errors import GpuError
from .documents import read_file


def checked_hook(path: str) -> str:
    """The absolute path of a file that Ansible can include. Only its shape is read, so !vault may be in it."""
    try:
        tasks = yaml.compose(read_file(path), yaml.CSafeLoader)
    except yaml.YAMLError as error:
        # The message would quote the file, which may hold credentials.
        mark = error.problem_mark if isinstance(error, yaml.MarkedYAMLError) else None
        raise GpuError(f"{path} is not valid YAML{f', at line {mark.line + 1}' if mark else ''}.") from None
    is_empty = tasks is None or tasks.value == ""
    if not is_empty and not (isinstance(tasks, yaml.SequenceNode) and all(map(_is_task, tasks.value))):
        raise GpuError(f"{path} must be a list of tasks, and not a playbook or a mapping.")
    return os.path.abspath(os.path.expanduser(path))


def _is_task(entry: yaml.Node) -> bool:
    return isinstance(entry, yaml.MappingNode) and "hosts" not in [key.value for key, _value in entry.value]
