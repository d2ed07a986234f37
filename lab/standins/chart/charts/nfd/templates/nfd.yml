{{- $name := printf "%s-node-feature-discovery" .Release.Name }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures], verbs: [get, list, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}
{{- range $role, $kind := dict "master" "Deployment" "worker" "DaemonSet" "gc" "Deployment" }}
{{- $values := get $.Values $role }}
{{- $labels := dict "app.kubernetes.io/name" "node-feature-discovery" "app.kubernetes.io/instance" $.Release.Name "role" $role }}
---
apiVersion: apps/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}-{{ $role }}
spec:
  selector:
    matchLabels: {{ toJson $labels }}
  {{- with $values.updateStrategy }}
  updateStrategy: {{ toJson . }}
  {{- end }}
  template:
    metadata:
      labels: {{ toJson $labels }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "nfd.placement" $values | nindent 6 }}
      containers:
        - name: {{ $role }}
          image: {{ $.Values.image.repository }}:{{ $.Values.image.tag }}
          command: [nfd-{{ $role }}]
          securityContext: {{ toJson $values.securityContext }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          {{- if eq $role "worker" }}
          volumeMounts: [{name: sys, mountPath: /host-sys, readOnly: true}]
      volumes: [{name: sys, hostPath: {path: /sys}}]
          {{- end }}
{{- end }}
