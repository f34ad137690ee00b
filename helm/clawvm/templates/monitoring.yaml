{{- if (.Values.alerts).enabled }}
{{- $fullname := include "clawvm.fullname" . }}
{{- $metadata := include "clawvm.metadata" (list . "alerts") | fromYaml }}
{{- $text := .Files.Get "files/alerts.yaml" | replace "NAMESPACE" .Release.Namespace | replace "FULLNAME" $fullname }}
{{- $rules := list }}
{{- $all := (first (fromYaml $text).groups).rules }}
{{- range .Values.alerts.disabled }}
{{- if not (contains (printf "- alert: %s\n" .) $text) }}
{{- fail (printf "alerts.disabled names %q, which is not in files/alerts.yaml" .) }}
{{- end }}
{{- end }}
{{- range $all }}
{{- if not (has .alert $.Values.alerts.disabled) }}
{{- $rules = append $rules (set . "labels" (merge (deepCopy $.Values.alerts.ruleLabels) .labels)) }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- merge $metadata (dict "labels" .Values.alerts.labels) | toYaml | nindent 2 }}
spec:
  groups:
    - name: {{ $fullname }}
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}
{{- if (.Values.dashboard).enabled }}
{{- $metadata := include "clawvm.metadata" (list . "dashboard") | fromYaml }}
{{- /* Grafana drops dashboards that share a uid or a title, as two releases' would. */}}
{{- $release := printf "%s/%s" .Release.Namespace .Release.Name }}
{{- $dashboard := .Files.Get "files/dashboard.json" | replace "NAMESPACE" .Release.Namespace | replace "FULLNAME" (include "clawvm.fullname" .) | fromJson }}
{{- $_ := set $dashboard "uid" (print "clawvm-" (sha256sum $release | trunc 12)) }}
{{- $_ := set $dashboard "title" (printf "ClawVM (%s)" $release) }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- merge $metadata (pick .Values.dashboard "labels" "annotations") | toYaml | nindent 2 }}
data:
  {{ $dashboard.uid }}.json: {{ toJson $dashboard | quote }}
{{- end }}
