{{- define "operand" -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .name }}
spec:
  selector:
    matchLabels: {app: {{ .name }}}
  template:
    metadata:
      labels: {app: {{ .name }}}
    spec:
      nodeSelector: {nvidia.com/gpu.deploy.{{ .label }}: "true"}
      tolerations: {{ toJson .root.Values.daemonsets.tolerations }}
      priorityClassName: system-node-critical
      runtimeClassName: nvidia
      volumes:
        - {name: validations, hostPath: {path: /run/nvidia/validations, type: DirectoryOrCreate}}
        - {name: host, hostPath: {path: /}}
        - {name: sockets, hostPath: {path: /var/lib/kubelet/device-plugins}}
        - {name: cdi, hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}}
        - {name: config, emptyDir: {}}
        - {name: configs, {{ if .configMap }}configMap: {name: {{ .configMap }}}{{ else }}emptyDir: {}{{ end }}}
{{- end }}

{{- define "operand.container" -}}
image: {{ .root.Values.image }}
securityContext: {privileged: true}
env:
  - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
  - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
  {{- range $name, $value := .env }}
  - {name: {{ $name }}, value: {{ quote $value }}}
  {{- end }}
volumeMounts:
  - {name: validations, mountPath: /run/nvidia/validations}
  - {name: host, mountPath: /host, mountPropagation: HostToContainer}
  - {name: sockets, mountPath: /var/lib/kubelet/device-plugins}
  - {name: cdi, mountPath: /var/run/cdi}
  - {name: host, mountPath: /driver-root, readOnly: true}
  - {name: config, mountPath: /config}
  - {name: configs, mountPath: {{ .configsAt | default "/available-configs" }}}
{{- end }}
