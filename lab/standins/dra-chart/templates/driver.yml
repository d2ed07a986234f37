{{- if eq .Release.Namespace "default" }}{{ fail "The namespace default is refused." }}{{ end }}
{{- if not .Values.gpuResourcesEnabledOverride }}{{ fail "resources.gpus.enabled needs gpuResourcesEnabledOverride." }}{{ end }}
{{- if .Values.resources.computeDomains.enabled }}{{ fail "The stand-in has no ComputeDomains." }}{{ end }}
{{- if not (or .Values.resourceApiVersion (.Capabilities.APIVersions.Has "resource.k8s.io/v1")) }}
{{- fail "No version of resource.k8s.io was found. Set resourceApiVersion." }}
{{- end }}
{{- $name := "dra-driver-nvidia-gpu-kubelet-plugin" }}
{{- $plugin := .Values.kubeletPlugin }}
{{- $image := printf "%s:%v" .Values.image.repository .Values.image.tag }}
{{- range $kind := list "gpu" "mig" }}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: {{ $kind }}.nvidia.com
spec:
  selectors:
    - cel:
        expression: device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == '{{ $kind }}'
{{- end }}
---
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
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [get, list, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
spec:
  selector:
    matchLabels: {dra-driver-nvidia-gpu-component: kubelet-plugin}
  updateStrategy: {{ toJson $plugin.updateStrategy }}
  template:
    metadata:
      labels: {dra-driver-nvidia-gpu-component: kubelet-plugin}
      annotations: {{ toJson $plugin.podAnnotations }}
    spec:
      serviceAccountName: {{ $name }}
      priorityClassName: system-node-critical
      nodeSelector: {{ toJson $plugin.nodeSelector }}
      affinity: {{ toJson $plugin.affinity }}
      tolerations: {{ toJson $plugin.tolerations }}
      initContainers:
        - name: init-container
          image: {{ $image }}
          command: [gpu-kubelet-plugin, prestart]
          securityContext: {privileged: true}
          volumeMounts: [{name: driver-root, mountPath: /driver-root, readOnly: true}]
      containers:
        {{- /* As upstream, it has no RuntimeClass and no probe of the cards, so it is Ready with no slice too. */}}
        - name: gpus
          image: {{ $image }}
          command: [gpu-kubelet-plugin]
          securityContext: {privileged: true}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: KUBELET_REGISTRAR_DIRECTORY_PATH, value: {{ $plugin.kubeletRegistrarDirectoryPath }}}
            - {name: KUBELET_PLUGINS_DIRECTORY_PATH, value: {{ $plugin.kubeletPluginsDirectoryPath }}}
          volumeMounts:
            - {name: registry, mountPath: {{ $plugin.kubeletRegistrarDirectoryPath }}}
            - {name: plugins, mountPath: {{ $plugin.kubeletPluginsDirectoryPath }}}
            - {name: cdi, mountPath: /var/run/cdi}
            - {name: driver-root, mountPath: /driver-root, readOnly: true, mountPropagation: HostToContainer}
      volumes:
        - {name: registry, hostPath: {path: {{ $plugin.kubeletRegistrarDirectoryPath }}}}
        - {name: plugins, hostPath: {path: {{ $plugin.kubeletPluginsDirectoryPath }}}}
        - {name: cdi, hostPath: {path: /var/run/cdi}}
        - {name: driver-root, hostPath: {path: {{ .Values.nvidiaDriverRoot }}}}
