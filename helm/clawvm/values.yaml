# No image is published: docs/operations.md says how to build and push one.
image:
  repository: clawvm
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# As [{name: my-registry}].
imagePullSecrets: []

auth:
  # One token is generated for each name, and kept from one upgrade to the next.
  # The role is read, agent or admin; `user` binds a token to one user. Null removes a token.
  tokens:
    admin: {namespace: default, role: admin}
    agent: {namespace: default, role: agent}
  # The token that the agents' Secret holds.
  agentToken: agent
  # A Secret of your own with the key CLAWVM_TOKENS. No token is generated then.
  existingSecret: ""

# CLAWVM_PLUGINS for the service and the workers, as module:function. The image must hold the module.
plugins: ""
# Erase sessions idle this long, such as 30d. Empty keeps them for ever.
retention: ""

# The service's model proxy: see docs/proxy.md. It is off until it has an upstream.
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

# `clawvm serve`
server:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 384Mi}
    limits: {memory: 1Gi}
  # The cache of sessions and memory. A quarter of the memory limit leaves room for turns in flight.
  cacheMiB: 256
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
  # Empty for none. With no url it runs in each Pod, in an image built with the onnx extra.
  model: ""
  # An OpenAI-compatible base URL.
  url: ""
  # A Secret that holds CLAWVM_EMBEDDING_KEY.
  existingSecret: ""

service:
  type: ClusterIP
  port: 8080
  annotations: {}

# A URL, or a Secret that holds one, replaces the bundled Redis with yours: see docs/redis.md.
externalRedis:
  # redis://host, redis+sentinel://host,host/NAME or redis+cluster://host,host; rediss for TLS.
  url: ""
  existingSecret: ""
  # The key that holds the URL.
  key: CLAWVM_URL
  # How many replicas must have a commit before it is acknowledged.
  waitReplicas: 0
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
  # Empty generates one, which is kept through upgrades and an uninstall.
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
  # Kubernetes does not let an upgrade change these two.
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

ingress:
  enabled: false
  className: ""
  host: ""
  # Not "/", which would publish /metrics: that needs no token.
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
  labels: {}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# Admits Pods labelled FULLNAME-agent: "http" to the service, and "redis" to Redis as well.
# Outgoing traffic, such as the proxy's, is not restricted.
networkPolicy:
  enabled: true
  # Selectors of the other namespaces whose labelled Pods count too.
  agentNamespaces: []
  # More peers for the service alone, such as an ingress controller or Prometheus.
  serviceFrom: []
