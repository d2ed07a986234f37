"""Tidying up when ansible-playbook exits: the run's claim ends, and a node left in mid-change says why.

No task can do this. Ansible runs no `rescue` or `always` for a host that has become unreachable, nor any later play
once all hosts of a batch have gone, nor anything after Ctrl-C. The tasks run in forks, and leave their notes in the
run's own temporary folder. The main process imports every action before it forks, and so registers the hook.
"""

from __future__ import annotations

import atexit
import json
from pathlib import Path

from ansible.constants import DEFAULT_LOCAL_TMP  # type: ignore[attr-defined]
from ansible.utils.display import Display

from ...module_utils._base.errors import GpuError
from .._cluster.node_control import NodeControl
from .._cluster.roll import Roll
from .._intent.setting_types import ClusterSettings
from .._k8s import claim
from .._k8s.client import Kube
from .cluster_action import ClusterAction

CLAIM_NOTE = Path(DEFAULT_LOCAL_TMP) / "gpufleet-claim.json"
NODES_IN_HAND = Path(DEFAULT_LOCAL_TMP) / "gpufleet-nodes"
CUT_SHORT = "its host stopped answering during the change, or the run was interrupted"


def take_claim(action: ClusterAction) -> None:
    """Take or renew the run's claim on the cluster. It ends with the run at the latest."""
    if not CLAIM_NOTE.exists():
        CLAIM_NOTE.write_text(json.dumps({**action.settings, "gpu_kubeconfig": action.kubeconfig}))
    claim.take(action.kube, action.settings["gpu_claim_timeout"])


def give_up_claim(action: ClusterAction) -> None:
    claim.give_up(action.kube)
    CLAIM_NOTE.unlink(missing_ok=True)


def note_node(name: str) -> None:
    NODES_IN_HAND.mkdir(exist_ok=True)
    (NODES_IN_HAND / name).touch()


def forget_node(name: str) -> None:
    (NODES_IN_HAND / name).unlink(missing_ok=True)


@atexit.register
def _tidy_up() -> None:
    if not CLAIM_NOTE.exists():
        return
    settings: ClusterSettings = json.loads(CLAIM_NOTE.read_text())
    try:
        kube = Kube(settings["gpu_kubeconfig"], settings["gpu_kube_context"], folder=DEFAULT_LOCAL_TMP)
        try:
            _stop_nodes_in_hand(kube, settings)
        finally:
            claim.give_up(kube)
    except GpuError as error:
        Display().warning(f"The run could not tidy up. The next run of the playbook will. {error}")


def _stop_nodes_in_hand(kube: Kube, settings: ClusterSettings) -> None:
    for path in sorted(NODES_IN_HAND.glob("*")):
        claim.take(kube, settings["gpu_claim_timeout"])  # raises if another run has taken over
        roll = Roll(NodeControl(kube, settings), settings["gpu_roll_batch"], keep_claim=lambda: None)
        if roll.stop(path.name, CUT_SHORT):
            Display().warning(f"{path.name} stays cordoned, as {CUT_SHORT}. Run the playbook again to finish it.")
