groups:
  - name: naim-service
    rules:
      - alert: NaimDown
        expr: up{job="naim"} == 0 or naim_replicas{deployment="predictor"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The service cannot be scraped, or no predictor is running.
      - alert: NaimFailingRequests
        expr: >-
          sum(rate(naim_requests_total{route=~"/v1/.*", status=~"5.."}[5m]))
          / sum(rate(naim_requests_total{route=~"/v1/.*"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: More than 1 % of requests fail with a 5xx status.
      - alert: NaimOverloaded
        expr: >-
          sum(rate(naim_requests_total{status="429"}[5m]))
          / sum(rate(naim_requests_total{route=~"/v1/.*"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than 5 % of requests are refused for load. Raise max_replicas.
      - alert: NaimSlowPredictions
        expr: histogram_quantile(0.95, sum by (le) (rate(naim_request_seconds_bucket{route="/v1/predict"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The 95th percentile of prediction latency is above one second.
      - alert: NaimStateUnreadable
        expr: naim_state_readable == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The state folder cannot be read, so jobs and audits stand still.
      - alert: NaimJobFailed
        expr: naim_jobs{state="failed"} > naim_jobs{state="failed"} offset 1h
        labels: {severity: warning}
        annotations:
          summary: A job failed in the last hour. GET /v1/jobs?state=failed says why.
      - alert: NaimInputDrift
        expr: naim_input_drift > 0.25
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: 'Recent values of {{ $labels.column }} differ from the training rows.'
      - alert: NaimUnfamiliarImages
        expr: naim_unfamiliar_images_ratio > 0.2
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: More than a fifth of recent images lie far from the training images.
  - name: naim-audits
    rules:
      - alert: NaimAuditFailed
        expr: naim_audit_verdict{verdict="fail"} == 1
        labels: {severity: critical}
        annotations:
          summary: 'The finding on {{ $labels.attribute }} is beyond its limit in the audit {{ $labels.schedule }}.'
      - alert: NaimAuditInconclusive
        expr: naim_audit_verdict{verdict="inconclusive"} == 1
        labels: {severity: warning}
        annotations:
          summary: 'The audit {{ $labels.schedule }} could not decide on {{ $labels.attribute }}.'
      - alert: NaimAuditUnsettled
        expr: >-
          naim_audit_outcome{verdict="inconclusive"} == 1
          unless on (schedule) naim_audit_verdict{verdict="inconclusive"} == 1
        labels: {severity: warning}
        annotations:
          summary: 'The audit {{ $labels.schedule }} could judge nothing, or too many rows got no score.'
      - alert: NaimAuditOverdue
        expr: naim_audit_overdue_seconds > 6 * 3600
        labels: {severity: warning}
        annotations:
          summary: 'The audit {{ $labels.schedule }} came due over six hours ago and has not finished.'
