"""A Lease that lets one run at a time change the cluster."""

from __future__ import annotations

import multiprocessing
import os
import socket
from datetime import UTC, datetime, timedelta

from ...module_utils._base.errors import GpuError
from ...module_utils._base.system_facts import read_text
from .client import ApiError, Kube
from .objects import KubeObject

LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
NAME = "gpufleet-cluster"
FORMAT = 1


def this_machine() -> str:
    """Process ids mean the same within one of these."""
    processes = os.stat("/proc/self/ns/pid").st_ino if os.path.exists("/proc/self/ns/pid") else 0
    return f"{FORMAT}/{socket.gethostname()}/{read_text('/proc/sys/kernel/random/boot_id')}-{processes}"


def this_run() -> str:
    # Each task runs in a child of ansible-playbook.
    return f"{this_machine()}/{(multiprocessing.parent_process() or multiprocessing.current_process()).pid}"


def take(kube: Kube, seconds: int, is_held: bool = False) -> None:
    """Take the claim or, with `is_held`, only renew it: a run that has lost its claim changes nothing more."""
    now, lease = datetime.now(UTC), kube.get(f"{LEASES}/{NAME}")
    if is_held and (lease is None or lease["spec"].get("holderIdentity") != this_run()):
        raise GpuError(f"This run no longer holds the Lease kube-system/{NAME}, so it changes nothing more. Run again.")
    if lease and lease["spec"].get("holderIdentity") != this_run() and (until := _held_until(lease, now)):
        _format, machine, _boot, pid = lease["spec"]["holderIdentity"].split("/")[:4]
        raise GpuError(
            f"Another run is changing this cluster (pid {pid} on {machine}). Its Lease ends by {until:%H:%M} UTC "
            f"unless renewed. If that run is dead: kubectl -n kube-system delete lease {NAME}"
        )
    spec = {
        "holderIdentity": this_run(),
        "leaseDurationSeconds": max(seconds, 1),
        "renewTime": f"{now:%Y-%m-%dT%H:%M:%S.%fZ}",
    }
    try:
        if lease:
            kube.call("PUT", f"{LEASES}/{NAME}", {**lease, "spec": spec})
        else:
            kube.call("POST", LEASES, {"metadata": {"name": NAME}, "spec": spec})
    except ApiError as error:
        if error.status != 409:
            raise
        take(kube, seconds, is_held)  # written meanwhile, by another run or by another host of this one


def give_up(kube: Kube) -> None:
    lease = kube.get(f"{LEASES}/{NAME}")
    if lease and lease["spec"].get("holderIdentity") == this_run():
        kube.delete(f"{LEASES}/{NAME}")


def _held_until(lease: KubeObject, now: datetime) -> datetime | None:
    spec = lease["spec"]
    machine, __, pid = spec.get("holderIdentity", "").rpartition("/")
    if not machine or (machine == this_machine() and not _is_alive(int(pid))):
        return None
    until = datetime.fromisoformat(spec["renewTime"]) + timedelta(seconds=spec["leaseDurationSeconds"])
    return until if until > now else None


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True
