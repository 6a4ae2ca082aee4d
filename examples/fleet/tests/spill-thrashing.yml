# TidemarkSpillThrashing. Each pool may have 10 GB.

rule_files: [../recording-rules.yml, ../alert-rules.yml]
group_eval_order: [tidemark-pools, tidemark-caches, tidemark-locality, tidemark-gpus, tidemark-alerts]

tests:
  - name: fires when spilled buffers keep being waited for
    interval: 1m
    input_series:
      # Three times the pool each minute.
      - series: tidemark_relocated_bytes_total{instance="thrashes", direction="upload", reason="refetch"}
        values: 0+30e9x60
      - series: tidemark_memory_limit_bytes{instance="thrashes", kind="device"}
        values: 10e9x60
      # The same in one of two ranks at an instance.
      - series: tidemark_relocated_bytes_total{instance="run", rank="0", direction="upload", reason="refetch"}
        values: 0+30e9x60
      - series: tidemark_memory_limit_bytes{instance="run", rank="0", kind="device"}
        values: 10e9x60
      - series: tidemark_relocated_bytes_total{instance="run", rank="1", direction="upload", reason="refetch"}
        values: 0+1e9x60
      - series: tidemark_memory_limit_bytes{instance="run", rank="1", kind="device"}
        values: 10e9x60
    promql_expr_test:
      - expr: count by (instance, rank) (ALERTS{alertname="TidemarkSpillThrashing", alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count by (instance, rank) (ALERTS{alertname="TidemarkSpillThrashing", alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{instance="thrashes"}', value: 1}
          - {labels: '{instance="run", rank="0"}', value: 1}

  - name: stays quiet on what only looks like it
    interval: 1m
    input_series:
      # It prefetches, so nothing waits.
      - series: tidemark_relocated_bytes_total{instance="out-of-core", direction="upload", reason="prefetch"}
        values: 0+90e9x60
      - series: tidemark_memory_limit_bytes{instance="out-of-core", kind="device"}
        values: 10e9x60
      # Its uploads are of new data.
      - series: tidemark_relocated_bytes_total{instance="loader", direction="upload", reason="demand"}
        values: 0+90e9x60
      - series: tidemark_memory_limit_bytes{instance="loader", kind="device"}
        values: 10e9x60
      # It settles after three minutes.
      - series: tidemark_relocated_bytes_total{instance="warm-up", direction="upload", reason="refetch"}
        values: 0+90e9x3 270e9x57
      - series: tidemark_memory_limit_bytes{instance="warm-up", kind="device"}
        values: 10e9x60
      # Each evaluation pushes the training state out once.
      - series: tidemark_relocated_bytes_total{instance="sawtooth", direction="upload", reason="refetch"}
        values: 0x14 80e9x14 160e9x14 240e9x15
      - series: tidemark_memory_limit_bytes{instance="sawtooth", kind="device"}
        values: 10e9x60
      # Its counter goes back to 0.
      - series: tidemark_relocated_bytes_total{instance="restart", direction="upload", reason="refetch"}
        values: 900e9x29 stale _ 0x29
      - series: tidemark_memory_limit_bytes{instance="restart", kind="device"}
        values: 10e9x60
      # It thrashed long ago.
      - series: tidemark_relocated_bytes_total{instance="idle", direction="upload", reason="refetch"}
        values: 900e9x60
      - series: tidemark_memory_limit_bytes{instance="idle", kind="device"}
        values: 10e9x60
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="TidemarkSpillThrashing", alertstate="firing"}[1h])
        eval_time: 1h
        exp_samples: []
