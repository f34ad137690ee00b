{{- $server := list . "server" }}
{{- $fullname := include "clawvm.fullname" . }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "clawvm.metadata" $server | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.server.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "clawvm.selector" $server | nindent 6 }}
  template:
    metadata:
      labels: {{- include "clawvm.selector" $server | nindent 8 }}
      annotations:
        checksum/secrets: {{ print (include "clawvm.tokens" .) (include "clawvm.redisUrl" .) (include "clawvm.otel" .) | sha256sum | quote }}
        {{- with .Values.server.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "clawvm.podSecurity" (list . 10001) | nindent 6 }}
      {{- include "clawvm.placement" .Values.server | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "clawvm.selector" $server | nindent 14 }}
      terminationGracePeriodSeconds: 45
      containers:
        - name: server
          {{- include "clawvm.image" . | nindent 10 }}
          {{- include "clawvm.containerSecurity" . | nindent 10 }}
          command: [clawvm, serve, --host, 0.0.0.0, --port, "8080"]
          ports:
            - {name: http, containerPort: 8080}
          envFrom:
            - secretRef: {name: {{ $fullname }}-tracing}
          env:
            - name: CLAWVM_TOKENS
              valueFrom:
                secretKeyRef:
                  name: {{ .Values.auth.existingSecret | default (print $fullname "-tokens") | quote }}
                  key: CLAWVM_TOKENS
            {{- with .Values.proxy }}
            {{- with .upstream }}
            - {name: CLAWVM_UPSTREAM, value: {{ quote . }}}
            {{- end }}
            {{- /* Without int64, Helm writes a million as 1e+06. */}}
            {{- with int64 .budget }}
            - {name: CLAWVM_BUDGET, value: {{ quote . }}}
            {{- end }}
            {{- with .upstreams }}
            - {name: CLAWVM_UPSTREAMS, value: {{ toJson . | quote }}}
            {{- end }}
            {{- if or .upstream .upstreams }}
            - {name: CLAWVM_UPSTREAM_TIMEOUT, value: {{ int64 .timeoutSeconds | quote }}}
            {{- end }}
            {{- if .remember }}
            - {name: CLAWVM_REMEMBER, value: "true"}
            {{- end }}
            {{- end }}
            {{- with .Values.tracing.traceUrl }}
            - {name: CLAWVM_TRACE_URL, value: {{ quote . }}}
            {{- end }}
            {{- include "clawvm.environment" $server | nindent 12 }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Requests still arrive until every node has dropped this Pod's address.
            preStop:
              exec: {command: [sleep, "5"]}
          resources: {{- toYaml .Values.server.resources | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "clawvm.metadata" $server | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "clawvm.selector" $server | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
