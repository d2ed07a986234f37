---
# All that validate.yml and fit.yml need, without the smoke test. It can change nothing, and read no Secret.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpufleet-validate
  namespace: kube-system
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpufleet-validate
rules:
  - {apiGroups: [""], resources: [nodes, pods, events], verbs: [list]}
  - {apiGroups: [""], resources: [configmaps, pods/log], verbs: [get]}
  - {apiGroups: [apps], resources: [daemonsets, deployments, controllerrevisions], verbs: [list]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices, resourceclaims], verbs: [list]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list]}
  # Only for fit.yml.
  - {apiGroups: [""], resources: [resourcequotas, limitranges], verbs: [list]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceclaimtemplates], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpufleet-validate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufleet-validate}
subjects:
  - {kind: ServiceAccount, name: gpufleet-validate, namespace: kube-system}
