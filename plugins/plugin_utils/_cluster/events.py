"""The Events that `kubectl describe node` shows."""

from __future__ import annotations

from typing import Literal

from .._k8s.client import ApiError
from .node_control import NodeControl
from .node_marks import MAX_REASON

EVENTS = "/api/v1/namespaces/default/events"  # where kubelet puts a Node's


def record_event(control: NodeControl, name: str, kind: Literal["Normal", "Warning"], reason: str, text: str) -> None:
    """The Node or the change log has the same facts, so an account that may not write Events still works."""
    now = f"{control.kube.now:%Y-%m-%dT%H:%M:%SZ}"
    event = {
        "metadata": {"generateName": f"{name[:200]}."},
        "involvedObject": {"apiVersion": "v1", "kind": "Node", "name": name, "uid": name},
        "source": {"component": "gpufleet.cluster"},
        "type": kind,
        "reason": reason,
        "message": text[:MAX_REASON],
        "count": 1,
        "firstTimestamp": now,
        "lastTimestamp": now,
    }
    try:
        control.kube.call("POST", EVENTS, event)
    except ApiError as error:
        if error.status != 403:
            raise
