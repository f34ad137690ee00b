{{- if (.Values.serviceAccount).create }}
{{- $metadata := include "clawvm.metadata" (list . "account") | fromYaml }}
{{- $_ := set $metadata "name" (include "clawvm.serviceAccountName" .) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- toYaml $metadata | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- end }}
