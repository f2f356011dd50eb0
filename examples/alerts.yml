# Example Prometheus alert rules. They expect the nodes to be scraped under the job "kiwi-fabric".
groups:
  - name: kiwi-fabric
    rules:
      - alert: KiwiOpenGaps
        expr: max(kiwi_open_gaps) > 0
        labels: { severity: page }
        annotations:
          summary: '{{ $value }} gaps need an operator. GET /api/gaps lists them.'

      - alert: KiwiNodeDown
        expr: up{job="kiwi-fabric"} == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: '{{ $labels.instance }} does not respond. Unless it is scraped with KIWI_API_KEY, its database may be unavailable.'

      - alert: KiwiDatabaseUnavailable
        expr: up{job="kiwi-fabric"} == 1 unless on (instance) kiwi_open_gaps
        for: 1m
        labels: { severity: page }
        annotations:
          summary: '{{ $labels.instance }} cannot read its database.'

      - alert: KiwiQueueUnavailable
        expr: up{job="kiwi-fabric"} == 1 unless on (instance) kiwi_queue_depth
        for: 1m
        labels: { severity: page }
        annotations:
          summary: '{{ $labels.instance }} cannot reach its queue, so sagas are stored and not run.'

      - alert: KiwiRejectingRequests
        expr: sum by (code) (increase(kiwi_errors_total{code=~"INTERNAL|UNAVAILABLE|TOO_MANY_SAGAS"}[5m])) > 0
        labels: { severity: page }
        annotations:
          summary: 'Requests are failing with {{ $labels.code }}.'

      - alert: KiwiSagasFailing
        expr: sum(rate(kiwi_sagas_total{status!="succeeded"}[10m])) / sum(rate(kiwi_sagas_total[10m])) > 0.2
        for: 10m
        labels: { severity: warn }
        annotations:
          summary: '{{ $value | humanizePercentage }} of sagas do not succeed.'

      - alert: KiwiQueueBehind
        expr: max by (source) (kiwi_queue_lag_seconds) > 60
        for: 5m
        labels: { severity: warn }
        annotations:
          summary: 'Steps of {{ $labels.source }} wait {{ $value | humanizeDuration }} for a worker.'

      - alert: KiwiLongRetries
        expr: max by (source) (kiwi_retry_age_seconds) > 900
        labels: { severity: warn }
        annotations:
          summary: 'Steps of {{ $labels.source }} have been retrying for {{ $value | humanizeDuration }}. After 24 hours they become gaps.'

      - alert: KiwiSlowSource
        expr: histogram_quantile(0.95, sum by (source, le) (rate(kiwi_step_duration_seconds_bucket[10m]))) > 10
        for: 10m
        labels: { severity: warn }
        annotations:
          summary: 'One step in twenty on {{ $labels.source }} takes over 10 s.'

      - alert: KiwiNearlyFull
        expr: max(kiwi_unfinished_sagas / kiwi_unfinished_sagas_limit) > 0.8
        labels: { severity: warn }
        annotations:
          summary: 'Unfinished sagas are at {{ $value | humanizePercentage }} of KIWI_MAX_UNFINISHED_SAGAS.'

      - alert: KiwiReceiptsNotPruned
        expr: max by (source) (min_over_time(kiwi_unpruned_sagas[1h])) > 10000
        for: 1h
        labels: { severity: warn }
        annotations:
          summary: "Old receipts are accumulating in {{ $labels.source }}. The workers' logs give the cause."

      - alert: KiwiQueriesFailing
        expr: sum(rate(kiwi_queries_total{status="failed"}[15m])) / sum(rate(kiwi_queries_total[15m])) > 0.5
        for: 15m
        labels: { severity: warn }
        annotations:
          summary: '{{ $value | humanizePercentage }} of queries fail. GET /api/query-log?status=failed lists them.'
