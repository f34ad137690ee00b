{{- $server := list . "server" }}
{{- $preStop := int (dig "preStopSeconds" 5 .Values.server) }}
{{- $drain := int (dig "drainSeconds" 600 .Values.server) }}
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
    {{- /* Not the tokens, which a replica reads again when they change. */}}
    {{- $checksum := print (include "clawvm.redisUrl" .) (include "clawvm.otel" .) | sha256sum }}
    metadata: {{- include "clawvm.podMetadata" (list . (dict "checksum/secrets" $checksum) "server") | nindent 6 }}
    spec:
      {{- include "clawvm.podSpec" $server | nindent 6 }}
      # The pause before SIGTERM counts too, and the last spans are sent after the drain.
      terminationGracePeriodSeconds: {{ add $preStop $drain 15 }}
      containers:
        - name: server
          {{- include "clawvm.image" . | nindent 10 }}
          {{- include "clawvm.containerSecurity" $server | nindent 10 }}
          command: [clawvm, serve, --host, 0.0.0.0, --port, "8080"]
          ports:
            - {name: http, containerPort: 8080}
          envFrom: {{- include "clawvm.envFrom" $server | nindent 12 }}
          env:
            - {name: CLAWVM_TOKENS_FILE, value: /etc/clawvm/tokens/tokens.json}
            - {name: CLAWVM_DRAIN_SECONDS, value: {{ quote $drain }}}
            {{- if (.Values.auth.oidc).issuer }}
            {{- range $key, $value := .Values.auth.oidc }}
            {{- if $value }}
            - name: CLAWVM_OIDC_{{ snakecase $key | upper }}
              value: {{ ternary (toJson $value) $value (eq $key "roles") | quote }}
            {{- end }}
            {{- end }}
            {{- end }}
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
            {{- with .onOutage }}
            - {name: CLAWVM_PROXY_ON_OUTAGE, value: {{ quote . }}}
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
              exec: {command: [sleep, {{ quote $preStop }}]}
          resources: {{- toYaml .Values.server.resources | nindent 12 }}
          volumeMounts: {{- include "clawvm.volumeMounts" $server | nindent 12 }}
        {{- include "clawvm.extra" (list . "extraContainers" "server") | nindent 8 }}
      volumes: {{- include "clawvm.volumes" $server | nindent 8 }}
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
  {{- with .Values.service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  selector: {{- include "clawvm.selector" $server | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
