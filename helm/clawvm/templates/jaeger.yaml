{{- if .Values.jaeger.enabled }}
{{- $jaeger := list . "jaeger" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "clawvm.metadata" $jaeger | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels: {{- include "clawvm.selector" $jaeger | nindent 6 }}
  template:
    metadata: {{- include "clawvm.podMetadata" (list . dict "jaeger") | nindent 6 }}
    spec:
      {{- include "clawvm.podSpec" $jaeger | nindent 6 }}
      containers:
        - name: jaeger
          {{- include "clawvm.imageOf" (list .Values.jaeger.image (required "jaeger.image.tag is empty" .Values.jaeger.image.tag)) | nindent 10 }}
          {{- include "clawvm.containerSecurity" $jaeger | nindent 10 }}
          env:
            - {name: JAEGER_LISTEN_HOST, value: 0.0.0.0}
          ports:
            - {name: otlp-http, containerPort: 4318}
            - {name: ui, containerPort: 16686}
          livenessProbe:
            httpGet: {path: /, port: ui}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            tcpSocket: {port: otlp-http}
          resources: {{- toYaml .Values.jaeger.resources | nindent 12 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "clawvm.metadata" $jaeger | nindent 2 }}
spec:
  selector: {{- include "clawvm.selector" $jaeger | nindent 4 }}
  ports:
    - {name: otlp-http, port: 4318, targetPort: otlp-http}
    - {name: ui, port: 16686, targetPort: ui}
{{- end }}
