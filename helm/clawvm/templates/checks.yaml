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
{{- with .auth.oidc }}
{{- if and (or .issuer .audience) (not (and .issuer .audience)) }}
{{- fail "auth.oidc.issuer and auth.oidc.audience are needed together" }}
{{- end }}
{{- if and .namespace .namespaceClaim }}
{{- fail "set only one of auth.oidc.namespace and auth.oidc.namespaceClaim" }}
{{- end }}
{{- end }}
{{- if and (.serviceAccount).annotations (not .serviceAccount.create) }}
{{- fail "serviceAccount.annotations needs serviceAccount.create" }}
{{- end }}
{{- $apart := dig "podAntiAffinity" "requiredDuringSchedulingIgnoredDuringExecution" list .worker.affinity }}
{{- if and (include "clawvm.sharesNode" (list $ "worker")) (contains `"worker"` (toJson $apart)) }}
{{- fail "worker.affinity keeps workers apart, but a ReadWriteOnce volume keeps them on one node: set archive.url, archive.persistence.accessMode=ReadWriteMany or archive.enabled=false, and likewise for a backup" }}
{{- end }}
{{- with .externalRedis.ca }}
{{- if and .existingSecret .existingConfigMap }}
{{- fail "set only one of externalRedis.ca.existingSecret and externalRedis.ca.existingConfigMap" }}
{{- end }}
{{- if and (or .existingSecret .existingConfigMap) (hasPrefix "redis" (include "clawvm.redisUrl" $)) (not (regexMatch `(^| )rediss` (print (include "clawvm.redisUrl" $) " " (include "clawvm.queueUrl" $)))) }}
{{- fail "externalRedis.ca needs a URL that starts with rediss, or nothing would be encrypted" }}
{{- end }}
{{- end }}
{{- if (.networkPolicy.egress).enabled }}
{{- if not .networkPolicy.enabled }}
{{- fail "networkPolicy.egress.enabled needs networkPolicy.enabled" }}
{{- end }}
{{- if not (or (include "clawvm.bundlesRedis" $) .networkPolicy.egress.rules) }}
{{- fail "networkPolicy.egress.rules must lead to the external Redis" }}
{{- end }}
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
