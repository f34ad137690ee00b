{{/* Short enough for every suffix. A hash keeps long release names apart. */}}
{{- define "clawvm.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-clawvm" .Release.Name) (contains "clawvm" .Release.Name) -}}
{{- if .Values.fullnameOverride -}}
{{- .Values.fullnameOverride -}}
{{- else if or (gt (len $name) 45) (not (regexMatch "^[a-z][-a-z0-9]*$" $name)) -}}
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
  {{- with omit ($root.Values.commonLabels | default dict) "app.kubernetes.io/name" "app.kubernetes.io/instance" "app.kubernetes.io/component" "app.kubernetes.io/version" "app.kubernetes.io/managed-by" "helm.sh/chart" }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}

{{- define "clawvm.host" -}}
{{ include "clawvm.fullname" (first .) }}-{{ last . }}.{{ (first .).Release.Namespace }}.svc
{{- end -}}

{{- define "clawvm.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default (include "clawvm.fullname" .) -}}
{{- end -}}

{{/* Takes an image's values and its tag. A digest replaces one that the tag holds. */}}
{{- define "clawvm.imageOf" -}}
{{- $image := first . -}}
{{- $tag := last . -}}
{{- with $image.digest }}{{ $tag = printf "%s@%s" (splitList "@" $tag | first) . }}{{ end -}}
image: {{ printf "%s:%s" $image.repository $tag | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- end -}}

{{- define "clawvm.image" -}}
{{- include "clawvm.imageOf" (list .Values.image (.Values.image.tag | default .Chart.AppVersion)) -}}
{{- end -}}

{{- define "clawvm.envFrom" -}}
{{- $root := first . -}}
- secretRef: {name: {{ include "clawvm.fullname" $root }}-tracing}
{{- if and (include "clawvm.archiveUrl" .) $root.Values.archive.existingSecret }}
- secretRef: {name: {{ quote $root.Values.archive.existingSecret }}}
{{- end }}
{{- if and (eq (last .) "backup") $root.Values.backup.existingSecret }}
- secretRef: {name: {{ quote $root.Values.backup.existingSecret }}}
{{- end }}
{{ include "clawvm.extra" (list $root "envFrom" (last .)) }}
{{- end -}}

{{/* What the service, the workers and the backup have in common. */}}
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
{{- if or ($root.Values.externalRedis.ca).existingSecret ($root.Values.externalRedis.ca).existingConfigMap }}
- name: CLAWVM_REDIS_CA
  value: /etc/clawvm/redis-ca/ca.pem
{{- end }}
{{- with include "clawvm.archiveUrl" . }}
- name: CLAWVM_ARCHIVE_URL
  value: {{ quote . }}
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
{{ include "clawvm.extra" (list $root "extraEnv" (last .)) }}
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
