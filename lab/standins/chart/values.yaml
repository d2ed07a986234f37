---
config: {name: "", default: ""}
image: {repository: nvcr.io/nvidia/k8s-device-plugin, tag: v0.20.0}
updateStrategy: {type: RollingUpdate}
priorityClassName: system-node-critical
securityContext: {}
resources: {}
nodeSelector: {}
podAnnotations: {}
tolerations:
  - {key: CriticalAddonsOnly, operator: Exists}
  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions: [{key: feature.node.kubernetes.io/pci-10de.present, operator: In, values: ["true"]}]
        - matchExpressions: [{key: feature.node.kubernetes.io/cpu-model.vendor_id, operator: In, values: [NVIDIA]}]
        - matchExpressions: [{key: nvidia.com/gpu.present, operator: In, values: ["true"]}]
gfd:
  enabled: false
  securityContext: {privileged: true}
nfd:
  worker:
    tolerations:
      - {key: node-role.kubernetes.io/master, operator: Equal, value: "", effect: NoSchedule}
      - {key: nvidia.com/gpu, operator: Equal, value: present, effect: NoSchedule}
