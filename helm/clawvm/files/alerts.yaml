# The chart fills in the two names in capitals. A ServiceMonitor's job is its Service's name.
groups:
  - name: clawvm
    rules:
      - alert: ClawVMDown
        expr: absent(up{namespace="NAMESPACE", job="FULLNAME-server"} == 1)
        for: 5m
        labels: {severity: critical, namespace: "NAMESPACE"}
        annotations:
          summary: No replica of the service answers Prometheus.
          description: Check the Pods of FULLNAME-server, and that the network policy admits Prometheus.

      - alert: ClawVMRedisDown
        expr: max by (namespace, job) (clawvm_redis_up{namespace="NAMESPACE", job="FULLNAME-server"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of the service reaches Redis.
          description: Run clawvm doctor in a worker's Pod.

      - alert: ClawVMRedisFilling
        expr: >-
          max by (namespace, job) (
          clawvm_redis_memory_used_bytes{namespace="NAMESPACE", job="FULLNAME-server"}
          / (clawvm_redis_memory_max_bytes{namespace="NAMESPACE", job="FULLNAME-server"} > 0)
          ) > 0.85
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Redis uses over 85% of its maxmemory.
          description: The archive is off or not keeping up. Check that the workers can write to it, or give Redis more memory.

      - alert: ClawVMRedisFull
        expr: >-
          max by (namespace, job) (
          clawvm_redis_memory_used_bytes{namespace="NAMESPACE", job="FULLNAME-server"}
          / (clawvm_redis_memory_max_bytes{namespace="NAMESPACE", job="FULLNAME-server"} > 0)
          ) > 0.97
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Redis is at its maxmemory, where turns fail with STORE_FULL.
          description: Run clawvm archive in a worker's Pod, or give Redis more memory.

      - alert: ClawVMWorkersBehind
        expr: max by (namespace, job) (clawvm_outbox_age_seconds{namespace="NAMESPACE", job="FULLNAME-server"}) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Work has waited over five minutes for a worker.
          description: Check the Pods of FULLNAME-worker, or add some. A release with no workers can list this alert in alerts.disabled.

      - alert: ClawVMRequestsFailing
        expr: >-
          sum by (namespace, job) (rate(clawvm_http_requests_total{namespace="NAMESPACE", job="FULLNAME-server", route=~"/v1/.*", status=~"5.."}[5m]))
          / sum by (namespace, job) (rate(clawvm_http_requests_total{namespace="NAMESPACE", job="FULLNAME-server", route=~"/v1/.*"}[5m]))
          > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of requests get a 5xx.
          description: The service's log has each one's code. The proxy passes on its upstream's errors too.

      - alert: ClawVMTurnsSlow
        expr: >-
          histogram_quantile(0.99, sum by (namespace, job, le) (
          rate(clawvm_turn_seconds_bucket{namespace="NAMESPACE", job="FULLNAME-server"}[5m])
          )) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One turn in a hundred takes over a second to assemble.
          description: Add replicas of the service, or raise server.cacheMiB.

      - alert: ClawVMTenantNearLimit
        expr: >-
          max by (namespace, job, tenant) (
          clawvm_tenant_stored_bytes{namespace="NAMESPACE", job="FULLNAME-server"}
          / clawvm_tenant_stored_bytes_limit{namespace="NAMESPACE", job="FULLNAME-server"}
          ) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A tenant stores over 90% of the bytes that it may.
          description: At the limit its writes are refused. Raise the limit, or shorten its retention.

      # These two metrics are kube-state-metrics'.
      - alert: ClawVMBackupFailing
        expr: >-
          max by (namespace, cronjob) (kube_cronjob_status_last_schedule_time{namespace="NAMESPACE", cronjob="FULLNAME-backup"})
          unless max by (namespace, cronjob) (kube_cronjob_status_last_successful_time{namespace="NAMESPACE", cronjob="FULLNAME-backup"})
          >= max by (namespace, cronjob) (kube_cronjob_status_last_schedule_time{namespace="NAMESPACE", cronjob="FULLNAME-backup"})
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: A backup was due six hours ago, and none has succeeded since.
          description: Read the log of the last Job of FULLNAME-backup.
