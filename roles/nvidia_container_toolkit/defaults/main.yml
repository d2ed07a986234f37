---
# `make docs` writes this file from meta/argument_specs.yml. A variable in a comment is unset by default.

# The version of the toolkit's packages. Unset keeps the one installed, or installs 1.20.1.
# nvidia_container_toolkit_version:

# NVIDIA's apt repository, or a mirror of it.
nvidia_container_toolkit_repository: https://nvidia.github.io/libnvidia-container/stable/deb/$(ARCH)

# NVIDIA's dnf repository for the toolkit, or a mirror of it.
nvidia_container_toolkit_rpm_repository: https://nvidia.github.io/libnvidia-container/stable/rpm/$basearch

# The address of the ASCII-armoured key that signs the toolkit's repositories.
nvidia_container_toolkit_key_url: https://nvidia.github.io/libnvidia-container/gpgkey

# Make `nvidia` the runtime's default, so that pods need no `runtimeClassName`. False leaves the default as it is.
nvidia_container_toolkit_default_runtime: false

# The role also reads these shared variables. Their defaults are in the role that has them.

# Keep a pod from seeing GPUs that it did not ask for, in the toolkit and the plugin together. Unset leaves the toolkit
# as it is, and the plugin follows it.
# gpu_isolation:

# Have the plugin hand GPUs to the runtime through CDI. It needs containerd 1.7 or CRI-O, on all nodes.
# gpu_cdi: false
