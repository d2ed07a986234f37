apiVersion: apps/v1
kind: DaemonSet
metadata: {name: {{ .Release.Name }}, labels: {app.kubernetes.io/name: dcgm-exporter}}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: dcgm-exporter}}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {{ toJson .Values.rollingUpdate }}}
  template:
    metadata: {labels: {app.kubernetes.io/name: dcgm-exporter}}
    spec:
      runtimeClassName: {{ .Values.runtimeClassName }}
      priorityClassName: {{ .Values.priorityClassName }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      affinity: {{ toJson .Values.affinity }}
      tolerations: {{ toJson .Values.tolerations }}
      terminationGracePeriodSeconds: 2
      containers:
        - name: exporter
          image: {{ .Values.image.repository }}:{{ .Values.image.tag }}
          command: [dcgm-exporter]
          securityContext: {{ toJson .Values.securityContext }}
          resources: {{ toJson .Values.resources }}
          volumeMounts: [{name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}]
      volumes: [{name: pod-resources, hostPath: {path: {{ .Values.kubeletPath }}, type: Directory}}]
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: {{ .Release.Name }}}
{{- end }}
