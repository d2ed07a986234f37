"""Which host lends its kubeconfig to a run that was given none."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

from .._intent.intent import why_out_of_service


def lender_of(variables: Mapping[str, Any], value_of: Callable[[str], object]) -> str | None:
    if value_of("gpu_kubeconfig") or value_of("gpu_kube_context") or os.environ.get("KUBECONFIG"):
        return None
    groups, hostvars = variables["groups"], variables["hostvars"]
    # Those of this collection, Kubespray and k3s-ansible.
    names = ("control_plane", "kube_control_plane", *(("server",) if "k3s_cluster" in groups else ()))
    hosts = [str(host) for name in names for host in groups.get(name, ())]
    in_service = (host for host in hosts if not why_out_of_service(hostvars[host].get("gpu_out_of_service")))
    return next(in_service, hosts[0] if hosts else None)
