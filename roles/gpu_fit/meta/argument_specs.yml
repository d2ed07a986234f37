---
argument_specs:
  main:
    short_description: List the free GPUs, and say whether a manifest fits
    description:
      - >-
        The role needs only a kubeconfig, from C(gpu_kubeconfig) or from where kubectl finds one. It changes nothing,
        and registers its answer as C(gpu_fit_result).
    examples: |
      - name: List the free GPUs
        hosts: localhost
        gather_facts: false
        roles:
          - role: gpufleet.cluster.gpu_fit
    options:
      gpu_fit_manifest:
        description: A manifest on the controller, from the current directory. Unset only lists what is free.
        type: path
      gpu_fit_pod:
        description: A pod of the cluster, as `NAMESPACE/NAME`, in place of a manifest. The role says why it is Pending or sees no GPU.
        type: str
      gpu_fit_required:
        description: Fail the run when the manifest does not fit now, or when something is found wrong with the pod.
        type: bool
        default: true
