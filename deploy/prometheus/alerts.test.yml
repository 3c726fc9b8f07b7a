# promtool test rules deploy/prometheus/alerts.test.yml
# Each case lists all the alerts that fire at a time, so it also shows which stay quiet.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: ingress goes, one replica and then the last
    interval: 1m
    input_series:
      - { series: 'up{job="laneway-ingress",instance="a"}', values: 1 0x9 _x30 }
      - { series: 'up{job="laneway-ingress",instance="b"}', values: 1x9 stale }
      - { series: 'up{job="other"}', values: 0x40 }
    promql_expr_test:
      - { expr: &firing 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})', eval_time: 2m }
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="LanewayProcessDown",instance="a",job="laneway-ingress"}', value: 1 }
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="LanewayNoIngress"}', value: 1 }
  - name: Redis is lost to one ingress, then to both
    interval: 1m
    input_series:
      - &ingress { series: 'up{job="laneway-ingress",instance="a"}', values: 1x40 }
      - { series: 'laneway_fleet_redis_up{instance="a"}', values: 0x20 }
      - { series: 'laneway_fleet_redis_up{instance="b"}', values: 1x9 0x10 }
    promql_expr_test:
      - { expr: *firing, eval_time: 9m }
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - { labels: '{alertname="LanewayRedisUnreachable"}', value: 1 }
  - name: memory warns before messages are refused
    interval: 1m
    input_series:
      - *ingress
      - { series: 'laneway_fleet_redis_used_bytes{instance="a"}', values: 700+10x30 }
      - { series: 'laneway_fleet_redis_used_bytes{instance="b"}', values: 700+10x30 }
      - { series: 'laneway_fleet_redis_watermark_bytes{instance="a"}', values: 900x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 2m }
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - { labels: '{alertname="LanewayRedisMemoryHigh"}', value: 1 }
      - expr: *firing
        eval_time: 19m
        exp_samples:
          - { labels: '{alertname="LanewayRedisMemoryHigh"}', value: 1 }
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="LanewayRedisMemoryHigh"}', value: 1 }
          - { labels: '{alertname="LanewayRedisFull"}', value: 1 }
  - name: Redis has no limit
    interval: 1m
    input_series:
      - *ingress
      - { series: 'laneway_fleet_redis_used_bytes', values: 700x10 }
      - { series: 'laneway_fleet_redis_watermark_bytes', values: 0x10 }
    promql_expr_test:
      - { expr: *firing, eval_time: 5m }
  - name: a backlog blames the lack of workers first
    interval: 1m
    input_series:
      - *ingress
      - { series: 'laneway_fleet_workers', values: 1 0x9 1x10 }
      - { series: 'laneway_fleet_unclaimed_oldest_wait_seconds{queue="turn"}', values: 0 60x20 }
      - { series: 'laneway_fleet_unclaimed_oldest_wait_seconds{queue="control"}', values: 1x20 }
      - { series: 'laneway_fleet_lane_oldest_wait_seconds{lane="main"}', values: 0 60x20 }
      - { series: 'laneway_fleet_lane_oldest_wait_seconds{lane="subagent"}', values: 20x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 1m }
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="LanewayNoWorkers"}', value: 1 }
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="LanewayWorkersBehind",queue="turn"}', value: 1 }
          - { labels: '{alertname="LanewayLaneFull",lane="main"}', value: 1 }
  - name: a few runs fail, then many
    interval: 1m
    input_series:
      - *ingress
      - { series: 'laneway_runs_total{outcome="ok"}', values: 0+100x30 }
      - { series: 'laneway_runs_total{outcome="aborted"}', values: 0+50x30 }
      - { series: 'laneway_runs_total{outcome="error"}', values: 0+5x10 100+50x19 }
    promql_expr_test:
      - { expr: *firing, eval_time: 10m }
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="LanewayRunsFailing"}', value: 1 }
  - name: one channel's secret is wrong
    interval: 1m
    input_series:
      - *ingress
      - { series: 'laneway_webhook_requests_total{channel="slack",status="401"}', values: 0+5x30 }
      - { series: 'laneway_webhook_requests_total{channel="telegram",status="401"}', values: 0+5x30 }
      - { series: 'laneway_webhook_requests_total{channel="telegram",status="200"}', values: 0+50x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 5m }
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="LanewayWebhooksRefused",channel="slack"}', value: 1 }
  - name: a bridge reconnects, and later stays down
    interval: 1m
    input_series:
      - *ingress
      - { series: 'laneway_fleet_bridge_state{channel="signal",account="default",state="connected"}', values: 1 0 1x8 0x10 }
      - { series: 'laneway_fleet_bridge_state{channel="signal",account="default",state="down"}', values: 0x10 1x10 }
    promql_expr_test:
      - { expr: *firing, eval_time: 3m }
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="LanewayBridgeDown",channel="signal",account="default"}', value: 1 }
  - name: a token is revoked
    interval: 1m
    input_series:
      - *ingress
      - { series: 'laneway_send_retries_total{channel="slack",cause="rate_limit"}', values: 0+1x30 }
      - { series: 'laneway_send_retries_total{channel="slack",cause="credentials"}', values: 0x4 1+1x25 }
      - { series: 'laneway_fleet_parked_outboxes', values: 0x4 1x25 }
    promql_expr_test:
      - { expr: *firing, eval_time: 4m }
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - { labels: '{alertname="LanewayCredentialsRefused",channel="slack"}', value: 1 }
      - expr: *firing
        eval_time: 21m
        exp_samples:
          - { labels: '{alertname="LanewayCredentialsRefused",channel="slack"}', value: 1 }
          - { labels: '{alertname="LanewayOutboxesParked"}', value: 1 }
  - name: the first dead letter fires, and passes
    interval: 1m
    input_series:
      - *ingress
      - { series: 'laneway_fleet_dead_letters_total{channel="slack"}', values: 0x4 1x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 4m }
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="LanewayDeadLetters",channel="slack"}', value: 1 }
      - { expr: *firing, eval_time: 25m }
  - name: replicas do not multiply possible duplicates
    interval: 1m
    input_series:
      - *ingress
      - { series: 'laneway_fleet_possible_duplicates_total{channel="slack",instance="a"}', values: 0x4 4x19 12x10 }
      - { series: 'laneway_fleet_possible_duplicates_total{channel="slack",instance="b"}', values: 0x4 4x19 12x10 }
    promql_expr_test:
      - { expr: *firing, eval_time: 10m }
      - expr: *firing
        eval_time: 26m
        exp_samples:
          - { labels: '{alertname="LanewayPossibleDuplicates",channel="slack"}', value: 1 }
  - name: drops that a person asked for are no fault
    interval: 1m
    input_series:
      - *ingress
      - { series: 'laneway_fleet_dropped_total{reason="stop"}', values: 0+1x20 }
      - { series: 'laneway_fleet_dropped_total{reason="old"}', values: 0x9 1x10 }
    promql_expr_test:
      - { expr: *firing, eval_time: 9m }
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - { labels: '{alertname="LanewayMessagesDropped",reason="old"}', value: 1 }
  - name: one crash, then a series
    interval: 1m
    input_series:
      - *ingress
      - { series: 'laneway_fleet_takeovers_total', values: 0 500x14 501+1x24 }
    promql_expr_test:
      - { expr: *firing, eval_time: 17m }
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - { labels: '{alertname="LanewayTakeovers"}', value: 1 }
  - name: one process stalls
    interval: 1m
    input_series:
      - *ingress
      - { series: 'laneway_event_loop_lag_seconds_sum{instance="a"}', values: 0+1x20 }
      - { series: 'laneway_event_loop_lag_seconds_sum{instance="b"}', values: 0+30x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 3m }
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - { labels: '{alertname="LanewayEventLoopSlow",instance="b"}', value: 1 }
  - name: a quota runs low
    interval: 1m
    input_series:
      - *ingress
      - { series: 'laneway_fleet_quota_left_ratio{provider="openai"}', values: 0.5x9 0.05x10 }
    promql_expr_test:
      - { expr: *firing, eval_time: 12m }
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - { labels: '{alertname="LanewayQuotaLow",provider="openai"}', value: 1 }
