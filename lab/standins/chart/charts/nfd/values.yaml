---
image: {repository: registry.k8s.io/nfd/node-feature-discovery, tag: v0.19.0}
postDeleteCleanup: true
master:
  securityContext: &unprivileged
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
    readOnlyRootFilesystem: true
    runAsNonRoot: true
  tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Equal, value: "", effect: NoSchedule}]
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 1
          preference:
            matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: In, values: [""]}]
worker:
  securityContext: *unprivileged
  updateStrategy: {rollingUpdate: {maxUnavailable: 10%}}
gc:
  securityContext: *unprivileged
