# For `promtool test rules`, against the rules of a release named clawvm in the namespace default.
# Each case asks for all the alerts that fire, so it also shows that no other does.
rule_files: [rules.yaml]
tests:
  - name: a healthy release, with one replica down, no maxmemory, and a neighbour in trouble
    interval: 1m
    input_series:
      - {series: &up 'up{namespace="default",job="clawvm-server",pod="a"}', values: 1x500}
      - {series: 'up{namespace="default",job="clawvm-server",pod="b"}', values: 0x500}
      - {series: &redis 'clawvm_redis_up{namespace="default",job="clawvm-server",pod="a"}', values: 1x500}
      - {series: 'clawvm_redis_up{namespace="default",job="clawvm-server",pod="b"}', values: 0x500}
      - {series: 'clawvm_redis_up{namespace="other",job="clawvm-server"}', values: 0x500}
      - {series: &used 'clawvm_redis_memory_used_bytes{namespace="default",job="clawvm-server"}', values: 99x500}
      - {series: &max 'clawvm_redis_memory_max_bytes{namespace="default",job="clawvm-server"}', values: 0x500}
      - {series: &age 'clawvm_outbox_age_seconds{namespace="default",job="clawvm-server"}', values: 2x500}
      - {series: &ok 'clawvm_http_requests_total{namespace="default",job="clawvm-server",route="/v1/mcp",status="200"}', values: 0+100x500}
      - {series: &failed 'clawvm_http_requests_total{namespace="default",job="clawvm-server",route="/v1/mcp",status="503"}', values: 0+1x500}
      - {series: 'clawvm_http_requests_total{namespace="default",job="clawvm-server",route="/readyz",status="503"}', values: 0+50x500}
      - {series: &quick 'clawvm_turn_seconds_bucket{namespace="default",job="clawvm-server",le="1.0"}', values: 0+100x500}
      - {series: &slow 'clawvm_turn_seconds_bucket{namespace="default",job="clawvm-server",le="10.0"}', values: 0+100x500}
      - {series: &all 'clawvm_turn_seconds_bucket{namespace="default",job="clawvm-server",le="+Inf"}', values: 0+100x500}
      - {series: &stored 'clawvm_tenant_stored_bytes{namespace="default",job="clawvm-server",tenant="shop"}', values: 50x500}
      - {series: &limit 'clawvm_tenant_stored_bytes_limit{namespace="default",job="clawvm-server",tenant="shop"}', values: 100x500}
      - {series: 'clawvm_tenant_stored_bytes{namespace="default",job="clawvm-server",tenant="no-limit"}', values: 900x500}
      - {series: &due 'kube_cronjob_status_last_schedule_time{namespace="default",cronjob="clawvm-backup"}', values: 1000x500}
      - {series: &done 'kube_cronjob_status_last_successful_time{namespace="default",cronjob="clawvm-backup"}', values: 1060x500}
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 7h, exp_samples: []}

  - name: no replica is scraped
    interval: 1m
    input_series: [{series: *up, values: 1x9 0x20}]
    promql_expr_test:
      - {expr: *firing, eval_time: 12m, exp_samples: []}
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="ClawVMDown"}', value: 1}]}

  - name: Redis restarts, and later stays down
    interval: 1m
    input_series:
      - {series: *up, values: 1x30}
      - {series: *redis, values: 1 0 1x7 0x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - {expr: *firing, eval_time: 15m, exp_samples: [{labels: '{alertname="ClawVMRedisDown"}', value: 1}]}

  - name: Redis fills
    interval: 1m
    input_series:
      - {series: *up, values: 1x60}
      - {series: *used, values: 90x29 99x30}
      - {series: *max, values: 100x60}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [&filling {labels: '{alertname="ClawVMRedisFilling"}', value: 1}]}
      - {expr: *firing, eval_time: 35m, exp_samples: [*filling, {labels: '{alertname="ClawVMRedisFull"}', value: 1}]}

  - name: the workers stop
    interval: 1m
    input_series:
      - {series: *up, values: 1x30}
      - {series: *age, values: 0+60x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="ClawVMWorkersBehind"}', value: 1}]}

  - name: a tenth of the requests fail
    interval: 1m
    input_series:
      - {series: *up, values: 1x30}
      - {series: *ok, values: 0+90x30}
      - {series: *failed, values: 0+10x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="ClawVMRequestsFailing"}', value: 1}]}

  - name: a twentieth of the turns are slow
    interval: 1m
    input_series:
      - {series: *up, values: 1x30}
      - {series: *quick, values: 0+95x30}
      - {series: *slow, values: 0+100x30}
      - {series: *all, values: 0+100x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 25m, exp_samples: [{labels: '{alertname="ClawVMTurnsSlow"}', value: 1}]}

  - name: a tenant nears its limit
    interval: 1m
    input_series:
      - {series: *up, values: 1x30}
      - {series: *stored, values: 95x30}
      - {series: *limit, values: 100x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="ClawVMTenantNearLimit"}', value: 1}]}

  - name: the last backup failed
    interval: 1m
    input_series:
      - {series: *up, values: 1x500}
      - {series: *due, values: 90000x500}
      - {series: *done, values: 1060x500}
    promql_expr_test:
      - {expr: *firing, eval_time: 1h, exp_samples: []}
      - {expr: *firing, eval_time: 7h, exp_samples: &backup [{labels: '{alertname="ClawVMBackupFailing"}', value: 1}]}

  - name: no backup has ever succeeded
    interval: 1m
    input_series:
      - {series: *up, values: 1x500}
      - {series: *due, values: 90000x500}
    promql_expr_test:
      - {expr: *firing, eval_time: 7h, exp_samples: *backup}
