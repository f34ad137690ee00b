{{- if (.Values.backup).enabled }}
{{- $backup := list . "backup" }}
{{- $url := .Values.backup.url | default "file:///var/lib/clawvm/backup" }}
{{- $commands := dict "backup" (list "clawvm" "backup" $url "--keep" (int .Values.backup.keep | toString)) "restore" (list "clawvm" "restore" $url) }}
{{- range $name, $command := $commands }}
---
apiVersion: batch/v1
kind: CronJob
{{- $metadata := include "clawvm.metadata" (list $ $name) | fromYaml }}
{{- /* A CronJob's name leaves room for its Jobs' suffix. */}}
metadata: {{- set $metadata "name" (trunc 52 $metadata.name) | toYaml | nindent 2 }}
spec:
  {{- if eq $name "backup" }}
  schedule: {{ quote $.Values.backup.schedule }}
  {{- with $.Values.backup.timeZone }}
  timeZone: {{ quote . }}
  {{- end }}
  suspend: {{ $.Values.backup.suspend }}
  {{- else }}
  # A template for `kubectl create job --from`. It is suspended, and February has no such day.
  schedule: "0 0 31 2 *"
  suspend: true
  {{- end }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      {{- if eq $name "backup" }}
      # One that hangs would keep every later one from starting.
      activeDeadlineSeconds: {{ int64 $.Values.backup.timeoutSeconds }}
      {{- end }}
      template:
        metadata: {{- include "clawvm.podMetadata" (list $ dict "backup") | nindent 10 }}
        spec:
          {{- include "clawvm.podSpec" $backup | nindent 10 }}
          restartPolicy: Never
          # No extraContainers: a Job would wait for them to end.
          containers:
            - name: {{ $name }}
              {{- include "clawvm.image" $ | nindent 14 }}
              {{- include "clawvm.containerSecurity" $backup | nindent 14 }}
              command: {{ toJson $command }}
              envFrom: {{- include "clawvm.envFrom" $backup | nindent 16 }}
              env: {{- include "clawvm.environment" $backup | nindent 16 }}
              resources: {{- toYaml $.Values.backup.resources | nindent 16 }}
              volumeMounts: {{- include "clawvm.volumeMounts" $backup | nindent 16 }}
          volumes: {{- include "clawvm.volumes" $backup | nindent 12 }}
{{- end }}
{{- end }}
