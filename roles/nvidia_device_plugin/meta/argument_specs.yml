---
argument_specs:
  main:
    short_description: Run NVIDIA's device plugin and GPU Feature Discovery through Helm
    description:
      - >-
        Each node gets the config that its C(gpu_replicas), C(gpu_sharing) and C(gpu_mig_strategy) call for. The nodes
        need a driver and the container toolkit first, and the cluster is the one in C(gpu_kubeconfig).
    examples: |
      - name: Offer each card as three shares, named nvidia.com/gpu.shared
        hosts: gpu_nodes
        become: true
        gather_facts: false
        roles:
          - role: gpufleet.cluster.nvidia_device_plugin
            vars:
              gpu_replicas: 3
              nvidia_device_plugin_rename_by_default: true
    options:
      nvidia_device_plugin_rename_by_default:
        description: Offer a shared resource as `NAME.shared`.
        type: bool
        default: false
      nvidia_device_plugin_fail_requests_greater_than_one:
        description: Fail a container that asks for more than one share. Unset means false for time-slicing and true for MPS.
        type: bool
      nvidia_device_plugin_config:
        description: A plugin config of your own, as a mapping or as text, bare or in a ConfigMap. It replaces the sharing variables.
        type: raw
      nvidia_device_plugin_config_file:
        description: A file on the controller that holds a plugin config of your own. It replaces the sharing variables.
        type: path
      nvidia_device_plugin_config_key:
        description: Which entry to take, if your own plugin config is in a ConfigMap that has several.
        type: str
      nvidia_device_plugin_gate:
        description: Taint a new node until it has passed validation.
        type: bool
        default: false
      nvidia_device_plugin_version:
        description: The chart's version, 0.14.3 or later.
        type: str
        default: 0.20.0
      nvidia_device_plugin_chart:
        description: The chart's name in the repository, its URL, or the path of a folder or archive on the controller.
        type: str
        default: nvidia-device-plugin
      nvidia_device_plugin_chart_repository:
        description: The chart repository.
        type: str
        default: https://nvidia.github.io/k8s-device-plugin
      nvidia_device_plugin_namespace:
        description: The namespace of the collection's Helm releases. It is labelled so that Pod Security admits privileged pods.
        type: str
        default: nvidia-device-plugin
      nvidia_device_plugin_release:
        description: The Helm release's name, of up to 24 characters.
        type: str
        default: nvdp
      nvidia_device_plugin_take_over:
        description: Take over a release named `nvidia_device_plugin_release` that someone else installed. Its values are replaced.
        type: bool
        default: false
      nvidia_device_plugin_nfd:
        description: Node Feature Discovery, `bundled` or `existing`. `auto` bundles it unless the cluster has one.
        type: str
        default: auto
      nvidia_device_plugin_image:
        description: The plugin's image, with or without a tag. Unset means the chart's.
        type: str
      nvidia_device_plugin_gfd_image:
        description: The image of GPU Feature Discovery. Only chart 0.14 has a separate one.
        type: str
      nvidia_device_plugin_nfd_image:
        description: The image of the bundled Node Feature Discovery.
        type: str
      nvidia_device_plugin_values:
        description: Further chart values. Those that the collection must decide are refused.
        type: dict
        default: {}
      nvidia_device_plugin_helm_url:
        description: The archive to fetch where no helm is on the path. Unset means Helm 3.19.0 from get.helm.sh.
        type: str
      nvidia_device_plugin_helm_checksum:
        description: >-
          The SHA-256 of the archive in `nvidia_device_plugin_helm_url`,
          or the URL of a file that lists it. Unset means the pinned one of Helm 3.19.0.
        type: str
