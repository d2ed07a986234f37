"""Which host lends its kubeconfig to a run that was given none."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence


def lender_of(groups: Mapping[str, Sequence[str]], value_of: Callable[[str], object]) -> str | None:
    if value_of("gpu_kubeconfig") or value_of("gpu_kube_context") or os.environ.get("KUBECONFIG"):
        return None
    # Those of this collection, Kubespray and k3s-ansible.
    names = ("control_plane", "kube_control_plane", *(("server",) if "k3s_cluster" in groups else ()))
    return next((host for name in names for host in groups.get(name, ())), None)
