{{- if .Values.serviceMonitor.enabled }}
{{- $metadata := include "clawvm.metadata" (list . "server") | fromYaml }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- merge $metadata (dict "labels" .Values.serviceMonitor.labels) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "clawvm.selector" (list . "server") | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      {{- pick .Values.serviceMonitor "interval" "relabelings" "metricRelabelings" | toYaml | nindent 6 }}
{{- end }}
