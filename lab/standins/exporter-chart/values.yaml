serviceMonitor: {enabled: true}
kubeletPath: /var/lib/kubelet/pod-resources
image: {repository: nvcr.io/nvidia/k8s/dcgm-exporter, tag: 4.5.3-4.8.2-distroless}
priorityClassName: system-node-critical
rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}]
securityContext:
  runAsNonRoot: false
  runAsUser: 0
  allowPrivilegeEscalation: false
  capabilities: {add: [SYS_ADMIN], drop: [ALL]}
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {cpu: 200m, memory: 512Mi}
