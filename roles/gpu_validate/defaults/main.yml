---
# `make docs` writes this file from meta/argument_specs.yml. A variable in a comment is unset by default.

# Set it to false to have `validate.yml` check only the bus, driver, health and interconnect of machines that have no
# Kubernetes yet.
gpu_validate_cluster: true

# Seconds to wait for the cluster to show what is expected, and again for the smoke test.
gpu_validate_timeout: 300

# Read each host over SSH. With false, only the checks that the Kubernetes API allows are made.
gpu_validate_ssh: true

# A bundle from `collect.yml`, which is then judged in place of any host or cluster.
# gpu_validate_bundle:

# A file on the controller to which the result is written as JSON.
# gpu_validate_report_json:

# A file on the controller to which the result is written as JUnit XML, for CI.
# gpu_validate_report_junit:

# A file on the controller to which the result is written as a page that draws each node's cards.
# gpu_validate_report_html:

# A file on the controller to which the result is written as metrics, for the node exporter's textfile collector.
# gpu_validate_report_metrics:

# Also run a CUDA pod on each node that has a free GPU.
gpu_validate_smoke_test: false

# The smoke test's image. Unset means `nvcr.io/nvidia/k8s/cuda-sample`, with the tag `vectoradd-cuda12.5.0-ubuntu22.04`,
# or `vectoradd-cuda11.7.1-ubuntu20.04` on a node whose driver is older than 525.
# gpu_validate_smoke_image:

# The smoke test's command. Unset means the image's own.
# gpu_validate_smoke_command:

# The namespace of the smoke test's pod.
gpu_validate_smoke_namespace: default

# The job test's image, with python3 and PyTorch. Every node pulls it, so name one that your jobs use.
# gpu_job_test_image:

# The namespace of the job test's pods.
gpu_job_test_namespace: default

# How long each card multiplies matrices in the job test.
gpu_job_test_seconds: 10

# Seconds that one round of the job test may take, with the pull of its image.
gpu_job_test_timeout: 900

# More environment variables for the job test, such as `NCCL_SOCKET_IFNAME`.
gpu_job_test_env: {}

# More `metadata` and `spec` for the job test's pods, such as a pull secret or a second network.
gpu_job_test_pod: {}

# Run the job test on the CPU with gloo. It then proves nothing of the cards.
gpu_job_test_on_cpu: false

# The role also reads these shared variables. Their defaults are in the role that has them.

# How many pods may share each GPU or MIG instance, from 1 to 1000. It may also be a map from `gpu` or a MIG profile to
# a number.
# gpu_replicas: 1

# `all-disabled`, `all-enabled`, `all-balanced`, `all-PROFILE`, a map of profile to count, a list of per-GPU entries, or
# a name in `nvidia_mig_config_file`. Unset leaves MIG as it is.
# gpu_mig:

# How many cards the node must have. Set it to catch a card that has left the PCI bus.
# gpu_count:

# A kubeconfig on the controller. Unset means `$KUBECONFIG`; without that or a context, the kubeconfig of the first host
# in `control_plane`, `kube_control_plane` or `server`; and otherwise `~/.kube/config`.
# gpu_kubeconfig:
