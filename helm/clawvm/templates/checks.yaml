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
{{- $queue := .externalRedis.queue }}
{{- range $name, $source := dict "externalRedis" .externalRedis "externalRedis.queue" $queue }}
{{- if and $source.url $source.existingSecret }}
{{- fail (printf "set only one of %s.url and %s.existingSecret" $name $name) }}
{{- end }}
{{- /* Not in the schema, whose errors would quote the password. */}}
{{- if not (regexMatch `^(rediss?(\+cluster)?://\S+|rediss?\+sentinel://[^\s/?]+/[^\s/?]\S*)?$` $source.url) }}
{{- fail (printf "%s.url must be redis://HOST, redis+sentinel://HOSTS/NAME or redis+cluster://HOSTS, with rediss for TLS" $name) }}
{{- end }}
{{- end }}
{{- if and .externalRedis.waitReplicas (include "clawvm.bundlesRedis" $) }}
{{- fail "externalRedis.waitReplicas needs an external Redis: the bundled one has no replicas" }}
{{- end }}
{{- $cluster := `^rediss?\+cluster:` }}
{{- if regexMatch $cluster (include "clawvm.queueUrl" $) }}
{{- fail "externalRedis.queue.url cannot be a Redis Cluster" }}
{{- end }}
{{- if and (regexMatch $cluster (include "clawvm.redisUrl" $)) .worker.replicas (not (or $queue.url $queue.existingSecret)) }}
{{- fail "workers on a Redis Cluster need externalRedis.queue.url or externalRedis.queue.existingSecret" }}
{{- end }}
{{- end }}
