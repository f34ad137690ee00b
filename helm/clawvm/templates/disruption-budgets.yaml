{{- /* None for the one Redis Pod: it would either do nothing or block every drain. */}}
{{- if .Values.podDisruptionBudget.enabled }}
{{- range list "server" "worker" }}
{{- /* Workers that share a node can only leave it together, which a budget would forbid. */}}
{{- if not (and (include "clawvm.sharesNode" (list $ .)) (gt (int $.Values.worker.replicas) 1)) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "clawvm.metadata" (list $ .) | nindent 2 }}
spec:
  maxUnavailable: {{ $.Values.podDisruptionBudget.maxUnavailable }}
  selector:
    matchLabels: {{- include "clawvm.selector" (list $ .) | nindent 6 }}
{{- end }}
{{- end }}
{{- end }}
