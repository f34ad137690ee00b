{{- $otel := include "clawvm.otel" . | fromYaml }}
{{- $url := printf "http://%s:%d" (include "clawvm.host" (list . "server")) (int .Values.service.port) }}
{{- $http := merge (dict "CLAWVM_SERVICE_URL" $url) $otel }}
{{- if not .Values.auth.existingSecret }}
{{- $_ := set $http "CLAWVM_TOKEN" (include "clawvm.generated" (list . "tokens" .Values.auth.agentToken)) }}
apiVersion: v1
kind: Secret
metadata: {{- include "clawvm.metadata" (list . "tokens") | nindent 2 }}
data:
  CLAWVM_TOKENS: {{ include "clawvm.tokens" . | b64enc | quote }}
  {{- range $name, $grant := .Values.auth.tokens }}
  {{- if $grant }}
  {{ quote $name }}: {{ include "clawvm.generated" (list $ "tokens" $name) | b64enc | quote }}
  {{- end }}
  {{- end }}
---
{{- end }}
{{- $urls := dict }}
{{- with .Values.externalRedis.url }}
{{- $_ := set $urls "CLAWVM_URL" . }}
{{- end }}
{{- with .Values.externalRedis.queue.url }}
{{- $_ := set $urls "CLAWVM_QUEUE_URL" . }}
{{- end }}
{{- if $urls }}
apiVersion: v1
kind: Secret
metadata: {{- include "clawvm.metadata" (list . "external-redis") | nindent 2 }}
data: {{- include "clawvm.secretData" $urls | nindent 2 }}
---
{{- end }}
# A Secret, as OTEL_EXPORTER_OTLP_HEADERS may hold a key.
apiVersion: v1
kind: Secret
metadata: {{- include "clawvm.metadata" (list . "tracing") | nindent 2 }}
data: {{- include "clawvm.secretData" $otel | nindent 2 }}
---
# For the envFrom of agents that use the service. It holds nothing that opens Redis.
apiVersion: v1
kind: Secret
metadata: {{- include "clawvm.metadata" (list . "http-agent") | nindent 2 }}
data: {{- include "clawvm.secretData" $http | nindent 2 }}
---
{{- $direct := deepCopy $otel }}
{{- with include "clawvm.redisUrl" . }}
{{- $_ := set $direct "CLAWVM_URL" . }}
{{- end }}
{{- with .Values.externalRedis.waitReplicas }}
{{- $_ := set $direct "CLAWVM_WAIT_REPLICAS" (toString .) }}
{{- end }}
# For the envFrom of Python agents that go straight to Redis.
apiVersion: v1
kind: Secret
metadata: {{- include "clawvm.metadata" (list . "agent") | nindent 2 }}
data: {{- include "clawvm.secretData" $direct | nindent 2 }}
