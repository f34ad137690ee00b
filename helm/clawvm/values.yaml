# An unknown key or a bad value fails the install, by name.

# A released chart names its own image. For a checkout, docs/operations.md says how to build one.
image:
  repository: clawvm
  # Empty means the chart's appVersion.
  tag: ""
  # As sha256:..., which pins the image whatever its tag. The other images take one too.
  digest: ""
  pullPolicy: IfNotPresent
# As [{name: my-registry}].
imagePullSecrets: []

# What the objects' names start with. Empty means clawvm for a release called clawvm, and
# prod-clawvm for one called prod.
fullnameOverride: ""
# For every object and Pod.
commonLabels: {}
# More objects to install, such as an ExternalSecret. One given as a string is a template.
extraObjects: []

# For every Pod. server, worker, backup and redis take the same keys, which add to these.
podLabels: {}
podAnnotations: {}
# Merged over defaults that meet the restricted Pod Security level. Null removes one. To let
# OpenShift choose the ids: {runAsUser: null, runAsGroup: null, fsGroup: null}.
podSecurityContext: {}
securityContext: {}
priorityClassName: ""
runtimeClassName: ""
hostAliases: []
dnsConfig: {}
nodeSelector: {}
tolerations: []

# For the service, the workers and the backup, each of which takes the same keys too.
# So does redis, apart from extraEnv and envFrom.
extraEnv: []
envFrom: []
extraVolumes: []
extraVolumeMounts: []
initContainers: []
# Not for the backup, whose Job would never end.
extraContainers: []

# Of the service, the workers and the backup. With neither `create` nor `name`, the namespace's default.
serviceAccount:
  create: false
  name: ""
  # For workload identity, such as eks.amazonaws.com/role-arn.
  annotations: {}
  # ClawVM does not use Kubernetes's API, but a container of yours may.
  automountToken: false

auth:
  # One token is generated for each name, and kept from one upgrade to the next.
  # The role is read, agent or admin; `user` binds a token to one user. Null removes a token.
  # `expires` is a date or a time, as "2030-01-31" or "2030-01-31T18:00:00Z".
  # A token is named after its key. To rotate one, give the new entry the old one's `name`.
  tokens:
    admin: {namespace: default, role: admin}
    agent: {namespace: default, role: agent}
  # The token that the Secret FULLNAME-http-agent holds. Agents that go straight to Redis share
  # memory with its holders only if their CLAWVM_NAMESPACE is its namespace.
  agentToken: agent
  # A Secret of your own with the key CLAWVM_TOKENS. No token is generated then.
  # The service follows a change to it with no restart.
  existingSecret: ""
  # Also accept an identity provider's bearer tokens: see docs/access.md.
  oidc:
    issuer: ""
    audience: ""
    # Empty asks the issuer for it.
    jwksUrl: ""
    # One tenant for everyone, or the claim that names the tenant.
    namespace: ""
    namespaceClaim: ""
    roleClaim: ""
    # From that claim's values to roles, as {platform-team: admin}.
    roles: {}
    userClaim: ""

# CLAWVM_PLUGINS for the service and the workers, as module:function. The image must hold the module.
# Agents that go straight to Redis set the variable themselves.
plugins: ""
# Erase sessions idle this long, such as 30d. Empty keeps them for ever.
retention: ""

# Workers move idle sessions out of Redis, and any use brings one back.
# Once it holds sessions, changing where it is does not move them.
archive:
  enabled: true
  # How long a session is idle first. It is sooner as Redis fills.
  after: 24h
  # s3://bucket/prefix, gs://... or az://... Empty means a volume, which the service does not mount,
  # so archived sessions then cannot be opened while no worker runs.
  url: ""
  # A Secret with the bucket's AWS_*, GOOGLE_* or AZURE_* variables. Workload identity needs none.
  existingSecret: ""
  # An uninstall keeps the claim.
  persistence:
    size: 20Gi
    # Empty means redis.persistence.storageClass.
    storageClass: ""
    # ReadWriteOnce keeps the workers and the backup on one node. Such workers get no disruption
    # budget, as they can only move together. ReadWriteMany lets them spread.
    # With existingClaim, give that claim's mode.
    accessMode: ReadWriteOnce
    existingClaim: ""

