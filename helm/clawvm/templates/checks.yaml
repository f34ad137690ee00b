{{- /* What values.schema.json cannot say: rules between two values. */ -}}
{{- with .Values }}
{{- if and (not .auth.existingSecret) (not (get .auth.tokens .auth.agentToken)) }}
{{- fail (printf "auth.agentToken is %q, which is not in auth.tokens" .auth.agentToken) }}
{{- end }}
{{- if and .ingress.enabled (not .ingress.host) }}
{{- fail "ingress.host is needed with ingress.enabled" }}
{{- end }}
{{- if gt (int .autoscaling.minReplicas) (int .autoscaling.maxReplicas) }}
{{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas" }}
{{- end }}
{{- if and .autoscaling.enabled (not (dig "requests" "cpu" "" .server.resources)) }}
{{- fail "server.resources.requests.cpu is needed with autoscaling.enabled" }}
{{- end }}
{{- if and .retention (eq (int .worker.replicas) 0) }}
{{- fail "retention is applied by workers, but worker.replicas is 0" }}
{{- end }}
{{- end }}
