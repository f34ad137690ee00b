{{/*
An upgrade with --reuse-values has none of the values that are newer than its release, so every
template takes a missing section for one that is turned off.
*/}}

{{/* Takes the root context and "archive" or "backup". Empty unless that is kept on a volume. */}}
{{- define "clawvm.claim" -}}
{{- $values := (first .).Values -}}
{{- $section := get $values (last .) | default dict -}}
{{- /* A claim that no Pod mounts may stay pending, which --wait would wait for. */ -}}
{{- if and $section.enabled (not $section.url) (or $values.worker.replicas ($values.backup).enabled) -}}
{{- $section.persistence.existingClaim | default (printf "%s-%s" (include "clawvm.fullname" (first .)) (last .)) -}}
{{- end -}}
{{- end -}}

{{/* The rest take the root context and a component's name. */}}

{{/* Whether its Pods mount a volume that only one node can have. */}}
{{- define "clawvm.sharesNode" -}}
{{- $root := first . -}}
{{- if has (last .) (list "worker" "backup") -}}
{{- range list "archive" "backup" -}}
{{- if and (include "clawvm.claim" (list $root .)) (eq (get $root.Values .).persistence.accessMode "ReadWriteOnce") }}true{{ end -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{- define "clawvm.archiveUrl" -}}
{{- $root := first . -}}
{{- if include "clawvm.claim" (list $root "archive") -}}
{{- if ne (last .) "server" }}file:///var/lib/clawvm/archive{{ end -}}
{{- else if ($root.Values.archive).enabled -}}
{{- $root.Values.archive.url -}}
{{- end -}}
{{- end -}}

{{- define "clawvm.volumeMounts" -}}
{{- $root := first . -}}
- {name: tmp, mountPath: /tmp}
{{- if or ($root.Values.externalRedis.ca).existingSecret ($root.Values.externalRedis.ca).existingConfigMap }}
- {name: clawvm-redis-ca, mountPath: /etc/clawvm/redis-ca, readOnly: true}
{{- end }}
{{- if eq (last .) "server" }}
{{- /* Not with subPath, which would never be updated. */}}
- {name: clawvm-tokens, mountPath: /etc/clawvm/tokens, readOnly: true}
{{- else }}
{{- if include "clawvm.claim" (list $root "archive") }}
- {name: clawvm-archive, mountPath: /var/lib/clawvm/archive}
{{- end }}
{{- if include "clawvm.claim" (list $root "backup") }}
{{- /* On a worker too, so that the claim is bound at once, and where the archive's is. */}}
- {name: clawvm-backup, mountPath: /var/lib/clawvm/backup, readOnly: {{ eq (last .) "worker" }}}
{{- end }}
{{- end }}
{{ include "clawvm.extra" (list $root "extraVolumeMounts" (last .)) }}
{{- end -}}

{{- define "clawvm.volumes" -}}
{{- $root := first . -}}
- {name: tmp, emptyDir: {}}
{{- with $root.Values.externalRedis.ca }}
{{- if .existingSecret }}
- name: clawvm-redis-ca
  secret: {secretName: {{ quote .existingSecret }}, items: [{key: {{ quote .key }}, path: ca.pem}]}
{{- else if .existingConfigMap }}
- name: clawvm-redis-ca
  configMap: {name: {{ quote .existingConfigMap }}, items: [{key: {{ quote .key }}, path: ca.pem}]}
{{- end }}
{{- end }}
{{- if eq (last .) "server" }}
- name: clawvm-tokens
  secret:
    secretName: {{ $root.Values.auth.existingSecret | default (print (include "clawvm.fullname" $root) "-tokens") | quote }}
    items: [{key: CLAWVM_TOKENS, path: tokens.json}]
{{- else }}
{{- range $name := list "archive" "backup" }}
{{- with include "clawvm.claim" (list $root $name) }}
- name: clawvm-{{ $name }}
  persistentVolumeClaim: {claimName: {{ quote . }}}
{{- end }}
{{- end }}
{{- end }}
{{ include "clawvm.extra" (list $root "extraVolumes" (last .)) }}
{{- end -}}
