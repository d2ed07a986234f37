---
# Under emulation, a TLS handshake each second takes most of a processor.
spec:
  containers:
    - name: kube-scheduler
      livenessProbe: {periodSeconds: 120, timeoutSeconds: 100}
      readinessProbe: {periodSeconds: 60, timeoutSeconds: 50}
