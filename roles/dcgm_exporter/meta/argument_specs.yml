---
argument_specs:
  main:
    short_description: Run NVIDIA's dcgm-exporter on the GPU nodes through Helm
    description:
      - >-
        The exporter gives Prometheus the metrics of each card. It runs in the namespace of the collection's device
        plugin, which must be installed first, and leaves a node whenever the plugin does. The cluster is the one in
        C(gpu_kubeconfig).
    examples: |
      - name: Export the metrics of the cards
        hosts: gpu_nodes
        become: true
        gather_facts: false
        roles:
          - role: gpufleet.cluster.dcgm_exporter
    options:
      dcgm_exporter_enabled:
        description: Whether `site.yml` installs and validates the exporter, or removes it. Unset leaves it as it is.
        type: bool
      dcgm_exporter_version:
        description: The chart's version.
        type: str
        default: 4.8.2
      dcgm_exporter_chart:
        description: The chart's name in the repository, its URL, or the path of a folder or archive on the controller.
        type: str
        default: dcgm-exporter
      dcgm_exporter_chart_repository:
        description: The chart repository.
        type: str
        default: https://nvidia.github.io/dcgm-exporter/helm-charts
      dcgm_exporter_image:
        description: The exporter's image, with or without a tag. Unset means the chart's.
        type: str
      dcgm_exporter_values:
        description: Further chart values.
        type: dict
        default: {}
