---
# Three pods that share the lab's one T4. On a real cluster, use your own image and command.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: three-jobs
spec:
  replicas: 3
  selector:
    matchLabels: {app: three-jobs}
  template:
    metadata:
      labels: {app: three-jobs}
    spec:
      nodeSelector:
        nvidia.com/gpu.product: Tesla-T4-SHARED
      containers:
        - name: job
          image: registry.lab/standin:1
          command: [gpu-job, "86400"]
          resources:
            limits: {nvidia.com/gpu: 1}
