---
argument_specs:
  main:
    short_description: Offer the cards through NVIDIA's DRA driver
    description:
      - >-
        With Dynamic Resource Allocation (DRA), a pod asks for a card or a Multi-Instance GPU (MIG) instance through a
        ResourceClaim. The role installs NVIDIA's chart with Helm, in C(nvidia_device_plugin_namespace) of the cluster in
        C(gpu_kubeconfig), and runs it on the hosts of the play only.
      - >-
        The hosts need their driver first. Set C(gpu_stack) to C(dra) in the inventory too, so that the playbooks keep
        the node as it is. To move a node that runs the device plugin, use the playbook C(gpufleet.cluster.site).
    examples: |
      - name: Offer the cards through DRA
        hosts: gpu_nodes
        become: true
        gather_facts: false
        roles:
          - role: gpufleet.cluster.nvidia_dra_driver
    options:
      nvidia_dra_driver_version:
        description: The chart's version.
        type: str
        default: 0.5.0
      nvidia_dra_driver_chart:
        description: The chart's URL, its name in the repository, or the path of a folder or archive on the controller.
        type: str
        default: oci://registry.k8s.io/dra-driver-nvidia/charts/dra-driver-nvidia-gpu
      nvidia_dra_driver_chart_repository:
        description: The chart repository, if `nvidia_dra_driver_chart` is only a name.
        type: str
      nvidia_dra_driver_image:
        description: The driver's image, with or without a tag. Unset means the chart's.
        type: str
      nvidia_dra_driver_values:
        description: Further chart values.
        type: dict
        default: {}
