---
argument_specs:
  main:
    short_description: Give each card the MIG layout in gpu_mig, now and at every boot
    description:
      - >-
        Multi-Instance GPU (MIG) divides one card into instances that each have their own memory. The node needs a
        working driver first.
      - >-
        Destroying instances needs C(gpu_allow_disruption). On its own the role knows no cluster, so it drains no node.
        On nodes that run jobs, use the playbook C(gpufleet.cluster.site).
    examples: |
      - name: Divide the first card in three, and leave the second whole
        hosts: gpu_nodes
        become: true
        gather_facts: false
        roles:
          - role: gpufleet.cluster.nvidia_mig
            vars:
              gpu_mig: [{1g.5gb+me: 1, 2g.10gb: 1, 3g.20gb: 1}, all-disabled]
              gpu_replicas: 1
    options:
      nvidia_mig_config_file:
        description: A mig-parted config file on the controller. `gpu_mig` then selects one of its names.
        type: path
