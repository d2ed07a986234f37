{{- if eq .Release.Namespace "default" }}{{ fail "Running in the 'default' namespace is not recommended." }}{{ end }}
{{- $programs := list "nvidia-device-plugin" "mps-control-daemon" }}
{{- if .Values.gfd.enabled }}{{ $programs = append $programs "gpu-feature-discovery" }}{{ end }}
{{- $image := printf "%s:%v" .Values.image.repository .Values.image.tag }}
{{- /* As upstream, the plugin has no more than SYS_ADMIN unless the values give it more. */}}
{{- $least := dict "capabilities" (dict "add" (list "SYS_ADMIN")) }}
{{- if and (eq (toString .Values.migStrategy) "none") (not (contains "volume-mounts" (.Values.deviceListStrategy | default "volume-mounts"))) }}
{{- $least = dict "allowPrivilegeEscalation" false "capabilities" (dict "drop" (list "ALL")) }}
{{- end }}
{{- $privileged := dict "privileged" true }}
{{- $ofPlugin := .Values.securityContext | default (ternary $least $privileged (empty .Values.compatWithCPUManager)) }}
{{- $ofGfd := .Values.gfd.securityContext | default $least }}
{{- $privilegesOf := dict "nvidia-device-plugin" $ofPlugin "gpu-feature-discovery" $ofGfd "mps-control-daemon" $privileged }}
{{- range $program := $programs }}
{{- $isMps := eq $program "mps-control-daemon" }}
{{- $readsDriver := and (eq $program "nvidia-device-plugin") $.Values.nvidiaDriverRoot }}
{{- $privileges := get $privilegesOf $program }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $.Release.Name }}-nvidia-device-plugin{{ if ne $program "nvidia-device-plugin" }}-{{ $program }}{{ end }}
spec:
  {{- /* As upstream, all three have the same selector. */}}
  selector:
    matchLabels: {app.kubernetes.io/name: nvidia-device-plugin, app.kubernetes.io/instance: {{ $.Release.Name }}}
  updateStrategy: {{ toJson $.Values.updateStrategy }}
  template:
    metadata:
      labels: {app.kubernetes.io/name: nvidia-device-plugin, app.kubernetes.io/instance: {{ $.Release.Name }}}
      annotations: {{ toJson $.Values.podAnnotations }}
    spec:
      serviceAccountName: {{ $.Release.Name }}-plugin
      priorityClassName: {{ $.Values.priorityClassName }}
      shareProcessNamespace: true
      {{- with $.Values.runtimeClassName }}
      runtimeClassName: {{ . }}
      {{- end }}
      nodeSelector: {{ merge (ternary (dict "nvidia.com/mps.capable" "true") dict $isMps) $.Values.nodeSelector | toJson }}
      tolerations: {{ toJson $.Values.tolerations }}
      affinity: {{ toJson $.Values.affinity }}
      initContainers:
        - name: {{ $program }}-init
          command: [config-manager]
          {{- include "container" (dict "root" $ "image" $image "oneshot" true "signal" "") | nindent 10 }}
      containers:
        - name: {{ $program }}-sidecar
          command: [config-manager]
          {{- /* As upstream, the MPS sidecar looks for a command line that its daemon does not have. */}}
          {{- $signal := ternary "/usr/bin/mps-control-daemon" $program $isMps }}
          {{- include "container" (dict "root" $ "image" $image "oneshot" false "signal" $signal "privileges" (ternary dict $privileges $isMps)) | nindent 10 }}
        - name: {{ $program }}-ctr
          command: [{{ $program }}]
          resources: {{ toJson $.Values.resources }}
          {{- include "container" (dict "root" $ "image" $image "oneshot" false "signal" "" "privileges" $privileges "isMain" true "readsDriver" $readsDriver) | nindent 10 }}
      volumes:
        - {name: sockets, hostPath: {path: /var/lib/kubelet/device-plugins}}
        - {name: cdi, hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}}
        - {name: mps, hostPath: {path: /run/nvidia/mps, type: DirectoryOrCreate}}
        - {name: available-configs, configMap: {name: {{ required "the stand-in needs config.name" $.Values.config.name }}}}
        - {name: config, emptyDir: {}}
        {{- if $readsDriver }}
        - {name: driver-root, hostPath: {path: {{ $.Values.nvidiaDriverRoot | quote }}}}
        {{- end }}
{{- end }}
