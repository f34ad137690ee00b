{{- $worker := list . "worker" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "clawvm.metadata" $worker | nindent 2 }}
spec:
  replicas: {{ .Values.worker.replicas }}
  selector:
    matchLabels: {{- include "clawvm.selector" $worker | nindent 6 }}
  template:
    {{- $checksum := print (include "clawvm.redisUrl" .) (include "clawvm.queueUrl" .) (include "clawvm.otel" .) | sha256sum }}
    metadata: {{- include "clawvm.podMetadata" (list . (dict "checksum/secrets" $checksum) "worker") | nindent 6 }}
    spec:
      {{- include "clawvm.podSpec" $worker | nindent 6 }}
      terminationGracePeriodSeconds: 45
      containers:
        - name: worker
          {{- include "clawvm.image" . | nindent 10 }}
          {{- include "clawvm.containerSecurity" $worker | nindent 10 }}
          command: [clawvm-worker]
          envFrom: {{- include "clawvm.envFrom" $worker | nindent 12 }}
          env:
            {{- if include "clawvm.archiveUrl" $worker }}
            - name: CLAWVM_ARCHIVE_AFTER
              value: {{ quote .Values.archive.after }}
            {{- end }}
            {{- with .Values.retention }}
            - name: CLAWVM_RETENTION
              value: {{ quote . }}
            {{- end }}
            {{- $queue := .Values.externalRedis.queue }}
            {{- if or $queue.url $queue.existingSecret }}
            {{- include "clawvm.externalVariable" (list . "CLAWVM_QUEUE_URL" $queue) | nindent 12 }}
            {{- end }}
            {{- include "clawvm.environment" $worker | nindent 12 }}
          # It stops a rollout whose workers cannot use Redis. A restart would not help them.
          # A read, so that a full Redis does not hold up the upgrade that sets a retention.
          readinessProbe:
            exec: {command: [clawvm, memory, list, --namespace, readiness]}
            periodSeconds: 30
            timeoutSeconds: 25
          resources: {{- toYaml .Values.worker.resources | nindent 12 }}
          volumeMounts: {{- include "clawvm.volumeMounts" $worker | nindent 12 }}
        {{- include "clawvm.extra" (list . "extraContainers" "worker") | nindent 8 }}
      volumes: {{- include "clawvm.volumes" $worker | nindent 8 }}
