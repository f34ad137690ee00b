{{- /* Takes the root context and the values of the agent label to admit. */}}
{{- define "clawvm.agentPeers" -}}
{{- $root := first . -}}
{{- $label := dict "key" (print (include "clawvm.fullname" $root) "-agent") "operator" "In" "values" (rest .) -}}
- podSelector:
    matchExpressions: [{{ toJson $label }}]
{{- range $root.Values.networkPolicy.agentNamespaces }}
- namespaceSelector: {{ toJson . }}
  podSelector:
    matchExpressions: [{{ toJson $label }}]
{{- end }}
{{- end -}}

{{/* Takes the root context and the names of components. */}}
{{- define "clawvm.peers" -}}
{{- range rest . }}
- podSelector:
    matchLabels: {{- include "clawvm.selector" (list (first $) .) | nindent 6 }}
{{- end }}
{{- end -}}

{{- define "clawvm.ownPeers" -}}
{{- include "clawvm.peers" (list . "server" "worker") | trim -}}
{{- if (.Values.backup).enabled }}{{ include "clawvm.peers" (list . "backup") }}{{ end -}}
{{- end -}}

{{/* Where the service, the workers and the backup may connect. */}}
{{- define "clawvm.egress" -}}
- ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
  to: {{ toJson .Values.networkPolicy.egress.dnsTo }}
{{- if include "clawvm.bundlesRedis" . }}
- ports: [{port: 6379}]
  to: {{- include "clawvm.peers" (list . "redis") | trim | nindent 4 }}
{{- end }}
{{- if .Values.jaeger.enabled }}
- ports: [{port: 4318}]
  to: {{- include "clawvm.peers" (list . "jaeger") | trim | nindent 4 }}
{{- end }}
{{- if .Values.networkPolicy.egress.publicHttps }}
- ports: [{port: 443}]
  to:
    - ipBlock:
        cidr: 0.0.0.0/0
        except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
    - ipBlock: {cidr: "2000::/3"}
{{- end }}
{{- with .Values.networkPolicy.egress.rules }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{- define "clawvm.policyFor" -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "clawvm.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "clawvm.selector" . | nindent 6 }}
  {{- if ((first .).Values.networkPolicy.egress).enabled }}
  policyTypes: [Ingress, Egress]
  {{- if has (last .) (list "server" "worker" "backup") }}
  egress: {{- include "clawvm.egress" (first .) | nindent 4 }}
  {{- end }}
  {{- else }}
  policyTypes: [Ingress]
  {{- end }}
{{- end -}}

{{- if .Values.networkPolicy.enabled }}
{{ include "clawvm.policyFor" (list . "worker") }}
{{- if (.Values.backup).enabled }}
---
{{ include "clawvm.policyFor" (list . "backup") }}
{{- end }}
---
{{ include "clawvm.policyFor" (list . "server") }}
  ingress:
    - ports: [{port: 8080}]
      from:
        {{- include "clawvm.agentPeers" (list . "http" "redis") | nindent 8 }}
        {{- with .Values.networkPolicy.serviceFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- with and .Values.ingress.enabled .Values.networkPolicy.ingressFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- with and .Values.serviceMonitor.enabled .Values.networkPolicy.prometheusFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- if include "clawvm.bundlesRedis" . }}
---
{{ include "clawvm.policyFor" (list . "redis") }}
  ingress:
    - ports: [{port: 6379}]
      from:
        {{- include "clawvm.ownPeers" . | nindent 8 }}
        {{- include "clawvm.agentPeers" (list . "redis") | nindent 8 }}
{{- end }}
{{- if .Values.jaeger.enabled }}
---
{{ include "clawvm.policyFor" (list . "jaeger") }}
  ingress:
    # Not the UI, which has no login: `kubectl port-forward` reaches it.
    - ports: [{port: 4318}]
      from:
        {{- include "clawvm.ownPeers" . | nindent 8 }}
        {{- include "clawvm.agentPeers" (list . "http" "redis") | nindent 8 }}
{{- end }}
{{- end }}
