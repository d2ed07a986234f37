"""What the collection's filters share."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

from ansible.errors import AnsibleFilterError

from ...module_utils._base.errors import GpuError


def as_filter(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def adapter(*arguments: Any, **keywords: Any) -> Any:
        try:
            return function(*arguments, **keywords)
        except GpuError as error:
            raise AnsibleFilterError(str(error)) from None

    return adapter
