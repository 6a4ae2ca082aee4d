# Prometheus for a fleet of programs that use Tidemark. Name your machines below, and then:
#
#   prometheus --config.file=prometheus.yml

global:
  # The rules' shortest window is 5m, which should hold at least four scrapes.
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files:
  - recording-rules.yml
  - alert-rules.yml

scrape_configs:
  # A target is a program with TIDEMARK_METRICS set, or one `tidemark run --metrics` with all of its processes.
  # The rules keep whatever labels a target has, so there may be any number of jobs, under any names.
  - job_name: tidemark
    static_configs:
      - targets: ["127.0.0.1:9464"]

  # NVIDIA's dcgm-exporter, as it comes. No alert depends on it.
  - job_name: dcgm
    static_configs:
      - targets: ["127.0.0.1:9400"]
