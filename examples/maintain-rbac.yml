---
# What maintain.yml, repair.yml and burn_in.yml need beyond validate-rbac.yml, for that file's account.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpufleet-maintain
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
  - {apiGroups: [""], resources: [pods/eviction, events], verbs: [create]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update, delete]}
  # Only for a node that comes back from maintenance with other cards.
  - {apiGroups: [""], resources: [configmaps], verbs: [create, patch]}
  # Only for a node that goes on offering a resource after its plugin has gone.
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  # Only with gpu_stack: dra.
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [deletecollection]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses], verbs: [get]}
  # Only with gpu_stack: operator.
  - {apiGroups: [nvidia.com], resources: [clusterpolicies], verbs: [list]}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpufleet-maintain
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufleet-maintain}
subjects:
  - {kind: ServiceAccount, name: gpufleet-validate, namespace: kube-system}
