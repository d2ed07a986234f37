"""The light tier: Kubernetes's real control plane as loopback processes. It needs no root, and runs no container.

Use `light_cluster()` from Python, with `Kubelets` where pods must start and end. `python -m lab.light KUBECONFIG`
serves until Ctrl-C, or until that file is removed.
"""

from lab.light.cluster import NODES, PODS, LightCluster
from lab.light.kubelets import Kubelets
from lab.light.servers import light_cluster

__all__ = ["NODES", "PODS", "Kubelets", "LightCluster", "light_cluster"]
