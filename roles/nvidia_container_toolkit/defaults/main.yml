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

# Make `nvidia` the container runtime's default. Unset does so on a node without CDI, so that pods need no
# `runtimeClassName` there either. False leaves the default as it is.
# nvidia_container_toolkit_default_runtime:

# The role also reads these shared variables. Their defaults are in the role that has them.

# Keep a pod from seeing GPUs that it did not ask for. Unset means true, except under the GPU Operator, where it leaves
# the toolkit as it is.
# gpu_isolation:

# Have the plugin hand GPUs to the container runtime through CDI. Unset uses CDI where the node's software allows it,
# true refuses a node where it does not, and false does without.
# gpu_cdi:
