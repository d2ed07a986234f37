---
argument_specs:
  main:
    short_description: Prove that each node offers the GPU resources and labels that it must
    description:
      - >-
        The role fails each host that has an error, and registers its findings as C(gpu_validate_result). It holds each
        node to its C(gpu_count), C(gpu_replicas) and C(gpu_mig), in the cluster of C(gpu_kubeconfig).
    examples: |
      - name: Check each node, and run a CUDA pod on it
        hosts: gpu_nodes
        become: true
        gather_facts: false
        roles:
          - role: gpufleet.cluster.gpu_validate
            vars:
              gpu_validate_smoke_test: true
    options:
      gpu_validate_cluster:
        description: >-
          Set it to false to have `validate.yml` check only the bus, driver, health and interconnect of machines that
          have no Kubernetes yet.
        type: bool
        default: true
      gpu_validate_timeout:
        description: Seconds to wait for the cluster to show what is expected, and again for the smoke test.
        type: int
        default: 300
      gpu_validate_ssh:
        description: Read each host over SSH. With false, only the checks that the Kubernetes API allows are made.
        type: bool
        default: true
      gpu_validate_bundle:
        description: A bundle from `collect.yml`, which is then judged in place of any host or cluster.
        type: path
      gpu_validate_report_json:
        description: A file on the controller to which the result is written as JSON.
        type: path
      gpu_validate_report_junit:
        description: A file on the controller to which the result is written as JUnit XML, for CI.
        type: path
      gpu_validate_report_html:
        description: A file on the controller to which the result is written as a page that draws each node's cards.
        type: path
      gpu_validate_report_metrics:
        description: A file on the controller to which the result is written as metrics, for the node exporter's textfile collector.
        type: path
      gpu_validate_smoke_test:
        description: Also run a CUDA pod on each node that has a free GPU.
        type: bool
        default: false
      gpu_validate_smoke_image:
        description: >-
          The smoke test's image. Unset means `nvcr.io/nvidia/k8s/cuda-sample`, with the tag `vectoradd-cuda12.5.0-ubuntu22.04`,
          or `vectoradd-cuda11.7.1-ubuntu20.04` on a node whose driver is older than 525.
        type: str
      gpu_validate_smoke_command:
        description: The smoke test's command. Unset means the image's own.
        type: list
        elements: str
      gpu_validate_smoke_namespace:
        description: The namespace of the smoke test's pod.
        type: str
        default: default
      gpu_job_test_image:
        description: The job test's image, with python3 and PyTorch. Every node pulls it, so name one that your jobs use.
        type: str
      gpu_job_test_namespace:
        description: The namespace of the job test's pods.
        type: str
        default: default
      gpu_job_test_seconds:
        description: How long each card multiplies matrices in the job test.
        type: int
        default: 10
      gpu_job_test_timeout:
        description: Seconds that one round of the job test may take, with the pull of its image.
        type: int
        default: 900
      gpu_job_test_env:
        description: More environment variables for the job test, such as `NCCL_SOCKET_IFNAME`.
        type: dict
        default: {}
      gpu_job_test_pod:
        description: More `metadata` and `spec` for the job test's pods, such as a pull secret or a second network.
        type: dict
        default: {}
      gpu_job_test_on_cpu:
        description: Run the job test on the CPU with gloo. It then proves nothing of the cards.
        type: bool
        default: false
