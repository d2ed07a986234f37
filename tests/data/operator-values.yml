---
# The GPU Operator's values that docs/stacks.md gives, for nodes whose driver and toolkit are the host's.
driver: {enabled: false}
toolkit: {enabled: false}
mig: {strategy: mixed}
devicePlugin:
  config: {name: gpu-sharing, default: default}
migManager:
  config: {name: gpu-layouts}
daemonsets:
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
    - {key: gpufleet.cluster/sick, operator: Exists, effect: NoSchedule}
    - {key: gpufleet.cluster/unvalidated, operator: Exists, effect: NoSchedule}
node-feature-discovery:
  master:
    tolerations:
      - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      - {key: node.kubernetes.io/unschedulable, operator: Exists, effect: NoSchedule}
