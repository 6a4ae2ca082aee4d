# What the alerts and the dashboard are built on.
#
# A name begins with what one series stands for: a pool, a cache or a device of one process, or a physical GPU. Sums are
# taken `without` labels, so that `rank`, `process`, `uuid` and the labels of your targets all stay.

groups:
  - name: tidemark-pools
    rules:
      # The part of what is reserved that the device does not hold.
      - record: pool:tidemark_memory_off_device_bytes:sum
        expr: tidemark_memory_overflowed_bytes + tidemark_memory_asleep_bytes

      - record: pool:tidemark_memory_resident_bytes:sum
        expr: |
          tidemark_memory_reserved_bytes - pool:tidemark_memory_off_device_bytes:sum or tidemark_memory_reserved_bytes

      - record: pool:tidemark_memory_reserved_or_free_bytes:sum
        expr: |
          pool:tidemark_memory_resident_bytes:sum{kind="device"}
          + ignoring (kind, state) group_left tidemark_device_memory_bytes{state="free"}

      # What a pool could reserve if it had to: its limit, or less if others have taken the rest of the device.
      # Where only one of the two is known, that one counts.
      - record: pool:tidemark_memory_ceiling_bytes:min
        expr: |
          (tidemark_memory_limit_bytes > 0) < pool:tidemark_memory_reserved_or_free_bytes:sum
          or pool:tidemark_memory_reserved_or_free_bytes:sum
          or tidemark_memory_limit_bytes > 0

      # Cached memory is left out, as it goes to whatever request needs it, and so is what is off the device.
      - record: pool:tidemark_memory_in_use_bytes:sum
        expr: |
          clamp_min(
            sum without (state) (tidemark_memory_bytes{state!="cached"}) - pool:tidemark_memory_off_device_bytes:sum, 0
          )
          or sum without (state) (tidemark_memory_bytes{state!="cached"})

      # Under `tidemark run` a pool also holds what libraries took straight from the driver, which no limit covers.
      - record: pool:tidemark_memory_in_use_of_limit:ratio
        expr: |
          (
            pool:tidemark_memory_in_use_bytes:sum - sum without (library) (tidemark_library_bytes)
            or pool:tidemark_memory_in_use_bytes:sum
          ) / (tidemark_memory_limit_bytes > 0)

      - record: pool:tidemark_memory_in_use_of_device:ratio
        expr: pool:tidemark_memory_in_use_bytes:sum / (pool:tidemark_memory_reserved_or_free_bytes:sum > 0)

      # The greater of those two.
      - record: pool:tidemark_memory_in_use:ratio
        expr: |
          pool:tidemark_memory_in_use_of_limit:ratio > pool:tidemark_memory_in_use_of_device:ratio
          or pool:tidemark_memory_in_use_of_device:ratio
          or pool:tidemark_memory_in_use_of_limit:ratio

      # These two exist only where overflow is allowed.
      - record: pool:tidemark_overflow_bytes:sum
        expr: tidemark_memory_overflowed_bytes + tidemark_memory_offloaded_bytes

      # Of all that the pool can have before an OOM, on the device and on the host.
      - record: pool:tidemark_memory_in_use_with_overflow:ratio
        expr: |
          (
            pool:tidemark_memory_in_use:ratio * pool:tidemark_memory_ceiling_bytes:min
            + pool:tidemark_overflow_bytes:sum
          ) / (pool:tidemark_memory_ceiling_bytes:min + tidemark_overflow_limit_bytes)

      # The floor under the rise and fall of each step, which is where a leak shows.
      - record: pool:tidemark_memory_requested_bytes:min15m
        expr: sum without (state) (min_over_time(tidemark_memory_bytes{state="requested"}[15m]))

      # increase() cannot see what a counter gained before its first scrape, so a new series counts from 0.
      - record: pool:tidemark_ooms:increase10m
        expr: |
          max_over_time(tidemark_ooms_total[10m]) unless last_over_time(tidemark_ooms_total[1h] offset 10m)
          or increase(tidemark_ooms_total[10m])

      - record: pool:tidemark_spilled_bytes:rate5m
        expr: sum without (reason, state) (rate(tidemark_spilled_bytes_total[5m]))
        labels: {kind: device}

      # Spilled buffers that work had to wait for. Those that were prefetched are not among them.
      - record: pool:tidemark_refetched_bytes:rate5m
        expr: sum without (direction, reason) (rate(tidemark_relocated_bytes_total{reason="refetch"}[5m]))
        labels: {kind: device}

  - name: tidemark-caches
    rules:
      # A cache that nobody asks has no hit rate.
      - record: cache:tidemark_cache_hits:ratio_rate5m
        expr: |
          rate(tidemark_cache_hits_total[5m])
          / (rate(tidemark_cache_hits_total[5m]) + rate(tidemark_cache_misses_total[5m]) > 0)

      - record: cache:tidemark_cache_hits:ratio_rate1h
        expr: |
          rate(tidemark_cache_hits_total[1h])
          / (rate(tidemark_cache_hits_total[1h]) + rate(tidemark_cache_misses_total[1h]) > 0)

  - name: tidemark-locality
    rules:
      # By verdict, the pointers that a kernel could not have used. As with OOMs, a new series counts from 0.
      - record: device:tidemark_locality_faults:increase10m
        expr: |
          max_over_time(tidemark_locality_checks_total{verdict!~"local|peer|pinned_host|managed"}[10m])
          unless last_over_time(tidemark_locality_checks_total[1h] offset 10m)
          or increase(tidemark_locality_checks_total{verdict!~"local|peer|pinned_host|managed"}[10m])

      - record: device:tidemark_pageable_copied_bytes:rate5m
        expr: |
          sum without (direction, kind, size) (
            rate(tidemark_copied_bytes_total{kind="pageable", direction=~"upload|download"}[5m])
          )

  # The join with dcgm-exporter. It spells the label `UUID`, and its `device` and `instance` are not ours, so `uuid` is
  # all that is kept. Its series for MIG slices carry the whole GPU's UUID, and so cannot be joined.
  - name: tidemark-gpus
    rules:
      # Without what is overflowed or asleep, which DCGM does not count.
      - record: gpu:tidemark_memory_reserved_bytes:sum
        expr: sum by (uuid) (pool:tidemark_memory_resident_bytes:sum{kind="device", uuid!=""})

      # DCGM counts in MiB, and repeats a GPU's figure for each pod that shares it.
      - record: gpu:dcgm_memory_used_bytes:max
        expr: max by (uuid) (label_replace(DCGM_FI_DEV_FB_USED{GPU_I_ID=""}, "uuid", "$1", "UUID", "(.+)")) * 1048576

      - record: gpu:dcgm_utilization:ratio
        expr: max by (uuid) (label_replace(DCGM_FI_DEV_GPU_UTIL{GPU_I_ID=""}, "uuid", "$1", "UUID", "(.+)")) / 100

      # Contexts, libraries and processes that Tidemark does not see. The two are read at different moments.
      - record: gpu:tidemark_memory_unseen_bytes:sum
        expr: clamp_min(gpu:dcgm_memory_used_bytes:max - gpu:tidemark_memory_reserved_bytes:sum, 0)
