---
# `make docs` writes this file from meta/argument_specs.yml. A variable in a comment is unset by default.

# Offer a shared resource as `NAME.shared`.
nvidia_device_plugin_rename_by_default: false

# Fail a container that asks for more than one share. Unset means false for time-slicing and true for MPS.
# nvidia_device_plugin_fail_requests_greater_than_one:

# A plugin config of your own, as a mapping or as text, bare or in a ConfigMap. It replaces the sharing variables.
# nvidia_device_plugin_config:

# A file on the controller that holds a plugin config of your own. It replaces the sharing variables.
# nvidia_device_plugin_config_file:

# Which entry to take, if your own plugin config is in a ConfigMap that has several.
# nvidia_device_plugin_config_key:

# Taint a new node until it has passed validation.
nvidia_device_plugin_gate: false

# The chart's version, 0.14.3 or later.
nvidia_device_plugin_version: 0.20.0

# The chart's name in the repository, its URL, or the path of a folder or archive on the controller.
nvidia_device_plugin_chart: nvidia-device-plugin

# The chart repository.
nvidia_device_plugin_chart_repository: https://nvidia.github.io/k8s-device-plugin

# The namespace of the collection's Helm releases. It is labelled so that Pod Security admits privileged pods.
nvidia_device_plugin_namespace: nvidia-device-plugin

# The Helm release's name, of up to 24 characters.
nvidia_device_plugin_release: nvdp

# Take over a release named `nvidia_device_plugin_release` that someone else installed. Its values are replaced.
nvidia_device_plugin_take_over: false

# Node Feature Discovery, `bundled` or `existing`. `auto` bundles it unless the cluster has one.
nvidia_device_plugin_nfd: auto

# The plugin's image, with or without a tag. Unset means the chart's.
# nvidia_device_plugin_image:

# The image of GPU Feature Discovery. Only chart 0.14 has a separate one.
# nvidia_device_plugin_gfd_image:

# The image of the bundled Node Feature Discovery.
# nvidia_device_plugin_nfd_image:

# Further chart values. Those that the collection must decide are refused.
nvidia_device_plugin_values: {}

# The archive to fetch where no helm is on the path. Unset means Helm 3.19.0 from get.helm.sh.
# nvidia_device_plugin_helm_url:

# The SHA-256 of the archive in `nvidia_device_plugin_helm_url`, or the URL of a file that lists it. Unset means the
# pinned one of Helm 3.19.0.
# nvidia_device_plugin_helm_checksum:

# The role also reads these shared variables. Their defaults are in the role that has them.

# How many pods may share each GPU or MIG instance, from 1 to 1000. It may also be a map from `gpu` or a MIG profile to
# a number.
# gpu_replicas: 1

# How the replicas share a GPU, `time-slicing` or `mps`.
# gpu_sharing: time-slicing

# The plugin's strategy, `none`, `single` or `mixed`. Unset means `mixed` where MIG is on, else `none`.
# gpu_mig_strategy:

# A kubeconfig on the controller. Unset means `$KUBECONFIG`; without that or a context, the kubeconfig of the first host
# in `control_plane`, `kube_control_plane` or `server`; and otherwise `~/.kube/config`.
# gpu_kubeconfig:
