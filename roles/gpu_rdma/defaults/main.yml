---
# `make docs` writes this file from meta/argument_specs.yml. A variable in a comment is unset by default.

# Set up RDMA and GPUDirect on this host, offer its cards to pods, and validate both.
gpu_rdma: false

# Run OpenSM on this host. An InfiniBand fabric needs one subnet manager, and a switch may have it.
gpu_rdma_subnet_manager: false

# An Ethernet interface on which to emulate a RoCE port, for trying RDMA on a host that has no card.
# gpu_rdma_soft_roce:

# The image of k8s-rdma-shared-dev-plugin, with its tag.
gpu_rdma_plugin_image: ghcr.io/mellanox/k8s-rdma-shared-dev-plugin:v1.5.3
