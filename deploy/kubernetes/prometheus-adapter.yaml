# Values for prometheus-adapter's Helm chart. They give the autoscaler its metric.
rules:
  custom:
    - seriesQuery: gridsnip_stage_seconds_count{stage="queue",namespace!="",pod!=""}
      resources:
        overrides:
          namespace: {resource: namespace}
          pod: {resource: pod}
      name: {matches: .*, as: gridsnip_queue_seconds}
      # The floor makes an idle replica's wait 0 and not NaN, which would stop scaling down.
      metricsQuery: >-
        sum by (<<.GroupBy>>)
        (rate(gridsnip_stage_seconds_sum{stage="queue",<<.LabelMatchers>>}[2m]))
        / clamp_min(sum by (<<.GroupBy>>)
        (rate(gridsnip_stage_seconds_count{stage="queue",<<.LabelMatchers>>}[2m])), 0.001)
