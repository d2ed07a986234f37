---
argument_specs:
  main:
    short_description: Install NVIDIA's container toolkit, and add it to the container runtime that kubelet uses
    description:
      - >-
        The role adds an C(nvidia) entry to the container runtime's config, restarts the runtime, and checks that the
        entry is live. Pods keep running, and every other setting and comment of the config is kept.
      - >-
        It also follows C(gpu_isolation) and C(gpu_cdi).
    examples: |
      - name: Install one version of the toolkit, as the default runtime
        hosts: gpu_nodes
        become: true
        gather_facts: false
        roles:
          - role: gpufleet.cluster.nvidia_container_toolkit
            vars:
              nvidia_container_toolkit_version: 1.19.1
              nvidia_container_toolkit_default_runtime: true
    options:
      nvidia_container_toolkit_version:
        description: The version of the toolkit's packages. Unset keeps the one installed, or installs 1.20.1.
        type: str
      nvidia_container_toolkit_repository:
        description: NVIDIA's apt repository, or a mirror of it.
        type: str
        default: https://nvidia.github.io/libnvidia-container/stable/deb/$(ARCH)
      nvidia_container_toolkit_rpm_repository:
        description: NVIDIA's dnf repository for the toolkit, or a mirror of it.
        type: str
        default: https://nvidia.github.io/libnvidia-container/stable/rpm/$basearch
      nvidia_container_toolkit_key_url:
        description: The address of the ASCII-armoured key that signs the toolkit's repositories.
        type: str
        default: https://nvidia.github.io/libnvidia-container/gpgkey
      nvidia_container_toolkit_default_runtime:
        description: >-
          Make `nvidia` the container runtime's default. Unset does so on a node without CDI, so that pods need no
          `runtimeClassName` there either. False leaves the default as it is.
        type: bool
