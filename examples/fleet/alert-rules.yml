# Each alert is about one device of one process. After changing one, see what else it now fires on:
#
#   promtool test rules tests/*.yml

groups:
  - name: tidemark-alerts
    rules:
      - alert: TidemarkOutOfMemory
        expr: pool:tidemark_ooms:increase10m > 0
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.instance }}{{ with $labels.rank }} rank {{ . }}{{ end }} was refused
            {{ $labels.kind }} memory on {{ $labels.device }} in the last 10 minutes
          description: >-
            The program may have caught the error and gone on. Its text, which `tidemark report` also finds in a
            recording, names the cause and the top owners. If others hold the device, move them or this job. If its own
            blocks do, lower the batch size or raise the limit.

      # A scrape meets a step at any point, so it is the highest reading that counts. One spike, as when a library tries
      # out its algorithms, leaves the window before the alert fires. A pool that allocates nothing cannot run out, and
      # one that spills is meant to be full. Where overflow is allowed, that room must be nearly gone too.
      - alert: TidemarkNearLimit
        expr: |
          max_over_time(pool:tidemark_memory_in_use:ratio[5m]) > 0.9
          and rate(tidemark_allocations_total[5m]) > 0
          unless pool:tidemark_spilled_bytes:rate5m > 0
          unless max_over_time(pool:tidemark_memory_in_use_with_overflow:ratio[5m]) <= 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }}{{ with $labels.rank }} rank {{ . }}{{ end }} uses
            {{ $value | humanizePercentage }} of the {{ $labels.kind }} memory that it can have on {{ $labels.device }}
          description: >-
            A slightly larger request will fail. If tidemark_device_memory_bytes{state="other"} is large, others are
            crowding it: move them or this job. Otherwise find the top owners with `tidemark top`, and lower the batch
            size or raise the limit (TIDEMARK_LIMIT, TIDEMARK_OVERFLOW, or TIDEMARK_HOST_LIMIT for host memory).

      # Overflow that comes and goes within a step may fall between scrapes, so the counter is asked too.
      - alert: TidemarkOverflow
        expr: |
          max_over_time(pool:tidemark_overflow_bytes:sum[10m]) > 0
          or sum without (direction) (increase(tidemark_overflow_moved_bytes_total{direction="download"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }}{{ with $labels.rank }} rank {{ . }}{{ end }} has had memory of
            {{ $labels.device }} on the host in the last 10 minutes, in place of an OOM
          description: >-
            It goes on, but more slowly: the rate of tidemark_overflow_stalled_seconds_total is the share of its time
            that moves take, and kernels on host pages are slow too. `tidemark top` names the lines, and the memory
            that it lacks. Raise the limit, move others off the device or lower the batch size.

      # For a whole hour, the floor has been above that of 15 minutes before by 16 MiB and by a quarter of a percent.
      # That outlasts a warm-up of 40 minutes.
      - alert: TidemarkSteadyGrowth
        expr: |
          4 * (
            pool:tidemark_memory_requested_bytes:min15m - pool:tidemark_memory_requested_bytes:min15m offset 15m
            > clamp_min(0.0025 * pool:tidemark_memory_requested_bytes:min15m, 16 * 1048576)
          )
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }}{{ with $labels.rank }} rank {{ . }}{{ end }} keeps
            {{ $value | humanize1024 }}B more {{ $labels.kind }} memory each hour on {{ $labels.device }}
          description: >-
            This looks like a leak. If the program allows attaching, open `tidemark view PID` and see which lines grow
            under Leaks and OOM. If not, run it again with TIDEMARK_RECORD set, and read `tidemark report`.

      # Against its own past, as some caches always miss often. A warm-up's misses are over before the alert fires.
      - alert: TidemarkHitRateFalling
        expr: |
          cache:tidemark_cache_hits:ratio_rate5m < cache:tidemark_cache_hits:ratio_rate1h offset 15m - 0.05
          and rate(tidemark_cache_misses_total[5m]) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }}{{ with $labels.rank }} rank {{ . }}{{ end }} is down to
            {{ $value | humanizePercentage }} hits in the cache {{ $labels.cache }} on {{ $labels.device }}
          description: >-
            A miss in a pool's cache (KIND_small or KIND_large) costs driver calls: raise TIDEMARK_MAX_CACHED or the
            limit, and stop any trimming in the loop. For `workspace`, make the workspace larger or let it learn its
            size. Other caches miss when shapes or constants keep changing: pad inputs to a few sizes.

      # Each minute, it waits for more to come back than the pool can hold.
      - alert: TidemarkSpillThrashing
        expr: pool:tidemark_refetched_bytes:rate5m > pool:tidemark_memory_ceiling_bytes:min / 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }}{{ with $labels.rank }} rank {{ . }}{{ end }} waits for
            {{ $value | humanize1024 }}B/s of spilled buffers to return to {{ $labels.device }}
          description: >-
            Its working set does not fit. Raise the limit, move others off the device or lower the batch size. If it is
            meant to work out of core, prefetch() each buffer a step ahead and pin() those that every step uses.

      - alert: TidemarkLocalityFaults
        expr: device:tidemark_locality_faults:increase10m > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }}{{ with $labels.rank }} rank {{ . }}{{ end }} had pointers that
            {{ $labels.device }} cannot use ({{ $labels.verdict }}) in the last 10 minutes
          description: >-
            This is a bug in the program, so tell its owner. The viewer's Locality screen and `tidemark report` give the
            file and line, and TIDEMARK_CHECK_LOCALITY=throw stops the program there.

      # Nearly every program makes some, such as to read a loss. At this rate they take a few percent of its time.
      - alert: TidemarkPageableCopies
        expr: device:tidemark_pageable_copied_bytes:rate5m > 256 * 1048576
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }}{{ with $labels.rank }} rank {{ . }}{{ end }} copies
            {{ $value | humanize1024 }}B/s between pageable memory and {{ $labels.device }}
          description: >-
            Such copies are several times slower than pinned ones, and hold up the host. The viewer's Locality screen
            and `tidemark report` say who makes them. Pin that memory: in PyTorch, with DataLoader(pin_memory=True).
