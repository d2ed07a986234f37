---
argument_specs:
  main:
    short_description: Set up InfiniBand or RoCE, and GPUDirect, for pods
    description:
      - >-
        The role installs the distribution's rdma-core, loads its modules, and lets new pods lock unlimited memory. It
        installs no OFED. It does nothing on a host that lacks C(gpu_rdma).
      - >-
        On its own the role knows no cluster, so it offers the cards to no pod. The playbook C(gpufleet.cluster.site)
        does both.
    examples: |
      - name: Set up RDMA
        hosts: gpu_nodes
        become: true
        gather_facts: false
        roles:
          - role: gpufleet.cluster.gpu_rdma
            vars:
              gpu_rdma: true
    options:
      gpu_rdma:
        description: Set up RDMA and GPUDirect on this host, offer its cards to pods, and validate both.
        type: bool
        default: false
      gpu_rdma_subnet_manager:
        description: Run OpenSM on this host. An InfiniBand fabric needs one subnet manager, and a switch may have it.
        type: bool
        default: false
      gpu_rdma_soft_roce:
        description: An Ethernet interface on which to emulate a RoCE port, for trying RDMA on a host that has no card.
        type: str
      gpu_rdma_plugin_image:
        description: The image of k8s-rdma-shared-dev-plugin, with its tag.
        type: str
        default: ghcr.io/mellanox/k8s-rdma-shared-dev-plugin:v1.5.3
