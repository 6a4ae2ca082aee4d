# TidemarkOutOfMemory.

rule_files: [../recording-rules.yml, ../alert-rules.yml]
group_eval_order: [tidemark-pools, tidemark-caches, tidemark-locality, tidemark-gpus, tidemark-alerts]

tests:
  - name: fires on one refusal, and then ends
    interval: 1m
    input_series:
      # The program catches it.
      - series: tidemark_ooms_total{instance="goes-on", kind="device"}
        values: 0x29 1x30
      # It lives to see one more scrape.
      - series: tidemark_ooms_total{instance="dies", kind="device"}
        values: 0x29 1 stale
      # It restarts, and is refused at once.
      - series: tidemark_ooms_total{instance="again", kind="device"}
        values: 0 5x27 stale 1x30
      # One of two ranks, before its first scrape.
      - series: tidemark_ooms_total{instance="run", rank="0", kind="device"}
        values: _x29 1x30
      - series: tidemark_ooms_total{instance="run", rank="1", kind="device"}
        values: _x29 0x30
    promql_expr_test:
      - expr: count by (instance, rank) (ALERTS{alertname="TidemarkOutOfMemory", alertstate="firing"})
        eval_time: 28m
        exp_samples: []
      - expr: count by (instance, rank) (ALERTS{alertname="TidemarkOutOfMemory", alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{instance="goes-on"}', value: 1}
          - {labels: '{instance="dies"}', value: 1}
          - {labels: '{instance="again"}', value: 1}
          - {labels: '{instance="run", rank="0"}', value: 1}
      - expr: count by (instance, rank) (ALERTS{alertname="TidemarkOutOfMemory", alertstate="firing"})
        eval_time: 42m
        exp_samples: []

  - name: stays quiet on what only looks like it
    interval: 1m
    input_series:
      # Its counter goes back to 0.
      - series: tidemark_ooms_total{instance="restart", kind="device"}
        values: 0 3x28 stale _ 0x29
      # Its refusals were long ago, and a few scrapes fail.
      - series: tidemark_ooms_total{instance="idle", kind="device"}
        values: 0 3x28 stale _x3 3x26
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="TidemarkOutOfMemory"}[45m])
        eval_time: 1h
        exp_samples: []
