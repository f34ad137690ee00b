{{/* Short enough for every suffix. A hash keeps long release names apart. */}}
{{- define "clawvm.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-clawvm" .Release.Name) (contains "clawvm" .Release.Name) -}}
{{- if or (gt (len $name) 45) (not (regexMatch "^[a-z][-a-z0-9]*$" $name)) -}}
{{- printf "clawvm-%s-%s" (.Release.Name | replace "." "-" | trunc 29 | trimAll "-") (sha256sum .Release.Name | trunc 8) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end -}}

{{/* Those that take a list take the root context and a component's name. */}}
{{- define "clawvm.selector" -}}
app.kubernetes.io/name: clawvm
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "clawvm.metadata" -}}
{{- $root := first . -}}
name: {{ include "clawvm.fullname" $root }}-{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "clawvm.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
  helm.sh/chart: {{ printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" }}
{{- end -}}

{{- define "clawvm.host" -}}
{{ include "clawvm.fullname" (first .) }}-{{ last . }}.{{ (first .).Release.Namespace }}.svc
{{- end -}}

{{- define "clawvm.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end -}}

{{/* Takes the root context and a user id. With the next, it meets the restricted level. */}}
{{- define "clawvm.podSecurity" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ last . }}
  runAsGroup: {{ last . }}
  fsGroup: {{ last . }}
  seccompProfile: {type: RuntimeDefault}
{{- with (first .).Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{- define "clawvm.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{/* Takes a component's values. */}}
{{- define "clawvm.placement" -}}
nodeSelector: {{ toJson .nodeSelector }}
tolerations: {{ toJson .tolerations }}
affinity: {{ toJson .affinity }}
{{- end -}}

{{/* What the service and the workers have in common. */}}
{{- define "clawvm.environment" -}}
{{- $root := first . -}}
{{- if include "clawvm.bundlesRedis" $root -}}
- name: CLAWVM_URL
  valueFrom:
    secretKeyRef:
      name: {{ include "clawvm.fullname" $root }}-redis
      key: CLAWVM_URL
{{- else -}}
{{- include "clawvm.externalVariable" (list $root "CLAWVM_URL" $root.Values.externalRedis) -}}
{{- end }}
{{- with (get $root.Values (last .)).cacheMiB }}
- name: CLAWVM_CACHE_BYTES
  value: {{ mul . 1048576 | quote }}
{{- end }}
{{- with $root.Values.externalRedis.waitReplicas }}
- name: CLAWVM_WAIT_REPLICAS
  value: {{ quote . }}
{{- end }}
- name: OTEL_SERVICE_NAME
  value: {{ include "clawvm.fullname" $root }}-{{ last . }}
{{- with $root.Values.plugins }}
- name: CLAWVM_PLUGINS
  value: {{ quote . }}
{{- end }}
{{- if ($root.Values.embedding).model }}
- name: CLAWVM_EMBEDDING_MODEL
  value: {{ quote $root.Values.embedding.model }}
{{- with $root.Values.embedding.url }}
- name: CLAWVM_EMBEDDING_URL
  value: {{ quote . }}
{{- else }}
{{- /* Only /tmp can be written to. */}}
- name: HF_HOME
  value: /tmp/huggingface
{{- end }}
{{- with $root.Values.embedding.existingSecret }}
- name: CLAWVM_EMBEDDING_KEY
  valueFrom:
    secretKeyRef:
      name: {{ quote . }}
      key: CLAWVM_EMBEDDING_KEY
{{- end }}
{{- end }}
{{- with (get $root.Values (last .)).extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{- define "clawvm.otel" -}}
{{- $endpoint := .Values.tracing.endpoint -}}
{{- if and .Values.jaeger.enabled (not $endpoint) -}}
{{- $endpoint = printf "http://%s:4318" (include "clawvm.host" (list . "jaeger")) -}}
{{- end -}}
{{- $defaults := dict "OTEL_TRACES_EXPORTER" "none" -}}
{{- if $endpoint -}}
{{- $defaults = dict "OTEL_TRACES_EXPORTER" "otlp" "OTEL_EXPORTER_OTLP_PROTOCOL" "http/protobuf" "OTEL_EXPORTER_OTLP_ENDPOINT" $endpoint -}}
{{- end -}}
{{- mergeOverwrite $defaults .Values.tracing.env | toYaml -}}
{{- end -}}
