# The join with dcgm-exporter, whose series are labelled here as it labels them.

rule_files: [../recording-rules.yml, ../alert-rules.yml]
group_eval_order: [tidemark-pools, tidemark-caches, tidemark-locality, tidemark-gpus, tidemark-alerts]

tests:
  - name: each GPU is found by its UUID, whatever a process calls it
    interval: 1m
    input_series:
      # Two processes share the machine's second GPU. To one of them it is the first.
      - series: tidemark_memory_reserved_bytes{instance="linked", device="cuda:0", uuid="GPU-bb", kind="device"}
        values: 2147483648
      - series: tidemark_memory_reserved_bytes{instance="run", rank="1", device="cuda:1", uuid="GPU-bb", kind="device"}
        values: 3221225472
      - series: tidemark_memory_reserved_bytes{instance="run", rank="0", device="cuda:0", uuid="GPU-aa", kind="device"}
        values: 4294967296
      # This one holds nothing on its GPU.
      - series: tidemark_memory_reserved_bytes{instance="sleeps", device="cuda:0", uuid="GPU-aa", kind="device"}
        values: 8589934592
      - series: tidemark_memory_asleep_bytes{instance="sleeps", device="cuda:0", uuid="GPU-aa", kind="device"}
        values: 6442450944
      - series: tidemark_memory_overflowed_bytes{instance="sleeps", device="cuda:0", uuid="GPU-aa", kind="device"}
        values: 2147483648
      # Neither of these is on a GPU.
      - series: tidemark_memory_reserved_bytes{instance="run", rank="0", device="cuda:0", uuid="GPU-aa", kind="pinned"}
        values: 1073741824
      - series: tidemark_memory_reserved_bytes{instance="linked", device="host:0", kind="device"}
        values: 1073741824
      - series: DCGM_FI_DEV_FB_USED{gpu="0", UUID="GPU-aa", device="nvidia0", Hostname="node", instance="dcgm"}
        values: 4608
      # Once for each pod.
      - series: DCGM_FI_DEV_FB_USED{gpu="1", UUID="GPU-bb", device="nvidia1", pod="one", instance="dcgm"}
        values: 6144
      - series: DCGM_FI_DEV_FB_USED{gpu="1", UUID="GPU-bb", device="nvidia1", pod="two", instance="dcgm"}
        values: 6144
      # A MIG slice.
      - series: DCGM_FI_DEV_FB_USED{gpu="2", UUID="GPU-cc", device="nvidia2", GPU_I_ID="1", instance="dcgm"}
        values: 512
      - series: DCGM_FI_DEV_GPU_UTIL{gpu="1", UUID="GPU-bb", device="nvidia1", Hostname="node", instance="dcgm"}
        values: 25
    promql_expr_test:
      - expr: gpu:tidemark_memory_unseen_bytes:sum
        eval_time: 0m
        exp_samples:
          - {labels: 'gpu:tidemark_memory_unseen_bytes:sum{uuid="GPU-aa"}', value: 536870912}
          - {labels: 'gpu:tidemark_memory_unseen_bytes:sum{uuid="GPU-bb"}', value: 1073741824}
      - expr: count(gpu:dcgm_memory_used_bytes:max)
        eval_time: 0m
        exp_samples:
          - {labels: '{}', value: 2}
      - expr: sum by (instance) (tidemark_memory_reserved_bytes and on (uuid) gpu:dcgm_utilization:ratio < 0.3)
        eval_time: 0m
        exp_samples:
          - {labels: '{instance="linked"}', value: 2147483648}
          - {labels: '{instance="run"}', value: 3221225472}
