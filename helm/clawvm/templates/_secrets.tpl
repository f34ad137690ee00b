{{/*
The value of a key in one of the release's Secrets: what the cluster holds, or else a new one.
Takes the root context, the Secret's suffix and the key. Several templates need the same value,
so it is remembered on .Release, which they share.
*/}}
{{- define "clawvm.generated" -}}
{{- $root := first . -}}
{{- $name := printf "%s-%s" (include "clawvm.fullname" $root) (index . 1) -}}
{{- $slot := printf "%s/%s" $name (last .) -}}
{{- if not (hasKey $root.Release $slot) -}}
{{- $stored := lookup "v1" "Secret" $root.Release.Namespace $name | dig "data" (last .) "" | b64dec -}}
{{- $_ := set $root.Release $slot ($stored | default (randAlphaNum 40)) -}}
{{- end -}}
{{- get $root.Release $slot -}}
{{- end -}}

{{- define "clawvm.redisPassword" -}}
{{- .Values.redis.password | default (include "clawvm.generated" (list . "redis" "password")) -}}
{{- end -}}

{{- define "clawvm.bundlesRedis" -}}
{{- if not (or .Values.externalRedis.url .Values.externalRedis.existingSecret) }}true{{ end -}}
{{- end -}}

{{/*
Takes the root context, and values with `url`, `existingSecret` and `key`.
Empty if the URL is in a Secret that Helm cannot see, as with `helm template`.
*/}}
{{- define "clawvm.externalUrl" -}}
{{- $source := last . -}}
{{- if $source.existingSecret -}}
{{- lookup "v1" "Secret" (first .).Release.Namespace $source.existingSecret | dig "data" $source.key "" | b64dec -}}
{{- else -}}
{{- $source.url -}}
{{- end -}}
{{- end -}}

{{/* Takes the root context, a variable's name and the same values. */}}
{{- define "clawvm.externalVariable" -}}
{{- $source := last . -}}
- name: {{ index . 1 }}
  valueFrom:
    secretKeyRef:
      {{- if $source.existingSecret }}
      name: {{ $source.existingSecret | quote }}
      key: {{ $source.key | quote }}
      {{- else }}
      name: {{ include "clawvm.fullname" (first .) }}-external-redis
      key: {{ index . 1 }}
      {{- end }}
{{- end -}}

{{- define "clawvm.redisUrl" -}}
{{- if include "clawvm.bundlesRedis" . -}}
redis://:{{ include "clawvm.redisPassword" . }}@{{ include "clawvm.host" (list . "redis") }}:6379
{{- else -}}
{{- include "clawvm.externalUrl" (list . .Values.externalRedis) -}}
{{- end -}}
{{- end -}}

{{- define "clawvm.queueUrl" -}}
{{- include "clawvm.externalUrl" (list . .Values.externalRedis.queue) -}}
{{- end -}}

{{- define "clawvm.tokens" -}}
{{- $tokens := list -}}
{{- if not .Values.auth.existingSecret -}}
{{- range $name, $grant := .Values.auth.tokens -}}
{{- if $grant -}}
{{- $token := include "clawvm.generated" (list $ "tokens" $name) -}}
{{- $tokens = append $tokens (merge (dict "token" $token "name" ($grant.name | default $name)) $grant) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- toJson $tokens -}}
{{- end -}}

{{/* For `data`, not `stringData`, from which an upgrade cannot remove a key. */}}
{{- define "clawvm.secretData" -}}
{{- $data := dict -}}
{{- range $key, $value := . -}}
{{- $_ := set $data $key (b64enc $value) -}}
{{- end -}}
{{- toYaml $data -}}
{{- end -}}
