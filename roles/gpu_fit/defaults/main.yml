---
# `make docs` writes this file from meta/argument_specs.yml. A variable in a comment is unset by default.

# A manifest on the controller, from the current directory. Unset only lists what is free.
# gpu_fit_manifest:

# A pod of the cluster, as `NAMESPACE/NAME`, in place of a manifest. The role says why it is Pending or sees no GPU.
# gpu_fit_pod:

# Fail the run when the manifest does not fit now, or when something is found wrong with the pod.
gpu_fit_required: true

# The role also reads these shared variables. Their defaults are in the role that has them.

# A kubeconfig on the controller. Unset means `$KUBECONFIG`; without that or a context, the kubeconfig of the first host
# in `control_plane`, `kube_control_plane` or `server`; and otherwise `~/.kube/config`.
# gpu_kubeconfig:
