# Every ingress serves the same laneway_fleet_* values, so they are combined with max, never with sum.
# docs/observability.md repeats each `runbook` line.
groups:
  - name: laneway
    rules:
      - alert: LanewayNoIngress
        expr: absent(up{job="laneway-ingress"} == 1)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No ingress answers, so no message comes in and the other alerts are blind.
          runbook: Read the log of ingress. A wrong setting stops it at start, and is named there.

      - alert: LanewayProcessDown
        expr: up{job=~"laneway-(ingress|worker)"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          runbook: Read its log, and restart it. Its work has gone to the others.

      - alert: LanewayRedisUnreachable
        expr: max(laneway_fleet_redis_up) == 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: No ingress reaches Redis, and webhooks get 503.
          runbook: Bring Redis back; everything resumes by itself. `/readyz` on port 9464 gives the reason.

      - alert: LanewayRedisMemoryHigh
        expr: max(laneway_fleet_redis_used_bytes) / max(laneway_fleet_redis_watermark_bytes > 0) > 0.8
        labels: { severity: warning }
        annotations:
          summary: Redis is past 80% of the level at which new messages are refused.
          runbook: Raise `maxmemory`, or set `session.maintenance.pruneAfter`.

      - alert: LanewayRedisFull
        expr: max(laneway_fleet_redis_used_bytes) >= max(laneway_fleet_redis_watermark_bytes > 0)
        labels: { severity: critical }
        annotations:
          summary: Redis is at its watermark, and new messages are refused.
          runbook: Run `CONFIG SET maxmemory` with more, or delete sessions. Platforms redeliver for a limited time.

      - alert: LanewayNoWorkers
        expr: max(laneway_fleet_workers) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No worker takes jobs. Messages are stored, and not answered.
          runbook: Start a worker. If it exits, its log names the setting or the handler at fault.

      - alert: LanewayWorkersBehind
        expr: max by (queue) (laneway_fleet_unclaimed_oldest_wait_seconds) > 10 and on () max(laneway_fleet_workers) > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Due {{ $labels.queue }} jobs wait for a worker."
          runbook: Add workers, or raise `worker.maxJobs` if they have CPU to spare.

      - alert: LanewayLaneFull
        expr: max by (lane) (laneway_fleet_lane_oldest_wait_seconds) > 30 and on () max(laneway_fleet_workers) > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Sessions wait for a slot in the lane {{ $labels.lane }}."
          runbook: Raise the lane's `maxConcurrent`, if the model's quota allows. More workers help only while jobs are unclaimed.

      - alert: LanewayRunsFailing
        expr: >-
          sum(rate(laneway_runs_total{outcome=~"error|timeout|empty|crashed"}[5m]))
          / sum(rate(laneway_runs_total[5m])) > 0.1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: More than a tenth of turns end with a notice in place of an answer.
          runbook: Look for `the agent failed` in the workers' logs, and check the model's status and key.

      - alert: LanewayWebhooksRefused
        expr: >-
          sum by (channel) (rate(laneway_webhook_requests_total{status!="200"}[5m]))
          / sum by (channel) (rate(laneway_webhook_requests_total[5m])) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "More than a quarter of {{ $labels.channel }} webhooks are refused."
          runbook: For 401, compare the webhook's secret with the platform's. For 503, look at Redis.

      - alert: LanewayBridgeDown
        expr: max by (channel, account) (laneway_fleet_bridge_state{state="connected"}) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.channel }}/{{ $labels.account }} is not connected, and receives nothing."
          runbook: Look for `the bridge broke off` in the logs of ingress, and run `laneway doctor`.

      - alert: LanewayCredentialsRefused
        expr: sum by (channel) (increase(laneway_send_retries_total{cause="credentials"}[10m])) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.channel }} refuses the bot's token, and replies are parked."
          runbook: Set the new token and restart both roles. Parked replies are kept for 24 hours.

      - alert: LanewayOutboxesParked
        expr: max(laneway_fleet_parked_outboxes) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Replies have been waiting for a platform for 15 minutes.
          runbook: See the retries by cause. Replies go out by themselves once the platform takes them.

      - alert: LanewayDeadLetters
        expr: max by (channel) (increase(laneway_fleet_dead_letters_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "A turn or a reply on {{ $labels.channel }} was given up."
          runbook: Run `laneway dead-letters list`, mend the cause, and retry or drop them.

      - alert: LanewayPossibleDuplicates
        expr: max by (channel) (increase(laneway_fleet_possible_duplicates_total[15m])) > 5
        labels: { severity: warning }
        annotations:
          summary: "Sends to {{ $labels.channel }} often get no response, so people may see messages twice."
          runbook: Check the network to the platform, and whether workers are being killed.

      - alert: LanewayMessagesDropped
        expr: max by (reason) (increase(laneway_fleet_dropped_total{reason=~"old|new|summarize"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: A session's queue was full, and messages were dropped.
          runbook: Raise `messages.queue.cap`, or find out why that session's turns are slow.

      - alert: LanewayTakeovers
        expr: max(increase(laneway_fleet_takeovers_total[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Workers keep dying or stalling with jobs in hand.
          runbook: Look for out-of-memory kills, CPU throttling, and a grace period shorter than the drain.

      - alert: LanewayEventLoopSlow
        expr: rate(laneway_event_loop_lag_seconds_sum[5m]) > 0.25
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The event loop of {{ $labels.instance }} is behind for a quarter of the time."
          runbook: If its log says `the event loop is blocked`, mend the code that it names. Otherwise add replicas.

      - alert: LanewayQuotaLow
        expr: min by (provider) (laneway_fleet_quota_left_ratio) < 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Less than a tenth of the quota at {{ $labels.provider }} is left."
          runbook: Run `laneway status --usage`. Raise the quota, add a fallback model, or lower `maxConcurrent`.
