"""Apart from the other filters, which take long to import: playbooks call this one for every host."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..module_utils._base.values import is_unset, switch
from ..plugin_utils._ansible.filter import as_filter


@as_filter
def gpu_switch(value: object, name: str, unset: bool = False) -> bool:
    return unset if is_unset(value) else switch(value, name)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"gpu_switch": gpu_switch}
