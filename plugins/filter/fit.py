"""The filter gpu_fit, documented in gpu_fit.yml."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..plugin_utils._ansible.filter import as_filter

if TYPE_CHECKING:
    from ..plugin_utils._fit.results import Verdict


@as_filter
def gpu_fit(manifest: object, nodes: object, pods: object = (), policies: object = None) -> Verdict:
    # Ansible loads every filter file in every fork, whichever filter a task uses.
    from ..plugin_utils._fit.filter_input import judge_objects  # noqa: PLC0415

    return judge_objects(manifest, nodes, pods, policies)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"gpu_fit": gpu_fit}
