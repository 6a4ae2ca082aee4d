# TidemarkPageableCopies.

rule_files: [../recording-rules.yml, ../alert-rules.yml]
group_eval_order: [tidemark-pools, tidemark-caches, tidemark-locality, tidemark-gpus, tidemark-alerts]

tests:
  - name: fires on a steady stream of them
    interval: 1m
    input_series:
      # 1 GB/s of batches.
      - series: tidemark_copied_bytes_total{instance="loader", direction="upload", kind="pageable", size="large"}
        values: 0+60e9x60
      # 200 MB/s each way in one rank, and one way in the other.
      - series: tidemark_copied_bytes_total{instance="run", rank="0", direction="upload", kind="pageable", size="large"}
        values: 0+12e9x60
      - series: tidemark_copied_bytes_total{instance="run", rank="0", direction="download", kind="pageable", size="medium"}
        values: 0+12e9x60
      - series: tidemark_copied_bytes_total{instance="run", rank="1", direction="upload", kind="pageable", size="large"}
        values: 0+12e9x60
    promql_expr_test:
      - expr: count by (instance, rank) (ALERTS{alertname="TidemarkPageableCopies", alertstate="firing"})
        eval_time: 15m
        exp_samples: []
      - expr: count by (instance, rank) (ALERTS{alertname="TidemarkPageableCopies", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{instance="loader"}', value: 1}
          - {labels: '{instance="run", rank="0"}', value: 1}

  - name: stays quiet on what only looks like it
    interval: 1m
    input_series:
      # Its batches are pinned.
      - series: tidemark_copied_bytes_total{instance="pinned", direction="upload", kind="pinned", size="large"}
        values: 0+600e9x60
      # It reads a number in each step.
      - series: tidemark_copied_bytes_total{instance="loss", direction="download", kind="pageable", size="small"}
        values: 0+4000x60
      # It loads its weights.
      - series: tidemark_copied_bytes_total{instance="warm-up", direction="upload", kind="pageable", size="large"}
        values: 0+60e9x5 300e9x55
      # It saves a checkpoint now and then.
      - series: tidemark_copied_bytes_total{instance="sawtooth", direction="download", kind="pageable", size="large"}
        values: 0x14 90e9x14 180e9x14 270e9x15
      # It loads its weights twice.
      - series: tidemark_copied_bytes_total{instance="restart", direction="upload", kind="pageable", size="large"}
        values: 0+60e9x5 300e9x5 stale _ 0+60e9x5 300e9x40
      # Its copies were long ago.
      - series: tidemark_copied_bytes_total{instance="idle", direction="upload", kind="pageable", size="large"}
        values: 900e9x60
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="TidemarkPageableCopies", alertstate="firing"}[1h])
        eval_time: 1h
        exp_samples: []
