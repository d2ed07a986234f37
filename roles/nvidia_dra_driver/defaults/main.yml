---
# `make docs` writes this file from meta/argument_specs.yml. A variable in a comment is unset by default.

# The chart's version.
nvidia_dra_driver_version: 0.5.0

# The chart's URL, its name in the repository, or the path of a folder or archive on the controller.
nvidia_dra_driver_chart: oci://registry.k8s.io/dra-driver-nvidia/charts/dra-driver-nvidia-gpu

# The chart repository, if `nvidia_dra_driver_chart` is only a name.
# nvidia_dra_driver_chart_repository:

# The driver's image, with or without a tag. Unset means the chart's.
# nvidia_dra_driver_image:

# Further chart values.
nvidia_dra_driver_values: {}

# The role also reads these shared variables. Their defaults are in the role that has them.

# What offers the node's cards to Kubernetes. `plugin` is NVIDIA's device plugin, `operator` is a GPU Operator that the
# cluster already has, and `dra` is NVIDIA's driver for Dynamic Resource Allocation.
# gpu_stack: plugin

# A kubeconfig on the controller. Unset means `$KUBECONFIG`; without that or a context, the kubeconfig of the first host
# in `control_plane`, `kube_control_plane` or `server`; and otherwise `~/.kube/config`.
# gpu_kubeconfig:

# The namespace of the collection's Helm releases. It is labelled so that Pod Security admits privileged pods.
# nvidia_device_plugin_namespace: nvidia-device-plugin