# A CronJob that copies every namespace, and a suspended one to restore from.
# Their Pods take the workers' settings, and then any that are given here.
backup:
  enabled: false
  schedule: "17 3 * * *"
  timeZone: ""
  suspend: false
  # How many to keep. Older ones are deleted after each backup that succeeds.
  keep: 7
  # A Job that takes longer fails.
  timeoutSeconds: 21600
  # These three are as for the archive. A volume is lost with its cluster, so prefer a bucket.
  # The backup is one process, so its bucket and the archive's share a provider's credentials.
  url: ""
  existingSecret: ""
  persistence:
    size: 100Gi
    storageClass: ""
    accessMode: ReadWriteOnce
    existingClaim: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

# The service's model proxy: see docs/proxy.md. It is off until it has an upstream.
# An agent's base URL is $CLAWVM_SERVICE_URL, with /v1 for OpenAI. It sends $CLAWVM_TOKEN in
# X-ClawVM-Token, and keeps its own provider key.
proxy:
  # The base URL that the provider's SDK would take, such as https://api.openai.com/v1.
  upstream: ""
  # In tokens. With 0, a model that `upstreams` gives no budget gets half its window.
  budget: 0
  # As [{provider: anthropic, model: "claude-*", url: https://api.anthropic.com, budget: 100000}].
  # For each setting, the first matching entry that has it wins, and the two above come last.
  upstreams: []
  # Let each proxied session that has a user find that user's other sessions.
  remember: false
  # How long to wait for an upstream.
  timeoutSeconds: 600
  # While Redis is down: fail, or continue with the rules last seen.
  onOutage: fail

# `clawvm serve`
server:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 1Gi}
  # The cache of sessions and memory. A quarter of the memory limit leaves room for turns in flight.
  cacheMiB: 256
  # A replica that is replaced takes requests for this long, until every node has dropped it.
  preStopSeconds: 5
  # Its requests and streams then get this long to finish. It ends as soon as they have.
  drainSeconds: 600
  # Empty spreads the replicas over nodes where it can. The labelSelector can be left out.
  topologySpreadConstraints: []
  extraEnv: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# `clawvm-worker`
worker:
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  # As for the server.
  cacheMiB: 256
  # Such as CLAWVM_SUMMARY_URL: see docs/workers.md.
  extraEnv: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# Search by meaning, for the service and the workers: see docs/remembering.md.
embedding:
  # Empty for none. With no url each Pod downloads and runs it, and the image has to be built with
  # --build-arg EXTRAS=server,mcp,onnx.
  model: ""
  # An OpenAI-compatible base URL.
  url: ""
  # A Secret that holds CLAWVM_EMBEDDING_KEY.
  existingSecret: ""

service:
  # LoadBalancer publishes /metrics too, which needs no token, so limit it with the ranges below.
  type: ClusterIP
  port: 8080
  annotations: {}
  loadBalancerSourceRanges: []

# A URL, or a Secret that holds one, replaces the bundled Redis with yours: see docs/redis.md.
# Each install or upgrade copies the URL into the Secret FULLNAME-agent, and so into Helm's record of
# the release. Under `helm template` it cannot read a Secret, so agents must name yours instead.
# Sentinel and Cluster answer with their nodes' own addresses, which every Pod must be able to reach.
externalRedis:
  # redis://host, redis+sentinel://host,host/NAME or redis+cluster://host,host; rediss for TLS.
  url: ""
  existingSecret: ""
  # The key that holds the URL.
  key: CLAWVM_URL
  # How many replicas must have a commit before it is acknowledged.
  waitReplicas: 0
  # A private authority to trust for rediss, from a Secret or a ConfigMap. An agent that goes
  # straight to Redis mounts it too, and sets CLAWVM_REDIS_CA to its path.
  ca:
    existingSecret: ""
    existingConfigMap: ""
    key: ca.crt
  # Another Redis, plain or under Sentinel, for the workers' job queue. A cluster needs one.
  queue:
    url: ""
    existingSecret: ""
    key: CLAWVM_QUEUE_URL

