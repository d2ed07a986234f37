---
nvidiaDriverRoot: /
gpuResourcesEnabledOverride: false
resourceApiVersion: ""
featureGates: {}
image: {repository: registry.k8s.io/dra-driver-nvidia/dra-driver-nvidia-gpu, tag: v0.5.0}
resources:
  gpus: {enabled: true}
  computeDomains: {enabled: true}
kubeletPlugin:
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 100%}}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
  kubeletRegistrarDirectoryPath: /var/lib/kubelet/plugins_registry
  kubeletPluginsDirectoryPath: /var/lib/kubelet/plugins
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: feature.node.kubernetes.io/pci-10de.present, operator: In, values: ["true"]}]
          - matchExpressions: [{key: nvidia.com/gpu.present, operator: In, values: ["true"]}]
