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

{{/* Empty if it is in a Secret that Helm cannot see, as with `helm template`. */}}
{{- define "clawvm.redisUrl" -}}
{{- with .Values.externalRedis.existingSecret -}}
{{- lookup "v1" "Secret" $.Release.Namespace . | dig "data" $.Values.externalRedis.key "" | b64dec -}}
{{- else -}}
redis://:{{ include "clawvm.redisPassword" . }}@{{ include "clawvm.host" (list . "redis") }}:6379
{{- end -}}
{{- end -}}

{{- define "clawvm.tokens" -}}
{{- $tokens := list -}}
{{- if not .Values.auth.existingSecret -}}
{{- range $name, $grant := .Values.auth.tokens -}}
{{- if $grant -}}
{{- $token := include "clawvm.generated" (list $ "tokens" $name) -}}
{{- $tokens = append $tokens (merge (dict "token" $token) $grant) -}}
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
