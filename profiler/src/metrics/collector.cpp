#include "metrics/collector.hpp"

#include <algorithm>
#include <chrono>
#include <limits>
#include <map>
#include <utility>

#include <prometheus/text_serializer.h>

#include "tidemark/call_stats.hpp"
#include "tidemark/profiler.hpp"

#include "base/text.hpp"
#include "metrics/kernel_figures.hpp"
#include "metrics/memory_sources.hpp"

namespace tidemark {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricFamily;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

Labels with(Labels labels, const char* name, std::string_view value) {
  labels.push_back({name, printable(value)});
  return labels;
}

/// Gathers samples, given in any order, into their families. A family with no samples does not appear.
class Exposition {
 public:
  void counter(const char* name, const Labels& labels, auto value, const char* help) {
    add(MetricType::Counter, name, labels, help).counter.value = static_cast<double>(value);
  }

  void gauge(const char* name, const Labels& labels, auto value, const char* help) {
    add(MetricType::Gauge, name, labels, help).gauge.value = static_cast<double>(value);
  }

  void histogram(const char* name, const Labels& labels, ClientMetric::Histogram value, const char* help) {
    add(MetricType::Histogram, name, labels, help).histogram = std::move(value);
  }

  std::vector<MetricFamily> families() && { return std::move(families_); }

 private:
  ClientMetric& add(MetricType type, const char* name, const Labels& labels, const char* help) {
    auto family = std::ranges::find(families_, name, &MetricFamily::name);
    if (family == families_.end()) family = families_.insert(family, {.name = name, .help = help, .type = type});
    return family->metric.emplace_back(ClientMetric{.label = labels});
  }

