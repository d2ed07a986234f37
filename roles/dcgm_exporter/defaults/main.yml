---
# `make docs` writes this file from meta/argument_specs.yml. A variable in a comment is unset by default.

# Whether `site.yml` installs and validates the exporter, or removes it. Unset leaves it as it is.
# dcgm_exporter_enabled:

# The chart's version.
dcgm_exporter_version: 4.8.2

# The chart's name in the repository, its URL, or the path of a folder or archive on the controller.
dcgm_exporter_chart: dcgm-exporter

# The chart repository.
dcgm_exporter_chart_repository: https://nvidia.github.io/dcgm-exporter/helm-charts

# The exporter's image, with or without a tag. Unset means the chart's.
# dcgm_exporter_image:

# Further chart values.
dcgm_exporter_values: {}

# The role also reads these shared variables. Their defaults are in the role that has them.

# A kubeconfig on the controller. Unset means `$KUBECONFIG`; without that or a context, the kubeconfig of the first host
# in `control_plane`, `kube_control_plane` or `server`; and otherwise `~/.kube/config`.
# gpu_kubeconfig:
