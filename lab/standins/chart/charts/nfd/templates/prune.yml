{{- /* As upstream, `helm uninstall` waits for a Job that takes the labels away, and that goes where the master may. */}}
{{- if .Values.postDeleteCleanup }}
{{- $name := printf "%s-node-feature-discovery-prune" .Release.Name }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $metadata := dict "name" $name "annotations" $hook | toJson }}
apiVersion: v1
kind: ServiceAccount
metadata: {{ $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{ $metadata }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata: {{ $metadata }}
spec:
  template:
    metadata:
      labels: {app.kubernetes.io/name: node-feature-discovery, role: prune}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "nfd.placement" .Values.master | nindent 6 }}
      containers:
        - name: nfd-master
          image: {{ .Values.image.repository }}:{{ .Values.image.tag }}
          command: [nfd-master]
          args: [-prune]
          securityContext: {{ toJson .Values.master.securityContext }}
{{- end }}
