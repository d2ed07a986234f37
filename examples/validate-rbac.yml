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
  - {apiGroups: [""], resources: [resourcequotas, limitranges, namespaces], verbs: [list]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceclaimtemplates], verbs: [list]}
  - {apiGroups: [kueue.x-k8s.io], resources: [localqueues, clusterqueues, cohorts, resourceflavors], verbs: [list]}
  - {apiGroups: [scheduling.volcano.sh, scheduling.run.ai], resources: [queues, podgroups], verbs: [list]}
  - {apiGroups: [trainer.kubeflow.org], resources: [trainingruntimes, clustertrainingruntimes], verbs: [list]}
  - {apiGroups: [serving.kserve.io], resources: [servingruntimes, clusterservingruntimes], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpufleet-validate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufleet-validate}
subjects:
  - {kind: ServiceAccount, name: gpufleet-validate, namespace: kube-system}
