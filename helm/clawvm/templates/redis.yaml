{{- define "clawvm.redisConfig" -}}
{{- $limit := .Values.redis.resources.limits.memory -}}
{{- $bytes := mul (regexFind "[0-9]+" $limit) (ternary 1073741824 1048576 (hasSuffix "Gi" $limit)) -}}
bind * -::*
port 6379
dir /data
appendonly yes
appendfsync {{ .Values.redis.appendfsync }}
save ""
maxmemory {{ div (mul $bytes .Values.redis.maxmemoryPercent) 100 }}
maxmemory-policy noeviction
{{- end -}}

{{- if include "clawvm.bundlesRedis" . }}
{{- $redis := list . "redis" }}
{{- $name := print (include "clawvm.fullname" .) "-redis" }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "clawvm.metadata" $redis | nindent 2 }}
  annotations:
    # The volume outlives the release, and so does the password that its clients know.
    helm.sh/resource-policy: keep
data:
  password: {{ include "clawvm.redisPassword" . | b64enc | quote }}
  CLAWVM_URL: {{ include "clawvm.redisUrl" . | b64enc | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "clawvm.metadata" $redis | nindent 2 }}
data:
  redis.conf: | {{- include "clawvm.redisConfig" . | nindent 4 }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "clawvm.metadata" $redis | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  # With the default policy, a Pod that is not ready is never replaced by an upgrade that fixes it.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "clawvm.selector" $redis | nindent 6 }}
  template:
    {{- $checksum := print (include "clawvm.redisConfig" .) (include "clawvm.redisPassword" .) | sha256sum }}
    metadata: {{- include "clawvm.podMetadata" (list . (dict "checksum/config" $checksum) "redis") | nindent 6 }}
    spec:
      {{- include "clawvm.podSpec" $redis | nindent 6 }}
      terminationGracePeriodSeconds: 60
      containers:
        - name: redis
          {{- include "clawvm.imageOf" (list .Values.redis.image (required "redis.image.tag is empty" .Values.redis.image.tag)) | nindent 10 }}
          {{- include "clawvm.containerSecurity" $redis | nindent 10 }}
          command: [redis-server, /etc/redis/redis.conf, --requirepass, $(REDISCLI_AUTH)]
          ports:
            - {name: redis, containerPort: 6379}
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: {{ $name }}, key: password}
          # Redis listens while it loads its file, so a long load is not taken for a hang.
          livenessProbe:
            tcpSocket: {port: redis}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            exec: {command: [redis-cli, -e, ping]}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml .Values.redis.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/redis, readOnly: true}
            {{- include "clawvm.extra" (list . "extraVolumeMounts" "redis") | nindent 12 }}
        {{- include "clawvm.extra" (list . "extraContainers" "redis") | nindent 8 }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        {{- include "clawvm.extra" (list . "extraVolumes" "redis") | nindent 8 }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.redis.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.redis.persistence.size }}}
---
apiVersion: v1
kind: Service
metadata: {{- include "clawvm.metadata" $redis | nindent 2 }}
spec:
  selector: {{- include "clawvm.selector" $redis | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
{{- end }}
