"""A turn: the ordered steps of one node. The plan prints it, the roll takes its steps, and the model test drives it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from .._intent.intent import DrainMode
from .._nvidia.stacks import Stack

Evicts = Literal["no pod", "GPU pods", "all pods"]  # with "no pod", the plugin is not stopped either
Ending = Literal["validate", "stay-out", "stay-fenced", "leave"]
Remedy = Literal["restart", "reset", "reboot", "burn-in"]
# Task files of the role gpu_node, which Ansible runs on the host.
HostStep = Literal["locks", "kernel", "before", "parts", "reboot", "patch", "reset", "dcgm", "after"]
# Functions of _run/turn_steps.py.
ControllerStep = Literal[
    "diagnose",
    "cordon",
    "free",
    "unused",
    "preflight",
    "backup",
    "kubeadm",
    "kubelet",
    "certificates",
    "test",
    "tried",
    "read",
    "resume",
    "validate",
    "job-test",
    "uncordon",
    "keep",
    "leave",
    "end",
]


class Step(NamedTuple):
    id: HostStep | ControllerStep | None  # None for what the cluster's own step does
    lines: Sequence[str] = ()  # as the plan prints them


class Turn(NamedTuple):
    """With its own host's consent and patience. A goal gives the work, and the planner adds the steps around it."""

    node: str  # empty for a host that is no Node, or whose cluster the run does not know
    reason: str  # for the Node's annotation
    has_consent: bool
    drain_seconds: int
    drain: DrainMode = "evict"
    evicts: Evicts = "GPU pods"
    stack: str = Stack.PLUGIN
    uid: str | None = None  # the Node's, when the plan was made
    steps: Sequence[Step] = ()
    rolls: bool = True
    ending: Ending = "validate"
    disrupts: Sequence[str] = ()  # the reasons that it needs consent, pods or no pods
    refusal: str | None = None  # stops the whole run, before any change
    is_hold: bool = False  # it only keeps an idle node idle
    ends_maintenance: bool = False
    has_plugin: bool = False  # the run can stop and start what offers the node's cards
    uses_mig_manager: bool = False  # the GPU Operator's applies the layout, in place of the host
    pauses_toolkit: bool = False  # the GPU Operator's, which reads the driver's files only as it starts
    had_driver: bool = False
    tests_jobs: bool = False  # before its change and after
    kubernetes: str | None = None  # the version that it is upgraded to
    goes_first: bool = False  # no other node is changed before it, or without it
    leaves_cluster: bool = False
    remedy: Remedy | None = None
    bus_ids: Sequence[str] = ()  # of the cards to reset

    @property
    def lines(self) -> list[str]:
        return [line for step in self.steps for line in step.lines]
