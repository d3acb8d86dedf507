# What follows the line `spec:` is also a rules file for a plain Prometheus, so keep it last.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: samehand
  labels:
    app.kubernetes.io/name: samehand
spec:
  groups:
    - name: samehand
      rules:
        - alert: SamehandDown
          expr: absent(up{job="samehand"} == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No replica answers, or Prometheus's key is refused.
        - alert: SamehandStoreDown
          expr: min by (namespace) (samehand_store_up) == 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: A replica cannot reach the database, so authors and jobs give 503.
        - alert: SamehandFaults
          expr: |
            sum by (namespace) (rate(samehand_requests_total{status="500"}[10m]))
              / sum by (namespace) (rate(samehand_requests_total{route=~"/v1/.*"}[10m])) > 0.01
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: Over 1% of requests end in a fault. The log has the cause.
        - alert: SamehandOverloaded
          expr: |
            sum by (namespace) (rate(samehand_refusals_total{code="overloaded"}[10m]))
              / sum by (namespace) (rate(samehand_requests_total{route=~"/v1/.*"}[10m])) > 0.05
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Over 5% of requests are turned away. Add replicas or cores.
        - alert: SamehandSlow
          expr: |
            histogram_quantile(0.95, sum by (namespace, le) (
              rate(samehand_request_seconds_bucket{route="/v1/verify"}[10m]))) > 10
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: One verification in twenty takes over 10 seconds.
        - alert: SamehandJobsWaiting
          expr: max by (namespace) (samehand_oldest_queued_job_seconds) > 3600
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: A scan job has waited for over an hour. Each replica runs one at a time.
        - alert: SamehandDecodersFailing
          expr: sum by (namespace) (increase(samehand_decoder_failures_total[30m])) > 5
          labels: {severity: warning}
          annotations:
            summary: Decoders keep crashing or hanging, from bad files or too little memory.
        - alert: SamehandNetworkRestarting
          expr: sum by (namespace) (rate(samehand_network_retries_total[10m])) > 0
          for: 20m
          labels: {severity: warning}
          annotations:
            summary: The process that runs the network keeps dying. Check the memory limit.
        - alert: SamehandModelsDiffer
          expr: count by (namespace) (count by (namespace, model) (samehand_model_info)) > 1
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: Replicas serve different models, so they refuse each other's embeddings.
        # The widest gap between two cumulative distributions: the last day's and the week's before.
        - alert: SamehandScoresDrifted
          expr: |
            max by (namespace, route) (abs(
              sum by (namespace, route, le) (increase(samehand_score_bucket[1d]))
                / ignoring (le) group_left ()
              (sum by (namespace, route) (increase(samehand_score_bucket{le="+Inf"}[1d])) > 200)
              -
              sum by (namespace, route, le) (increase(samehand_score_bucket[7d] offset 1d))
                / ignoring (le) group_left ()
              (sum by (namespace, route) (increase(samehand_score_bucket{le="+Inf"}[7d] offset 1d)) > 200)
            )) > 0.25
          for: 1h
          labels: {severity: info}
          annotations:
            summary: Scores have shifted. Check that the calibration fits the new material.
