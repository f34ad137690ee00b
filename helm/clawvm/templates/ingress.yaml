{{- if .Values.ingress.enabled }}
{{- /* /metrics needs no token, so "/" stands for each of the service's other paths. */}}
{{- $paths := dict }}
{{- range .Values.ingress.paths }}
{{- if eq . "/" }}
{{- $_ := merge $paths (dict "/" "Exact" "/v1" "Prefix" "/inspector" "Prefix" "/docs" "Prefix" "/openapi.json" "Exact" "/healthz" "Exact" "/readyz" "Exact") }}
{{- else }}
{{- $_ := set $paths . "Prefix" }}
{{- end }}
{{- end }}
{{- /* Some controllers match a path as a plain prefix or, if told to, as a pattern. */}}
{{- $patterns := regexMatch `use-regex":"true|rewrite-target` (toJson .Values.ingress.annotations) }}
{{- range $path, $type := $paths }}
{{- if and (or $patterns (eq $type "Prefix")) (regexMatch (print "(?i)^" (trimSuffix "/" $path)) "/metrics") }}
{{- fail (printf "ingress.paths has %q, which could publish /metrics: that needs no token" $path) }}
{{- end }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "clawvm.metadata" (list . "server") | nindent 2 }}
  {{- with .Values.ingress.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - hosts: [{{ quote $.Values.ingress.host }}]
      secretName: {{ quote . }}
  {{- end }}
  rules:
    - host: {{ quote .Values.ingress.host }}
      http:
        paths:
          {{- range $path, $type := $paths }}
          - path: {{ quote $path }}
            pathType: {{ $type }}
            backend:
              service:
                name: {{ include "clawvm.fullname" $ }}-server
                port: {name: http}
          {{- end }}
{{- end }}
