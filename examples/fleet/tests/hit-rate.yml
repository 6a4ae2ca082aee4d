# TidemarkHitRateFalling. A busy cache is asked 6,000 times a minute.

rule_files: [../recording-rules.yml, ../alert-rules.yml]
group_eval_order: [tidemark-pools, tidemark-caches, tidemark-locality, tidemark-gpus, tidemark-alerts]

tests:
  - name: fires on a lasting fall
    interval: 1m
    input_series:
      # From every request to three in four, after an hour.
      - series: tidemark_cache_hits_total{instance="falls", cache="device_large"}
        values: 0+6000x59 360000+4500x60
      - series: tidemark_cache_misses_total{instance="falls", cache="device_large"}
        values: 0x59 0+1500x60
      # The same in one rank, which a far busier one would hide in a sum.
      - series: tidemark_cache_hits_total{instance="run", rank="0", cache="device_large"}
        values: 0+6000x59 360000+4500x60
      - series: tidemark_cache_misses_total{instance="run", rank="0", cache="device_large"}
        values: 0x59 0+1500x60
      - series: tidemark_cache_hits_total{instance="run", rank="1", cache="device_large"}
        values: 0+600000x120
      - series: tidemark_cache_misses_total{instance="run", rank="1", cache="device_large"}
        values: 0x120
    promql_expr_test:
      - expr: count by (instance, rank) (ALERTS{alertname="TidemarkHitRateFalling", alertstate="firing"})
        eval_time: 1h10m
        exp_samples: []
      - expr: count by (instance, rank) (ALERTS{alertname="TidemarkHitRateFalling", alertstate="firing"})
        eval_time: 1h25m
        exp_samples:
          - {labels: '{instance="falls"}', value: 1}
          - {labels: '{instance="run", rank="0"}', value: 1}

  - name: stays quiet on what only looks like it
    interval: 1m
    input_series:
      # It starts cold.
      - series: tidemark_cache_hits_total{instance="warm-up", cache="device_large"}
        values: 0+3000x19 60000+6000x100
      - series: tidemark_cache_misses_total{instance="warm-up", cache="device_large"}
        values: 0+3000x19 60000x100
      # It is cold again for 8 minutes.
      - series: tidemark_cache_hits_total{instance="restart", cache="device_large"}
        values: 0+6000x59 stale _ 0+1000x7 8000+6000x51
      - series: tidemark_cache_misses_total{instance="restart", cache="device_large"}
        values: 0x59 stale _ 0+5000x7 40000x51
      # It trims after each epoch.
      - series: tidemark_cache_hits_total{instance="sawtooth", cache="device_large"}
        values: >-
          0+6000x17 108000+1000x1 110000+6000x17 218000+1000x1 220000+6000x17 328000+1000x1 330000+6000x17 438000+1000x1
          440000+6000x17 548000+1000x1 550000+6000x17 658000+1000x1
      - series: tidemark_cache_misses_total{instance="sawtooth", cache="device_large"}
        values: >-
          0x17 0+5000x1 10000x17 10000+5000x1 20000x17 20000+5000x1 30000x17 30000+5000x1 40000x17 40000+5000x1 50000x17
          50000+5000x1
      # The requests stop.
      - series: tidemark_cache_hits_total{instance="idle", cache="device_large"}
        values: 0+6000x59 360000x60
      - series: tidemark_cache_misses_total{instance="idle", cache="device_large"}
        values: 0x120
      # Half of them miss, of two a minute.
      - series: tidemark_cache_hits_total{instance="nearly-idle", cache="device_large"}
        values: 0+6000x59 360000+1x60
      - series: tidemark_cache_misses_total{instance="nearly-idle", cache="device_large"}
        values: 0x59 0+1x60
      # It was never better.
      - series: tidemark_cache_hits_total{instance="always-low", cache="device_large"}
        values: 0+3000x120
      - series: tidemark_cache_misses_total{instance="always-low", cache="device_large"}
        values: 0+3000x120
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="TidemarkHitRateFalling", alertstate="firing"}[2h])
        eval_time: 2h
        exp_samples: []
