---
apiVersion: v1
kind: List
items:
  - apiVersion: resource.k8s.io/v1
    kind: ResourceClaim
    metadata: {name: instance}
    spec:
      devices:
        requests: [{name: gpu, exactly: {deviceClassName: mig.nvidia.com}}]
  - apiVersion: v1
    kind: Pod
    metadata: {name: job}
    spec:
      restartPolicy: Never
      resourceClaims: [{name: gpu, resourceClaimName: instance}]
      containers: [{name: job, image: "registry.lab/standin:1", resources: {claims: [{name: gpu}]}}]
