---
# `make docs` writes this file from meta/argument_specs.yml. A variable in a comment is unset by default.

# A manifest on the controller, from the current directory. Unset only lists what is free.
# gpu_fit_manifest:

# Fail the run when the manifest does not fit now.
gpu_fit_required: true

# The role also reads these shared variables. Their defaults are in the role that has them.

# A kubeconfig on the controller. Unset means `$KUBECONFIG`; without that or a context, the kubeconfig of the first host
# in `control_plane`, `kube_control_plane` or `server`; and otherwise `~/.kube/config`.
# gpu_kubeconfig:
