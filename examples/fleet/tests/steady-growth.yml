# TidemarkSteadyGrowth.

rule_files: [../recording-rules.yml, ../alert-rules.yml]
group_eval_order: [tidemark-pools, tidemark-caches, tidemark-locality, tidemark-gpus, tidemark-alerts]

tests:
  - name: fires on a floor that rises for an hour
    interval: 1m
    input_series:
      # 10 MB a minute.
      - series: tidemark_memory_bytes{instance="leak", kind="device", state="requested"}
        values: 10e9+10e6x180
      # A leak that is small beside the rise and fall of each step.
      - series: tidemark_memory_bytes{instance="sawtooth", kind="device", state="requested"}
        values: >-
          10e9+3e9x9 10.2e9+3e9x9 10.4e9+3e9x9 10.6e9+3e9x9 10.8e9+3e9x9 11e9+3e9x9 11.2e9+3e9x9 11.4e9+3e9x9
          11.6e9+3e9x9 11.8e9+3e9x9 12e9+3e9x9 12.2e9+3e9x9
      # One of two ranks at an instance. The other shrinks as fast, so their sum is level.
      - series: tidemark_memory_bytes{instance="run", rank="0", kind="device", state="requested"}
        values: 10e9+10e6x180
      - series: tidemark_memory_bytes{instance="run", rank="1", kind="device", state="requested"}
        values: 10e9-10e6x180
    promql_expr_test:
      - expr: count by (instance, rank) (ALERTS{alertname="TidemarkSteadyGrowth", alertstate="firing"})
        eval_time: 1h
        exp_samples: []
      - expr: count by (instance, rank) (ALERTS{alertname="TidemarkSteadyGrowth", alertstate="firing"})
        eval_time: 1h40m
        exp_samples:
          - {labels: '{instance="leak"}', value: 1}
          - {labels: '{instance="sawtooth"}', value: 1}
          - {labels: '{instance="run", rank="0"}', value: 1}

  - name: stays quiet on what only looks like it
    interval: 1m
    input_series:
      # It takes 40 minutes to load.
      - series: tidemark_memory_bytes{instance="warm-up", kind="device", state="requested"}
        values: 0+1e9x40 40e9x140
      # Each step gives back what it took.
      - series: tidemark_memory_bytes{instance="sawtooth", kind="device", state="requested"}
        values: >-
          10e9+3e9x9 10e9+3e9x9 10e9+3e9x9 10e9+3e9x9 10e9+3e9x9 10e9+3e9x9 10e9+3e9x9 10e9+3e9x9 10e9+3e9x9 10e9+3e9x9
          10e9+3e9x9 10e9+3e9x9 10e9+3e9x9 10e9+3e9x9 10e9+3e9x9 10e9+3e9x9 10e9+3e9x9 10e9+3e9x9
      # So does each epoch, after 40 minutes.
      - series: tidemark_memory_bytes{instance="epochs", kind="device", state="requested"}
        values: 10e9+500e6x39 10e9+500e6x39 10e9+500e6x39 10e9+500e6x39 10e9+500e6x39
      # One warm-up follows another, and goes higher.
      - series: tidemark_memory_bytes{instance="restart", kind="device", state="requested"}
        values: 0+1e9x30 stale _x2 0+2e9x30 60e9x120
      # It moves up now and then.
      - series: tidemark_memory_bytes{instance="phases", kind="device", state="requested"}
        values: 10e9x39 20e9x39 30e9x39 40e9x60
      # Nothing changes.
      - series: tidemark_memory_bytes{instance="idle", kind="device", state="requested"}
        values: 10e9x180
      # It would take days to matter.
      - series: tidemark_memory_bytes{instance="trickle", kind="device", state="requested"}
        values: 70e9+2e6x180
      # Only the cache grows.
      - series: tidemark_memory_bytes{instance="cache", kind="device", state="cached"}
        values: 0+100e6x180
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="TidemarkSteadyGrowth", alertstate="firing"}[3h])
        eval_time: 3h
        exp_samples: []