  std::vector<MetricFamily> families_;
};

ClientMetric::Histogram histogram_of(const CallStats& call) {
  ClientMetric::Histogram histogram{.sample_sum = call.total.count()};
  const auto bounds = histogram_bounds();
  for (std::size_t i = 0; i < call.histogram.size(); ++i) {
    histogram.sample_count += call.histogram[i];
    histogram.bucket.push_back(
        {.cumulative_count = histogram.sample_count,
         .upper_bound = i < bounds.size() ? bounds[i].count() : std::numeric_limits<double>::infinity()});
  }
  return histogram;
}

void add_call(Exposition& out, const CallStats& call) {
  const Labels labels = with({}, "call", call.name);
  out.counter("tidemark_calls_total", labels, call.count, "Calls made, timed or not.");
  out.counter("tidemark_call_errors_total", labels, call.errors, "Calls that failed.");

  ClientMetric::Histogram histogram = histogram_of(call);
  if (histogram.sample_count == 0) return;
  out.histogram("tidemark_call_duration_seconds", labels, std::move(histogram), "Host time of each timed call.");
  out.gauge("tidemark_call_duration_max_seconds", labels, call.maximum.count(),
            "The longest call since the process began.");
  out.gauge("tidemark_call_duration_stddev_seconds", labels, call.standard_deviation.count(),
            "Standard deviation of the calls since the process began.");
}

void add_residency(Exposition& out, const Labels& pool, const ResidencyStats& residency) {
  out.gauge("tidemark_memory_overflowed_bytes", pool, residency.overflowed, "Reserved memory that lies in host pages.");
  out.gauge("tidemark_memory_asleep_bytes", pool, residency.asleep,
            "Reserved memory that the driver has until the runtime wakes.");
  if (residency.overflow_limit == 0) return;
  out.gauge("tidemark_memory_offloaded_bytes", pool, residency.offloaded,
            "What a framework has copied to the host and freed, to make room.");
  out.gauge("tidemark_overflow_limit_bytes", pool, residency.overflow_limit,
            "The most that may be overflowed and offloaded together.");
  for (const auto& [direction, bytes] :
       {std::pair{"download", residency.moved_to_host}, {"upload", residency.moved_to_device}}) {
    out.counter("tidemark_overflow_moved_bytes_total", with(pool, "direction", direction), bytes,
                "What overflow and offloading have moved to the host, and back.");
  }
  out.counter("tidemark_overflow_stalled_seconds_total", pool, std::chrono::duration<double>{residency.stalled}.count(),
              "How long those moves have held the program up.");
}

void add_pool(Exposition& out, const Labels& device, const PoolStats& pool) {
  const Labels labels = with(device, "kind", to_string(pool.kind));
  for (const auto& [state, bytes] : {std::pair{"requested", pool.bytes.requested},
                                     {"padding", pool.bytes.padding},
                                     {"pending", pool.bytes.pending},
                                     {"cached", pool.bytes.cached}}) {
    out.gauge("tidemark_memory_bytes", with(labels, "state", state), bytes, "Reserved memory, by what it is doing.");
  }
  out.gauge("tidemark_memory_reserved_bytes", labels, pool.bytes.reserved,
            "Memory that the pool has, on the device or off it.");
  out.gauge("tidemark_memory_peak_requested_bytes", labels, pool.peak_requested,
            "The most memory requested at once since peaks were reset.");
  out.gauge("tidemark_memory_peak_reserved_bytes", labels, pool.peak_reserved,
            "The most memory reserved at once since peaks were reset.");
  if (pool.limit != 0)
    out.gauge("tidemark_memory_limit_bytes", labels, pool.limit,
              "The most memory that the pool may hold, apart from what is overflowed or asleep.");
  out.gauge("tidemark_memory_largest_hole_bytes", labels, pool.largest_hole, "The largest stretch of cached memory.");
  out.counter("tidemark_allocations_total", labels, pool.allocations, "Blocks allocated.");
  out.counter("tidemark_frees_total", labels, pool.frees, "Blocks freed.");
  out.counter("tidemark_remapped_pages_total", labels, pool.remapped_pages, "Idle pages moved to another address.");
  out.counter("tidemark_ooms_total", labels, pool.ooms, "Requests refused for lack of memory.");
  if (pool.kind == MemoryKind::device) add_residency(out, labels, pool.residency);
}

/// Caches carry no kind, so those of one name in a device's pools make one series.
void add_caches(Exposition& out, const Labels& device, const MemoryReport& report) {
  std::map<std::string_view, CacheStats> sums;
  for (const CacheStats& cache : report.caches) sums[cache.name] = cache;
  for (const PoolStats& pool : report.pools) {
    for (const CacheStats& cache : pool.caches) {
      sums[cache.name].hits += cache.hits;
      sums[cache.name].misses += cache.misses;
    }
  }
  for (const auto& [name, sum] : sums) {
    const Labels labels = with(device, "cache", name);
    out.counter("tidemark_cache_hits_total", labels, sum.hits, "Requests that the cache served.");
    out.counter("tidemark_cache_misses_total", labels, sum.misses, "Requests that the cache could not serve.");
  }
}

void add_samples(Exposition& out, const Labels& device, const std::vector<Sample>& samples) {
  std::map<std::pair<std::string_view, Labels>, Sample> sums;
  for (const Sample& sample : samples) {
    Labels labels = device;
    for (const auto& [name, value] : sample.labels) labels = with(std::move(labels), name.c_str(), value);
    sums.try_emplace({sample.metric.name, labels}, Sample{sample.metric}).first->second.value += sample.value;
  }
  for (const auto& [key, sum] : sums) {
    if (key.first.ends_with("_total")) {
      out.counter(sum.metric.name, key.second, sum.value, sum.metric.help);
    } else {
      out.gauge(sum.metric.name, key.second, sum.value, sum.metric.help);
    }
  }
}

void add_device_totals(Exposition& out, const Labels& device, const MemoryReport& report) {
  if (report.total_bytes == 0) return;
  out.gauge("tidemark_device_capacity_bytes", device, report.total_bytes, "All the memory of the device.");

  const auto add_state = [&](const char* state, std::size_t bytes) {
    out.gauge("tidemark_device_memory_bytes", with(device, "state", state), bytes,
              "The device's memory: reserved by this process's allocators, used by anything else, or free.");
  };
  const auto pool = std::ranges::find(report.pools, MemoryKind::device, &PoolStats::kind);
  const std::size_t reserved = pool == report.pools.end() ? 0 : pool->resident();
  add_state("reserved", reserved);
  if (const auto process = report.process_bytes) {
    out.gauge("tidemark_device_process_bytes", device, *process, "What the driver counts against this process.");
    out.gauge("tidemark_device_unattributed_bytes", device, *process - std::min(reserved, *process),
              "The part of that which no allocation accounts for.");
  }
  if (!report.free_bytes) return;

  // The driver and the pool were read at different moments, so they may both claim a page.
  const std::size_t rest = report.total_bytes - std::min(reserved, report.total_bytes);
  const std::size_t free = std::min(*report.free_bytes, rest);
  add_state("other", rest - free);
  add_state("free", free);
}

/// Each process numbers the GPUs that it can see from 0, so only the UUID says which one a series is about.
Labels device_labels(std::string_view name, std::string_view uuid) {
  const Labels device = with({}, "device", name);
  return uuid.empty() ? device : with(device, "uuid", uuid);
}

void add_device(Exposition& out, const MemoryReport& report) {
  const Labels device = device_labels(report.device, report.uuid);
  out.gauge("tidemark_device_info", with(device, "model", report.model), 1, "Which hardware a device is.");
  add_device_totals(out, device, report);
  for (const PoolStats& pool : report.pools) add_pool(out, device, pool);
  add_caches(out, device, report);
  add_samples(out, device, report.samples);
  for (const CallStats& op : report.op_times) {
    out.histogram("tidemark_op_device_seconds", with(device, "op", op.name), histogram_of(op),
                  "Device time of the ops that were timed there.");
  }
}

void add_tracing(Exposition& out, const kernels::Figures& figures) {
  for (const auto& [name, state] : {std::pair{"on", kernels::State::on},
                                    {"off", kernels::State::off},
                                    {"unavailable", kernels::State::unavailable}}) {
    out.gauge("tidemark_kernel_tracing", with({}, "state", name), figures.state == state,
              "1 for the state that the tracing of kernels is in.");
  }
  for (const auto& [reason, count] : {std::pair{"no_room", figures.dropped}, {"unfinished", figures.unfinished}}) {
    out.counter("tidemark_kernel_records_dropped_total", with({}, "reason", reason), count,
                "Kernels, copies and memsets that were not counted.");
  }
  out.counter("tidemark_kernel_tracing_paused_seconds_total", {}, figures.paused.count(),
              "How long the tracing of kernels has given way to the program's own profiler.");
}

void add_kernels(Exposition& out, const kernels::Figures& figures, const std::vector<MemoryReport>& reports) {
  const auto labels_of = [&](Label device) {
    const auto report = std::ranges::find(reports, device.text(), &MemoryReport::device);
    return device_labels(device.text(), report != reports.end() ? report->uuid : "");
  };
  const auto seconds = [](std::uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; };

  for (const auto& [device, kind, name, cost] : figures.by_name) {
    const Labels labels = with(with(labels_of(device), "kind", to_string(kind)), "name", name);
    out.counter("tidemark_kernel_runs_total", labels, cost.runs, "Kernels, copies and memsets that have run.");
    out.counter("tidemark_kernel_seconds_total", labels, seconds(cost.nanoseconds), "Their time on the device.");
    out.gauge("tidemark_kernel_max_seconds", labels, seconds(cost.longest), "The longest of them.");
    if (kind == kernels::Figures::Kind::kernel) continue;
    out.counter("tidemark_kernel_bytes_total", labels, cost.bytes, "What the copies and memsets have written.");
  }
  for (const auto& [device, op, scopes, cost] : figures.by_owner) {
    const Labels labels = with(with(labels_of(device), "op", op), "scopes", scopes);
    out.counter("tidemark_kernel_owner_runs_total", labels, cost.runs,
                "Kernels, copies and memsets, by the op and the scopes that launched them.");
    out.counter("tidemark_kernel_owner_seconds_total", labels, seconds(cost.nanoseconds),
                "Their time on the device, by the op and the scopes that launched them.");
  }
}

}  // namespace

std::vector<MetricFamily> Collector::Collect() const {
  Exposition out;
  out.gauge("tidemark_build_info", {{"version", version()}, {"cuda", TIDEMARK_CUDA ? "on" : "off"}}, 1,
            "Which build of Tidemark this is.");
  const std::vector<MemoryReport> reports = memory_reports();
  for (const MemoryReport& report : reports) add_device(out, report);
  if (const std::optional<kernels::Figures> figures = kernels::figures()) {
    add_kernels(out, *figures, reports);
    // After them, so that whoever has read that tracing is off has read the last figures too.
    add_tracing(out, *figures);
  }
  for (const CallStats& call : call_stats()) add_call(out, call);
  return std::move(out).families();
}

std::string metrics_text() { return prometheus::TextSerializer{}.Serialize(Collector{}.Collect()); }

}  // namespace tidemark
