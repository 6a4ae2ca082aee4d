# TidemarkNearLimit. Sizes are in hundredths of the device.

rule_files: [../recording-rules.yml, ../alert-rules.yml]
group_eval_order: [tidemark-pools, tidemark-caches, tidemark-locality, tidemark-gpus, tidemark-alerts]

tests:
  - name: fires on whichever is nearer, the limit or the end of the device
    interval: 1m
    input_series:
      # Its own limit, on a device with room.
      - series: tidemark_memory_bytes{instance="limited", kind="device", state="requested"}
        values: 48x60
      - series: tidemark_memory_limit_bytes{instance="limited", kind="device"}
        values: 50x60
      - series: tidemark_memory_reserved_bytes{instance="limited", kind="device"}
        values: 48x60
      - series: tidemark_device_memory_bytes{instance="limited", state="free"}
        values: 52x60
      - series: tidemark_allocations_total{instance="limited", kind="device"}
        values: 0+500x60
      # Others have taken the rest of the device.
      - series: tidemark_memory_bytes{instance="crowded", kind="device", state="requested"}
        values: 40x60
      - series: tidemark_memory_limit_bytes{instance="crowded", kind="device"}
        values: 100x60
      - series: tidemark_memory_reserved_bytes{instance="crowded", kind="device"}
        values: 40x60
      - series: tidemark_device_memory_bytes{instance="crowded", state="free"}
        values: 2x60
      - series: tidemark_allocations_total{instance="crowded", kind="device"}
        values: 0+500x60
      # A sawtooth whose peaks come close.
      - series: tidemark_memory_bytes{instance="peaks", kind="device", state="requested"}
        values: 30 60 95 30 60 95 30 60 95 30 60 95 30 60 95 30 60 95 30 60 95 30 60 95 30 60 95 30 60 95
      - series: tidemark_memory_limit_bytes{instance="peaks", kind="device"}
        values: 100x60
      - series: tidemark_allocations_total{instance="peaks", kind="device"}
        values: 0+500x60
      # Spilling excuses device memory only.
      - series: tidemark_memory_bytes{instance="spills", kind="pinned", state="requested"}
        values: 95x60
      - series: tidemark_memory_limit_bytes{instance="spills", kind="pinned"}
        values: 100x60
      - series: tidemark_allocations_total{instance="spills", kind="pinned"}
        values: 0+500x60
      - series: tidemark_spilled_bytes_total{instance="spills", reason="buffer", state="dirty"}
        values: 0+10x60
      # At its own limit, beside what its libraries hold.
      - series: tidemark_memory_bytes{instance="linked-and-run", kind="device", state="requested"}
        values: 58x60
      - series: tidemark_memory_limit_bytes{instance="linked-and-run", kind="device"}
        values: 50x60
      - series: tidemark_memory_reserved_bytes{instance="linked-and-run", kind="device"}
        values: 58x60
      - series: tidemark_device_memory_bytes{instance="linked-and-run", state="free"}
        values: 42x60
      - series: tidemark_allocations_total{instance="linked-and-run", kind="device"}
        values: 0+500x60
      - series: tidemark_library_bytes{instance="linked-and-run", kind="device", library="libnccl.so.2"}
        values: 10x60
      # Of two ranks at one instance, with no limit stated, one is at the end of its device.
      - series: tidemark_memory_bytes{instance="run", rank="0", kind="device", state="requested"}
        values: 95x60
      - series: tidemark_memory_limit_bytes{instance="run", rank="0", kind="device"}
        values: 0x60
      - series: tidemark_memory_reserved_bytes{instance="run", rank="0", kind="device"}
        values: 95x60
      - series: tidemark_device_memory_bytes{instance="run", rank="0", state="free"}
        values: 3x60
      - series: tidemark_allocations_total{instance="run", rank="0", kind="device"}
        values: 0+500x60
      - series: tidemark_memory_bytes{instance="run", rank="1", kind="device", state="requested"}
        values: 60x60
      - series: tidemark_memory_limit_bytes{instance="run", rank="1", kind="device"}
        values: 0x60
      - series: tidemark_memory_reserved_bytes{instance="run", rank="1", kind="device"}
        values: 60x60
      - series: tidemark_device_memory_bytes{instance="run", rank="1", state="free"}
        values: 38x60
      - series: tidemark_allocations_total{instance="run", rank="1", kind="device"}
        values: 0+500x60
    promql_expr_test:
      - expr: count by (instance, rank) (ALERTS{alertname="TidemarkNearLimit", alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: count by (instance, rank) (ALERTS{alertname="TidemarkNearLimit", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{instance="limited"}', value: 1}
          - {labels: '{instance="crowded"}', value: 1}
          - {labels: '{instance="peaks"}', value: 1}
          - {labels: '{instance="spills"}', value: 1}
          - {labels: '{instance="linked-and-run"}', value: 1}
          - {labels: '{instance="run", rank="0"}', value: 1}

  - name: stays quiet on what only looks like it
    interval: 1m
    input_series:
      # Everything is reserved, but much of it is cached.
      - series: tidemark_memory_bytes{instance="cache", kind="device", state="requested"}
        values: 60x60
      - series: tidemark_memory_bytes{instance="cache", kind="device", state="cached"}
        values: 40x60
      - series: tidemark_memory_limit_bytes{instance="cache", kind="device"}
        values: 100x60
      - series: tidemark_memory_reserved_bytes{instance="cache", kind="device"}
        values: 100x60
      - series: tidemark_device_memory_bytes{instance="cache", state="free"}
        values: 0x60
      - series: tidemark_allocations_total{instance="cache", kind="device"}
        values: 0+500x60
      # A library tries out its algorithms.
      - series: tidemark_memory_bytes{instance="warm-up", kind="device", state="requested"}
        values: 10 50 99 99 99 70x55
      - series: tidemark_memory_limit_bytes{instance="warm-up", kind="device"}
        values: 100x60
      - series: tidemark_allocations_total{instance="warm-up", kind="device"}
        values: 0+500x60
      # The peaks keep their distance.
      - series: tidemark_memory_bytes{instance="sawtooth", kind="device", state="requested"}
        values: >-
          20 50 85 20 50 85 20 50 85 20 50 85 20 50 85 20 50 85 20 50 85 20 50 85 20 50 85 20 50 85 20 50 85 20 50 85 20
          50 85 20 50 85 20 50 85 20 50 85 20 50 85 20 50 85 20 50 85 20 50 85
      - series: tidemark_memory_limit_bytes{instance="sawtooth", kind="device"}
        values: 100x60
      - series: tidemark_allocations_total{instance="sawtooth", kind="device"}
        values: 0+500x60
      # A spike at the end of one run and at the start of the next.
      - series: tidemark_memory_bytes{instance="restart", kind="device", state="requested"}
        values: 60x20 99 stale _x3 0 99 60x33
      - series: tidemark_memory_limit_bytes{instance="restart", kind="device"}
        values: 100x60
      - series: tidemark_allocations_total{instance="restart", kind="device"}
        values: 0+500x21 stale _x3 0+500x35
      # It took what it needs at the start, as JAX and inference servers do.
      - series: tidemark_memory_bytes{instance="idle", kind="device", state="requested"}
        values: 98x60
      - series: tidemark_memory_limit_bytes{instance="idle", kind="device"}
        values: 100x60
      - series: tidemark_allocations_total{instance="idle", kind="device"}
        values: 0 40 80x58
      # It makes room by spilling.
      - series: tidemark_memory_bytes{instance="out-of-core", kind="device", state="requested"}
        values: 99x60
      - series: tidemark_memory_limit_bytes{instance="out-of-core", kind="device"}
        values: 100x60
      - series: tidemark_allocations_total{instance="out-of-core", kind="device"}
        values: 0+500x60
      - series: tidemark_spilled_bytes_total{instance="out-of-core", reason="buffer", state="clean"}
        values: 0+10x60
      # Most of it is a library's, which the limit does not cover.
      - series: tidemark_memory_bytes{instance="linked-and-run", kind="device", state="requested"}
        values: 62x60
      - series: tidemark_memory_limit_bytes{instance="linked-and-run", kind="device"}
        values: 10x60
      - series: tidemark_memory_reserved_bytes{instance="linked-and-run", kind="device"}
        values: 62x60
      - series: tidemark_device_memory_bytes{instance="linked-and-run", state="free"}
        values: 38x60
      - series: tidemark_allocations_total{instance="linked-and-run", kind="device"}
        values: 0+500x60
      - series: tidemark_library_bytes{instance="linked-and-run", kind="device", library="libc10_cuda.so"}
        values: 60x60
      # An allocator that states neither a limit nor what is free.
      - series: tidemark_memory_bytes{instance="unknown", kind="device", state="requested"}
        values: 98x60
      - series: tidemark_memory_limit_bytes{instance="unknown", kind="device"}
        values: 0x60
      - series: tidemark_allocations_total{instance="unknown", kind="device"}
        values: 0+500x60
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="TidemarkNearLimit", alertstate="firing"}[1h])
        eval_time: 1h
        exp_samples: []
