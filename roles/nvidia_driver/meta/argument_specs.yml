---
argument_specs:
  main:
    short_description: Install the headless NVIDIA driver that fits a node's cards
    description:
      - >-
        The packages come from the distribution or from NVIDIA, on Ubuntu, Debian, RHEL, Rocky and Alma. A working
        driver that is already there is left alone, unless these variables ask for another.
      - >-
        Reloading the driver or rebooting needs C(gpu_allow_disruption). On its own the role knows no cluster, so it
        drains no node. On nodes that run jobs, use the playbook C(gpufleet.cluster.site).
    examples: |
      - name: Install the open modules, and give each card to one job at a time
        hosts: gpu_nodes
        become: true
        gather_facts: false
        roles:
          - role: gpufleet.cluster.nvidia_driver
            vars:
              gpu_replicas: 1
              nvidia_driver_modules: open
              nvidia_driver_module_options: {NVreg_EnableGpuFirmware: 0}
              nvidia_driver_compute_mode: exclusive-process
              nvidia_driver_power_limit: {0: 150 W}
    options:
      nvidia_driver_source:
        description: >-
          `distribution`, `signed` (Ubuntu's prebuilt modules) or `nvidia` (NVIDIA's repository). Unset keeps the one in
          use, or takes the first of these that suits the cards, the board and Secure Boot.
        type: str
      nvidia_driver_branch:
        description: The branch, like 580. Unset keeps the one installed, or takes the source's first that serves the cards.
        type: raw
      nvidia_driver_version:
        description: An exact version, like `"580.105.08"`. Unset keeps the one installed, or takes the branch's newest.
        type: str
      nvidia_driver_modules:
        description: >-
          The kernel modules, `open` or `proprietary`. Unset keeps those installed, or prefers open ones, except among
          Debian's own packages.
        type: str
      nvidia_driver_adopt:
        description: >-
          Manage a packaged driver that was on the node before: hold its packages and turn persistence mode on. Its
          version stays, and `uninstall.yml` does not remove packages that the collection did not install.
        type: bool
        default: false
      nvidia_driver_module_options:
        description: "Options of the kernel module, like `{NVreg_EnableGpuFirmware: 0}`. A change reloads the driver."
        type: dict
        default: {}
      nvidia_driver_compute_mode:
        description: >-
          `default`, `exclusive-process` or `prohibited`; or a map from GPU index to that. It is set again at every boot.
          Unset leaves it as it is.
        type: raw
      nvidia_driver_power_limit:
        description: >-
          The power limit in watts, or a map from GPU index to that. It is set again at every boot. Unset leaves it as
          it is.
        type: raw
      nvidia_driver_fabric_manager:
        description: Install and run Fabric Manager on a board with NVLink switches.
        type: bool
        default: true
      nvidia_driver_unattended_kernels:
        description: >-
          Let unattended-upgrades and dnf-automatic install kernels. Nothing then proves that they get the driver's
          module, as a patch by `maintain.yml` does.
        type: bool
        default: false
      nvidia_driver_signing_key:
        description: >-
          Under Secure Boot, the private key that DKMS signs the modules with, as PEM text or the path of a file on the
          controller. It is never logged. Unset uses each node's own.
        type: str
      nvidia_driver_signing_certificate:
        description: That key's certificate, as PEM text or the path of a PEM or DER file on the controller.
        type: str
      nvidia_driver_repository:
        description: The folder that holds NVIDIA's repositories, such as `ubuntu2404/x86_64`, or a mirror of it.
        type: str
        default: https://developer.download.nvidia.com/compute/cuda/repos
      nvidia_driver_epel_repository:
        description: EPEL, or a mirror of it. RHEL, Rocky and Alma take `dkms` from it, and nothing else.
        type: str
        default: https://dl.fedoraproject.org/pub/epel
