{{- define "container" -}}
image: {{ .image }}
{{- with .privileges }}
securityContext: {{ toJson . }}
{{- end }}
env:
  - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
  - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
  - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
  - {name: NODE_LABEL, value: nvidia.com/device-plugin.config}
  - {name: CONFIG_FILE_SRCDIR, value: /available-configs}
  - {name: CONFIG_FILE_DST, value: /config/config.yaml}
  - {name: CONFIG_FILE, value: /config/config.yaml}
  - {name: DEFAULT_CONFIG, value: {{ .root.Values.config.default | quote }}}
  - {name: ONESHOT, value: {{ .oneshot | quote }}}
  - {name: SEND_SIGNAL, value: {{ ne .signal "" | quote }}}
  - {name: PROCESS_TO_SIGNAL, value: {{ .signal | quote }}}
  {{- with .root.Values.migStrategy }}
  - {name: MIG_STRATEGY, value: {{ . }}}
  {{- end }}
  {{- with .root.Values.deviceListStrategy }}
  - {name: DEVICE_LIST_STRATEGY, value: {{ . | quote }}}
  {{- end }}
  {{- if and .isMain (ne (toString .root.Values.migStrategy) "none") }}
  - {name: NVIDIA_MIG_MONITOR_DEVICES, value: all}
  {{- end }}
volumeMounts:
  - {name: sockets, mountPath: /var/lib/kubelet/device-plugins}
  - {name: cdi, mountPath: /var/run/cdi}
  - {name: mps, mountPath: /mps}
  - {name: available-configs, mountPath: /available-configs}
  - {name: config, mountPath: /config}
  {{- if .readsDriver }}
  - {name: driver-root, mountPath: /driver-root, readOnly: true}
  {{- end }}
{{- end }}
