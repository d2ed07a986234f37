{{- $plain := dict "root" $ }}
{{- include "operand" (dict "root" $ "name" "nvidia-operator-validator" "label" "operator-validator") }}
      initContainers:
        {{- range $step := list "driver" "toolkit" "plugin" }}
        - name: {{ $step }}-validation
          command: [nvidia-validator, {{ $step }}]
          {{- include "operand.container" $plain | nindent 10 }}
        {{- end }}
      containers:
        - name: nvidia-operator-validator
          command: [sleep, infinity]
          lifecycle: {preStop: {exec: {command: [nvidia-validator, forget]}}}
          {{- include "operand.container" $plain | nindent 10 }}
      terminationGracePeriodSeconds: 2
{{- $config := .Values.devicePlugin.config }}
{{- range $program, $names := dict "nvidia-device-plugin" (list "nvidia-device-plugin-daemonset" "device-plugin") "gpu-feature-discovery" (list "gpu-feature-discovery" "gpu-feature-discovery") }}
{{- /* As upstream, these two come from the environment, and so beat the config file. */}}
{{- $env := dict "MIG_STRATEGY" $.Values.mig.strategy "DEVICE_LIST_STRATEGY" (ternary "cdi-cri" "envvar" $.Values.cdi.enabled) }}
---
{{ include "operand" (dict "root" $ "name" (first $names) "label" (last $names) "configMap" $config.name) }}
      shareProcessNamespace: true
      initContainers:
        - name: toolkit-validation
          command: [nvidia-validator, await]
          {{- include "operand.container" $plain | nindent 10 }}
        {{- $choice := dict "NODE_LABEL" "nvidia.com/device-plugin.config" "CONFIG_FILE_SRCDIR" "/available-configs" "CONFIG_FILE_DST" "/config/config.yaml" "DEFAULT_CONFIG" $config.default "FALLBACK_STRATEGIES" "empty" "PROCESS_TO_SIGNAL" $program }}
        {{- if $config.name }}
        {{- $env = merge $env (dict "CONFIG_FILE" "/config/config.yaml") }}
        - name: config-manager-init
          command: [config-manager]
          {{- include "operand.container" (dict "root" $ "env" (merge (dict "ONESHOT" "true" "SEND_SIGNAL" "false") $choice)) | nindent 10 }}
        {{- end }}
      containers:
        - name: {{ $program }}
          command: [{{ $program }}]
          {{- include "operand.container" (dict "root" $ "env" $env) | nindent 10 }}
        {{- if $config.name }}
        - name: config-manager
          command: [config-manager]
          {{- include "operand.container" (dict "root" $ "env" (merge (dict "ONESHOT" "false" "SEND_SIGNAL" "true") $choice)) | nindent 10 }}
        {{- end }}
{{- end }}
{{- if .Values.migManager.enabled }}
---
{{ include "operand" (dict "root" $ "name" "nvidia-mig-manager" "label" "mig-manager" "configMap" .Values.migManager.config.name) }}
      hostPID: true
      initContainers:
        - name: toolkit-validation
          command: [nvidia-validator, await]
          {{- include "operand.container" $plain | nindent 10 }}
      containers:
        - name: nvidia-mig-manager
          command: [nvidia-mig-manager]
          {{- include "operand.container" (dict "root" $ "configsAt" "/mig-parted-config") | nindent 10 }}
{{- end }}
