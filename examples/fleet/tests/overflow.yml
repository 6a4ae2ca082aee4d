# TidemarkOverflow, and TidemarkNearLimit while memory is off the device. Sizes are in hundredths of the device.

rule_files: [../recording-rules.yml, ../alert-rules.yml]
group_eval_order: [tidemark-pools, tidemark-caches, tidemark-locality, tidemark-gpus, tidemark-alerts]

tests:
  - name: overflow fires while it lasts, and the limit only when the host's share is nearly gone too
    interval: 1m
    input_series:
      # Its pages went to the host long ago, and stay there.
      - series: tidemark_memory_bytes{instance="settled", kind="device", state="requested"}
        values: 130x60
      - series: tidemark_memory_reserved_bytes{instance="settled", kind="device"}
        values: 130x60
      - series: tidemark_memory_limit_bytes{instance="settled", kind="device"}
        values: 100x60
      - series: tidemark_memory_overflowed_bytes{instance="settled", kind="device"}
        values: 30x60
      - series: tidemark_memory_asleep_bytes{instance="settled", kind="device"}
        values: 0x60
      - series: tidemark_allocations_total{instance="settled", kind="device"}
        values: 0+500x60
      - series: tidemark_overflow_limit_bytes{instance="settled", kind="device"}
        values: 100x60
      - series: tidemark_memory_offloaded_bytes{instance="settled", kind="device"}
        values: 0x60
      - series: tidemark_overflow_moved_bytes_total{instance="settled", kind="device", direction="download"}
        values: 30x60
      - series: tidemark_device_memory_bytes{instance="settled", state="free"}
        values: 0x60
      # It offloads in every step, though no scrape has caught it doing so.
      - series: tidemark_memory_bytes{instance="offloads", kind="device", state="requested"}
        values: 95x60
      - series: tidemark_memory_reserved_bytes{instance="offloads", kind="device"}
        values: 95x60
      - series: tidemark_memory_limit_bytes{instance="offloads", kind="device"}
        values: 100x60
      - series: tidemark_memory_overflowed_bytes{instance="offloads", kind="device"}
        values: 0x60
      - series: tidemark_memory_asleep_bytes{instance="offloads", kind="device"}
        values: 0x60
      - series: tidemark_allocations_total{instance="offloads", kind="device"}
        values: 0+500x60
      - series: tidemark_overflow_limit_bytes{instance="offloads", kind="device"}
        values: 100x60
      - series: tidemark_memory_offloaded_bytes{instance="offloads", kind="device"}
        values: 0x60
      - series: tidemark_overflow_moved_bytes_total{instance="offloads", kind="device", direction="download"}
        values: 0+900x60
      - series: tidemark_device_memory_bytes{instance="offloads", state="free"}
        values: 5x60
      # One long batch, after 20 minutes.
      - series: tidemark_memory_bytes{instance="spike", kind="device", state="requested"}
        values: 70x60
      - series: tidemark_memory_reserved_bytes{instance="spike", kind="device"}
        values: 70x60
      - series: tidemark_memory_limit_bytes{instance="spike", kind="device"}
        values: 100x60
      - series: tidemark_memory_overflowed_bytes{instance="spike", kind="device"}
        values: 0x60
      - series: tidemark_memory_asleep_bytes{instance="spike", kind="device"}
        values: 0x60
      - series: tidemark_allocations_total{instance="spike", kind="device"}
        values: 0+500x60
      - series: tidemark_overflow_limit_bytes{instance="spike", kind="device"}
        values: 100x60
      - series: tidemark_memory_offloaded_bytes{instance="spike", kind="device"}
        values: 0x60
      - series: tidemark_overflow_moved_bytes_total{instance="spike", kind="device", direction="download"}
        values: 0x19 25x40
      - series: tidemark_device_memory_bytes{instance="spike", state="free"}
        values: 30x60
      # It has used nearly all its overflow.
      - series: tidemark_memory_bytes{instance="brimming", kind="device", state="requested"}
        values: 195x60
      - series: tidemark_memory_reserved_bytes{instance="brimming", kind="device"}
        values: 195x60
      - series: tidemark_memory_limit_bytes{instance="brimming", kind="device"}
        values: 100x60
      - series: tidemark_memory_overflowed_bytes{instance="brimming", kind="device"}
        values: 95x60
      - series: tidemark_memory_asleep_bytes{instance="brimming", kind="device"}
        values: 0x60
      - series: tidemark_allocations_total{instance="brimming", kind="device"}
        values: 0+500x60
      - series: tidemark_overflow_limit_bytes{instance="brimming", kind="device"}
        values: 100x60
      - series: tidemark_memory_offloaded_bytes{instance="brimming", kind="device"}
        values: 0x60
      - series: tidemark_overflow_moved_bytes_total{instance="brimming", kind="device", direction="download"}
        values: 95x60
      - series: tidemark_device_memory_bytes{instance="brimming", state="free"}
        values: 0x60
      # It is nearly full, but has never needed its overflow.
      - series: tidemark_memory_bytes{instance="allowed", kind="device", state="requested"}
        values: 95x60
      - series: tidemark_memory_reserved_bytes{instance="allowed", kind="device"}
        values: 95x60
      - series: tidemark_memory_limit_bytes{instance="allowed", kind="device"}
        values: 100x60
      - series: tidemark_memory_overflowed_bytes{instance="allowed", kind="device"}
        values: 0x60
      - series: tidemark_memory_asleep_bytes{instance="allowed", kind="device"}
        values: 0x60
      - series: tidemark_allocations_total{instance="allowed", kind="device"}
        values: 0+500x60
      - series: tidemark_overflow_limit_bytes{instance="allowed", kind="device"}
        values: 100x60
      - series: tidemark_memory_offloaded_bytes{instance="allowed", kind="device"}
        values: 0x60
      - series: tidemark_overflow_moved_bytes_total{instance="allowed", kind="device", direction="download"}
        values: 0x60
      - series: tidemark_device_memory_bytes{instance="allowed", state="free"}
        values: 5x60
      # It sleeps, and another job has taken its place.
      - series: tidemark_memory_bytes{instance="sleeps", kind="device", state="requested"}
        values: 95x60
      - series: tidemark_memory_reserved_bytes{instance="sleeps", kind="device"}
        values: 95x60
      - series: tidemark_memory_limit_bytes{instance="sleeps", kind="device"}
        values: 100x60
      - series: tidemark_memory_overflowed_bytes{instance="sleeps", kind="device"}
        values: 0x60
      - series: tidemark_memory_asleep_bytes{instance="sleeps", kind="device"}
        values: 90x60
      - series: tidemark_allocations_total{instance="sleeps", kind="device"}
        values: 0+500x60
      - series: tidemark_device_memory_bytes{instance="sleeps", state="free"}
        values: 20x60
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="TidemarkOverflow", alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{instance="settled"}', value: 1}
          - {labels: '{instance="offloads"}', value: 1}
          - {labels: '{instance="brimming"}', value: 1}
      - expr: count by (instance) (ALERTS{alertname="TidemarkOverflow", alertstate="firing"})
        eval_time: 21m
        exp_samples:
          - {labels: '{instance="settled"}', value: 1}
          - {labels: '{instance="offloads"}', value: 1}
          - {labels: '{instance="brimming"}', value: 1}
          - {labels: '{instance="spike"}', value: 1}
      - expr: count by (instance) (ALERTS{alertname="TidemarkOverflow", alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{instance="settled"}', value: 1}
          - {labels: '{instance="offloads"}', value: 1}
          - {labels: '{instance="brimming"}', value: 1}
      - expr: count by (instance) (ALERTS{alertname="TidemarkNearLimit", alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{instance="brimming"}', value: 1}
      - expr: sum by (instance) (pool:tidemark_memory_in_use:ratio{instance=~"settled|sleeps"})
        eval_time: 30m
        exp_samples:
          - {labels: '{instance="settled"}', value: 1}
          - {labels: '{instance="sleeps"}', value: 0.2}
