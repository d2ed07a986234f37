{{- define "nfd.placement" -}}
nodeSelector: {{ toJson .nodeSelector }}
affinity: {{ toJson .affinity }}
tolerations: {{ toJson .tolerations }}
{{- end }}
