# TidemarkLocalityFaults.

rule_files: [../recording-rules.yml, ../alert-rules.yml]
group_eval_order: [tidemark-pools, tidemark-caches, tidemark-locality, tidemark-gpus, tidemark-alerts]

tests:
  - name: fires on one pointer that cannot be used, and then ends
    interval: 1m
    input_series:
      # One of each, after half an hour.
      - series: tidemark_locality_checks_total{instance="linked", verdict="pageable"}
        values: 0x29 1x30
      - series: tidemark_locality_checks_total{instance="linked", verdict="other_device"}
        values: 0x29 1x30
      - series: tidemark_locality_checks_total{instance="linked", verdict="freed"}
        values: 0x29 1x30
      - series: tidemark_locality_checks_total{instance="linked", verdict="out_of_bounds"}
        values: 0x29 1x30
      - series: tidemark_locality_checks_total{instance="linked", verdict="unknown"}
        values: 0x29 1x30
      # One of two ranks, before its first scrape.
      - series: tidemark_locality_checks_total{instance="run", rank="0", verdict="freed"}
        values: _x29 1x30
      - series: tidemark_locality_checks_total{instance="run", rank="1", verdict="freed"}
        values: _x29 0x30
    promql_expr_test:
      - expr: count by (instance, rank) (ALERTS{alertname="TidemarkLocalityFaults", alertstate="firing"})
        eval_time: 28m
        exp_samples: []
      - expr: count by (instance, rank, verdict) (ALERTS{alertname="TidemarkLocalityFaults", alertstate="firing"})
        eval_time: 32m
        exp_samples:
          - {labels: '{instance="linked", verdict="pageable"}', value: 1}
          - {labels: '{instance="linked", verdict="other_device"}', value: 1}
          - {labels: '{instance="linked", verdict="freed"}', value: 1}
          - {labels: '{instance="linked", verdict="out_of_bounds"}', value: 1}
          - {labels: '{instance="linked", verdict="unknown"}', value: 1}
          - {labels: '{instance="run", rank="0", verdict="freed"}', value: 1}
      - expr: count by (instance, rank) (ALERTS{alertname="TidemarkLocalityFaults", alertstate="firing"})
        eval_time: 42m
        exp_samples: []

  - name: stays quiet on what only looks like it
    interval: 1m
    input_series:
      # Kernels can use all of these.
      - series: tidemark_locality_checks_total{instance="busy", verdict="local"}
        values: 0+1000x60
      - series: tidemark_locality_checks_total{instance="busy", verdict="peer"}
        values: 0+1000x60
      - series: tidemark_locality_checks_total{instance="busy", verdict="pinned_host"}
        values: 0+1000x60
      - series: tidemark_locality_checks_total{instance="busy", verdict="managed"}
        values: 0+1000x60
      # Its counter goes back to 0.
      - series: tidemark_locality_checks_total{instance="restart", verdict="freed"}
        values: 0 7x28 stale _ 0x29
      # Its faults were long ago, and a few scrapes fail.
      - series: tidemark_locality_checks_total{instance="idle", verdict="freed"}
        values: 0 7x28 stale _x3 7x26
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="TidemarkLocalityFaults"}[45m])
        eval_time: 1h
        exp_samples: []