redis:
  image:
    repository: redis
    tag: "7.2-alpine"
    pullPolicy: IfNotPresent
  # Empty generates one, which is kept through upgrades and an uninstall. Your own needs 16 or more
  # of A-Za-z0-9._~-. Changing it causes a short outage, and agents that use Redis need a restart.
  password: ""
  # always syncs each write before it is acknowledged. everysec is faster, and a power cut can lose
  # the last two seconds.
  appendfsync: always
  # Of the memory limit. The rest is for rewriting the append-only file, which forks.
  maxmemoryPercent: 60
  resources:
    requests: {cpu: 250m}
    # In Mi or Gi. Kubernetes requests as much, unless you set less.
    limits: {memory: 2Gi}
  # Kubernetes does not let an upgrade change these two. To grow the volume, edit its claim.
  # Give it four times the memory limit: the append-only file doubles between rewrites, and a
  # rewrite makes a second one.
  persistence:
    size: 8Gi
    storageClass: ""
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

tracing:
  # An OTLP/HTTP collector, such as http://collector.monitoring:4318.
  # Empty means the bundled Jaeger if it is enabled, and otherwise no export.
  endpoint: ""
  # More OTEL_* variables, for the service, the workers and the agents.
  env: {}
  # Where the inspector links a turn's trace, such as https://jaeger.example/trace/{trace_id}.
  traceUrl: ""

# For trying things out: it keeps traces in memory, and has no login.
jaeger:
  enabled: false
  image:
    repository: jaegertracing/jaeger
    tag: "2.10.0"
    pullPolicy: IfNotPresent
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

# For the model proxy, it must not buffer responses, and must wait as long as proxy.timeoutSeconds.
ingress:
  enabled: false
  className: ""
  host: ""
  # "/" adds the inspector and the API's docs. /metrics is never published: it needs no token.
  paths: [/v1]
  tlsSecret: ""
  annotations: {}

# Of the service, by processor use.
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 8
  targetCPUUtilizationPercentage: 70

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  # Those that your Prometheus selects ServiceMonitors by.
  labels: {}
  relabelings: []
  metricRelabelings: []

# A PrometheusRule with the alerts in files/alerts.yaml.
alerts:
  enabled: false
  # Of the object, for Prometheus's ruleSelector.
  labels: {}
  # Of each alert, for routing.
  ruleLabels: {}
  # The names of alerts to leave out. To change a threshold, put your own alert in extraObjects.
  disabled: []

# A ConfigMap with files/dashboard.json, for Grafana's sidecar. To import that file or
# files/alerts.yaml by hand, replace NAMESPACE and FULLNAME-server with your namespace and job labels.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# Admits Pods labelled FULLNAME-agent: "http" to the service, and "redis" to Redis as well.
# It takes a network plugin that enforces policies. Traffic inside the cluster is not encrypted.
networkPolicy:
  enabled: true
  # Selectors of the other namespaces whose labelled Pods count too. Copy the agents' Secret there.
  agentNamespaces: []
  # More peers for the service alone.
  serviceFrom: []
  # Admitted with ingress.enabled. A cloud's load balancer needs an ipBlock instead.
  ingressFrom:
    - namespaceSelector: {}
      podSelector:
        matchExpressions:
          - key: app.kubernetes.io/name
            operator: In
            values: [ingress-nginx, rke2-ingress-nginx, nginx-ingress, traefik, haproxy-ingress, kubernetes-ingress, contour, kong]
  # Admitted with serviceMonitor.enabled.
  prometheusFrom:
    - namespaceSelector: {}
      podSelector:
        matchExpressions:
          - {key: app.kubernetes.io/name, operator: In, values: [prometheus, prometheus-agent]}
  # Lets the release's Pods reach only DNS, each other and what is listed here.
  egress:
    enabled: false
    # Empty allows port 53 anywhere, as a node's own DNS cache needs.
    dnsTo: []
    # Port 443 outside the private ranges: model providers, buckets and an identity provider.
    publicHttps: true
    # More egress rules: for an external Redis, a collector, a model inside your network, or a
    # node's metadata service if workload identity uses it.
    # As [{to: [{ipBlock: {cidr: 10.20.0.0/24}}], ports: [{port: 6380}]}].
    rules: []
