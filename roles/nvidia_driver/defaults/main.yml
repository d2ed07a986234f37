---
# `make docs` writes this file from meta/argument_specs.yml. A variable in a comment is unset by default.

# `distribution`, `signed` (Ubuntu's prebuilt modules) or `nvidia` (NVIDIA's repository). Unset keeps the one in use, or
# takes the first of these that suits the cards, the board and Secure Boot.
# nvidia_driver_source:

# The branch, like 580. Unset keeps the one installed, or takes the source's first that serves the cards.
# nvidia_driver_branch:

# An exact version, like `"580.105.08"`. Unset keeps the one installed, or takes the branch's newest.
# nvidia_driver_version:

# The kernel modules, `open` or `proprietary`. Unset keeps those installed, or prefers open ones, except among Debian's
# own packages.
# nvidia_driver_modules:

# Manage a packaged driver that was on the node before: hold its packages and turn persistence mode on. Its version
# stays, and `uninstall.yml` does not remove packages that the collection did not install.
nvidia_driver_adopt: false

# Options of the kernel module, like `{NVreg_EnableGpuFirmware: 0}`. A change reloads the driver.
nvidia_driver_module_options: {}

# `default`, `exclusive-process` or `prohibited`; or a map from GPU index to that. It is set again at every boot. Unset
# leaves it as it is.
# nvidia_driver_compute_mode:

# The power limit in watts, or a map from GPU index to that. It is set again at every boot. Unset leaves it as it is.
# nvidia_driver_power_limit:

# Install and run Fabric Manager on a board with NVLink switches.
nvidia_driver_fabric_manager: true

# Let unattended-upgrades and dnf-automatic install kernels. Nothing then proves that they get the driver's module, as a
# patch by `maintain.yml` does.
nvidia_driver_unattended_kernels: false

# Under Secure Boot, the private key that DKMS signs the modules with, as PEM text or the path of a file on the
# controller. It is never logged. Unset uses each node's own.
# nvidia_driver_signing_key:

# That key's certificate, as PEM text or the path of a PEM or DER file on the controller.
# nvidia_driver_signing_certificate:

# The folder that holds NVIDIA's repositories, such as `ubuntu2404/x86_64`, or a mirror of it.
nvidia_driver_repository: https://developer.download.nvidia.com/compute/cuda/repos

# EPEL, or a mirror of it. RHEL, Rocky and Alma take `dkms` from it, and nothing else.
nvidia_driver_epel_repository: https://dl.fedoraproject.org/pub/epel

# The role also reads these shared variables. Their defaults are in the role that has them.

# How many pods may share each GPU or MIG instance, from 1 to 1000. It may also be a map from `gpu` or a MIG profile to
# a number.
# gpu_replicas: 1

# Consent to evict pods, reboot, change a driver in use or destroy MIG instances.
# gpu_allow_disruption: false
