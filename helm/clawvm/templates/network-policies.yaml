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

{{- define "clawvm.ownPeers" -}}
- podSelector:
    matchLabels: {{- include "clawvm.selector" (list . "server") | nindent 6 }}
- podSelector:
    matchLabels: {{- include "clawvm.selector" (list . "worker") | nindent 6 }}
{{- end -}}

{{- define "clawvm.policyFor" -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "clawvm.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "clawvm.selector" . | nindent 6 }}
  policyTypes: [Ingress]
{{- end -}}

{{- if .Values.networkPolicy.enabled }}
{{ include "clawvm.policyFor" (list . "worker") }}
---
{{ include "clawvm.policyFor" (list . "server") }}
  ingress:
    - ports: [{port: 8080}]
      from:
        {{- include "clawvm.agentPeers" (list . "http" "redis") | nindent 8 }}
        {{- with .Values.networkPolicy.serviceFrom }}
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
