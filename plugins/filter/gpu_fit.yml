---
DOCUMENTATION:
  name: gpu_fit
  short_description: Say whether a manifest's pods fit a cluster, and what would
  version_added: 0.1.0
  author: gpufleet.cluster maintainers
  description:
    - Counts GPUs, other resources and running pods, and minds taints, selectors, node affinity and cordons.
    - A manifest whose GPU request, replicas or selector lies where Kubernetes would not read it is an error.
    - Several workloads are judged together.
  positional: nodes, pods
  options:
    _input:
      description:
        - A workload, such as a Pod, Deployment, Job, PyTorchJob, Volcano Job, RayCluster, LeaderWorkerSet or
          InferenceService; a list or List of objects; or the text of a manifest. The limit is 1 MiB.
      type: raw
      required: true
    nodes:
      description: The Node objects.
      type: list
      elements: dict
      required: true
    pods:
      description: The Pod objects of all namespaces.
      type: list
      elements: dict
      default: []
    policies:
      description:
        - The ResourceQuota, LimitRange and RuntimeClass objects, each with its C(kind). Without them, only those in
          the manifest are checked.
        - For a manifest with resource claims, also the DeviceClass, ResourceSlice, ResourceClaim and
          ResourceClaimTemplate objects.
        - For a job in a queue, or with a runtime, also the objects of Kueue, Volcano, KAI, Kubeflow Trainer or KServe,
          each with its C(apiVersion), and the Namespace that a ClusterQueue selects. Without them the answer is
          unknown, except for a scheduler's default queue and for a TrainJob that sets its nodes and their resources.
      type: list
      elements: dict
EXAMPLES: |
  - name: Require room for the job
    ansible.builtin.assert:
      that: verdict.fits
      fail_msg: "{{ verdict.reason }}"
    vars:
      verdict: "{{ lookup('ansible.builtin.file', 'job.yml') | gpufleet.cluster.gpu_fit(nodes.resources, pods.resources) }}"
RETURN:
  _value:
    description: The verdict.
    type: dict
    contains:
      fits:
        description: Whether all its pods can run at once, beside those that run now.
        type: bool
      reason:
        description: Where there is room; or why there is none, and what would fit.
        type: str
      unknown:
        description: Why the answer cannot be known, as for a queue that cannot be read. C(fits) is then false.
        type: list
        elements: str
      depends_on_order:
        description: Whether the scheduler, which places one pod at a time, may end with another answer.
        type: bool
      fits_empty:
        description: As C(fits), with no other pod on the cluster.
        type: bool
      reason_empty:
        description: The reason for that. It begins with C(it is not known) where that answer is unknown.
        type: str
      depends_on_order_empty:
        description: As C(depends_on_order), with no other pod on the cluster.
        type: bool
      needs:
        description: The GPUs that it asks for in all, by resource.
        type: dict
      would_fit:
        description: Smaller forms of the job that fit now.
        type: list
        elements: str
      held_by:
        description: On a no, the pods that hold GPUs which it could use.
        type: list
        elements: str
      placement:
        description: On a yes, one way to place it. Each entry has C(workload), C(role), and C(nodes) with their pod counts.
        type: list
        elements: dict
      rolling_updates:
        description:
          - On a manifest with room, what an update of each workload asks for beyond its replicas. Each entry has
            C(workload), C(needs), C(can_finish) and C(reason).
        type: list
        elements: dict
      warnings:
        description: Shares asked for as cards, renamed resources and labels, updates that would hang, and the like.
        type: list
        elements: str
      not_checked:
        description: All that was not checked, and could change the answer.
        type: list
        elements: str
