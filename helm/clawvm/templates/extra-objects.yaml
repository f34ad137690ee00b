{{- range .Values.extraObjects }}
---
{{- /* Only a string is a template, so that an object may hold braces, as alerts do. */}}
{{ if kindIs "string" . }}{{ tpl . $ }}{{ else }}{{ toYaml . }}{{ end }}
{{- end }}
