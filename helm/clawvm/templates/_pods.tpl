{{/* The parts of a Pod. Each takes the root context and a component's name. */}}

{{/*
A component's settings as JSON: the top-level ones, and then its own. Lists are joined and maps
merged. The backup's Pods start from the workers' settings, as they need the same access.
*/}}
{{- define "clawvm.podSettings" -}}
{{- $values := (first .).Values -}}
{{- $component := last . -}}
{{- $layers := list (pick $values "podLabels" "podAnnotations" "podSecurityContext" "securityContext" "priorityClassName" "runtimeClassName" "hostAliases" "dnsConfig" "nodeSelector" "tolerations") -}}
{{- if has $component (list "server" "worker" "backup") -}}
{{- $layers = append $layers (pick $values "extraEnv" "envFrom" "extraVolumes" "extraVolumeMounts" "initContainers" "extraContainers") -}}
{{- end -}}
{{- if eq $component "backup" -}}
{{- $layers = append $layers (omit $values.worker "resources" "topologySpreadConstraints") -}}
{{- end -}}
{{- $merged := dict "nodeSelector" dict "tolerations" list "affinity" dict -}}
{{- range append $layers (get $values $component | default dict) -}}
{{- range $key, $value := deepCopy . -}}
{{- if and (kindIs "slice" $value) (get $merged $key) -}}
{{- $_ := set $merged $key (concat (get $merged $key) $value) -}}
{{- else if and (kindIs "map" $value) (get $merged $key) -}}
{{- range $inner, $each := $value }}{{ $_ := set (get $merged $key) $inner $each }}{{ end -}}
{{- else if $value -}}
{{- $_ := set $merged $key $value -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- toJson $merged -}}
{{- end -}}

{{/* Takes a map of defaults and one of changes, in which null removes a key. */}}
{{- define "clawvm.overridden" -}}
{{- $result := first . -}}
{{- range $key, $value := last . -}}
{{- $_ := set $result $key $value -}}
{{- if kindIs "invalid" $value }}{{ $_ := unset $result $key }}{{ end -}}
{{- end -}}
{{- toYaml $result -}}
{{- end -}}

{{/* Takes, between the two, the annotations that the chart itself sets. */}}
{{- define "clawvm.podMetadata" -}}
{{- $root := first . -}}
{{- $settings := include "clawvm.podSettings" . | fromJson -}}
{{- $labels := include "clawvm.selector" . | fromYaml -}}
{{- if include "clawvm.sharesNode" . -}}
{{- $_ := set $labels (print (include "clawvm.fullname" $root) "-volumes") "shared" -}}
{{- end -}}
labels: {{- merge $labels ($settings.podLabels | default dict) ($root.Values.commonLabels | default dict) | toYaml | nindent 2 }}
{{- with merge (index . 1) ($settings.podAnnotations | default dict) }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{/* All but the containers and volumes. With the next, its defaults meet the restricted level. */}}
{{- define "clawvm.podSpec" -}}
{{- $root := first . -}}
{{- $settings := include "clawvm.podSettings" . | fromJson -}}
{{- $ours := has (last .) (list "server" "worker" "backup") -}}
{{- $account := ternary ($root.Values.serviceAccount | default dict) dict $ours -}}
{{- $user := ternary 999 10001 (eq (last .) "redis") -}}
{{- $security := dict "runAsNonRoot" true "runAsUser" $user "runAsGroup" $user "fsGroup" $user "seccompProfile" (dict "type" "RuntimeDefault") -}}
{{- if has (last .) (list "worker" "backup") -}}
{{- /* Otherwise each start would visit every file of the archive. */ -}}
{{- $_ := set $security "fsGroupChangePolicy" "OnRootMismatch" -}}
{{- end -}}
automountServiceAccountToken: {{ $account.automountToken | default false }}
enableServiceLinks: false
{{- if or $account.create $account.name }}
serviceAccountName: {{ include "clawvm.serviceAccountName" $root | quote }}
{{- end }}
securityContext: {{- include "clawvm.overridden" (list $security $settings.podSecurityContext) | nindent 2 }}
{{- with $root.Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- if include "clawvm.sharesNode" . }}
{{- $label := dict (print (include "clawvm.fullname" $root) "-volumes") "shared" }}
{{- $term := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" $label) }}
{{- $near := $settings.affinity.podAffinity | default dict }}
{{- $_ := set $near "requiredDuringSchedulingIgnoredDuringExecution" (append ($near.requiredDuringSchedulingIgnoredDuringExecution | default list) $term) }}
{{- $_ := set $settings.affinity "podAffinity" $near }}
{{- end }}
{{- if and (eq (last .) "server") (not $settings.topologySpreadConstraints) }}
{{- $spread := dict "maxSkew" 1 "topologyKey" "kubernetes.io/hostname" "whenUnsatisfiable" "ScheduleAnyway" }}
{{- $_ := set $settings "topologySpreadConstraints" (list $spread) }}
{{- end }}
{{- range $constraint := $settings.topologySpreadConstraints }}
{{- $_ := set $constraint "labelSelector" ($constraint.labelSelector | default (dict "matchLabels" (include "clawvm.selector" $ | fromYaml))) }}
{{- end }}
{{ pick $settings "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" "runtimeClassName" "hostAliases" "dnsConfig" "initContainers" | toYaml }}
{{- end -}}

{{- define "clawvm.containerSecurity" -}}
{{- $defaults := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) -}}
securityContext: {{- include "clawvm.overridden" (list $defaults (include "clawvm.podSettings" . | fromJson).securityContext) | nindent 2 }}
{{- end -}}

{{/* Takes, between the two, the name of one of the component's lists. It gives the list's items. */}}
{{- define "clawvm.extra" -}}
{{- with get (include "clawvm.podSettings" . | fromJson) (index . 1) }}{{ toYaml . }}{{ end -}}
{{- end -}}
