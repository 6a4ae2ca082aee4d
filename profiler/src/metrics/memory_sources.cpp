#include "metrics/memory_sources.hpp"

#include <algorithm>
#include <exception>
#include <limits>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <prometheus/check_names.h>

#include "tidemark/error.hpp"
#include "tidemark/fork.hpp"
#include "tidemark/units.hpp"

#include "base/locks.hpp"
#include "metrics/name_limit.hpp"

namespace tidemark {

/// Shared between a MemorySource and the scrapes under way. `report` takes the allocator's locks, so it runs under a
/// mutex of its own, for which only other scrapes and the source's destructor wait.
struct detail::Reporter {
  std::mutex mutex;
  std::function<MemoryReport()> report;  ///< empty once the source is gone
  BirthProcess birth;
};

namespace {

auto& reporters = *new std::vector<std::shared_ptr<detail::Reporter>>;  // guarded by table_mutex

/// For one bad name, Prometheus would throw the whole scrape away.
void check_names(const Sample& sample) {
  const std::string metric = sample.metric.name != nullptr ? sample.metric.name : "";
  if (!prometheus::CheckMetricName(metric)) throw InvalidInput{quote(metric) + " cannot be a metric's name"};
  if (sample.metric.help == nullptr) throw InvalidInput{quote(metric) + " has no help text"};
  std::set<std::string_view> taken{"device", "uuid"};
  for (const auto& [label, value] : sample.labels) {
    // A label's name is a metric's without colons. CheckLabelName's arguments differ between prometheus-cpp's versions.
    if (!prometheus::CheckMetricName(label) || label.find(':') != std::string::npos || !taken.insert(label).second) {
      throw InvalidInput{fmt::format("{} cannot be a further label of {}", quote(label), quote(metric))};
    }
  }
}

std::optional<MemoryReport> ask(detail::Reporter& reporter) {
  if (!reporter.birth.is_current()) return std::nullopt;
  try {
    const std::scoped_lock lock{reporter.mutex};
    if (!reporter.report) return std::nullopt;
    MemoryReport report = reporter.report();
    std::ranges::for_each(report.samples, check_names);
    return report;
  } catch (const std::exception& error) {
    diagnose(std::string{"an allocator is missing from the metrics: "} + error.what());
  }
  return std::nullopt;
}

void add(CacheStats& sum, const CacheStats& cache);
void add(CallStats& sum, const CallStats& op);
void add(PoolStats& sum, const PoolStats& pool);
void add(MemoryReport& sum, const MemoryReport& report);

/// Adds `part` to the sum that has its key, which is started if there is none.
template <class Part, class Key>
void merge(std::vector<Part>& sums, const Part& part, Key Part::* key) {
  auto sum = std::ranges::find(sums, part.*key, key);
  if (sum == sums.end()) {
    sum = sums.emplace(sum);
    (*sum).*key = part.*key;
  }
  add(*sum, part);
}

void add(CacheStats& sum, const CacheStats& cache) {
  sum.hits += cache.hits;
  sum.misses += cache.misses;
}

/// Only what a histogram shows.
void add(CallStats& sum, const CallStats& op) {
  sum.total += op.total;
  sum.histogram.resize(histogram_bounds().size() + 1);
  for (std::size_t i = 0; i < std::min(sum.histogram.size(), op.histogram.size()); ++i)
    sum.histogram[i] += op.histogram[i];
}

void add_limit(std::size_t& sum, std::size_t limit) {
  sum += std::min(limit, std::numeric_limits<std::size_t>::max() - sum);
}

void add(ResidencyStats& sum, const ResidencyStats& residency) {
  sum.overflowed += residency.overflowed;
  sum.asleep += residency.asleep;
  sum.offloaded += residency.offloaded;
  add_limit(sum.overflow_limit, residency.overflow_limit);
  sum.moved_to_host += residency.moved_to_host;
  sum.moved_to_device += residency.moved_to_device;
  sum.stalled += residency.stalled;
}

void add(PoolStats& sum, const PoolStats& pool) {
  sum.bytes.reserved += pool.bytes.reserved;
  sum.bytes.requested += pool.bytes.requested;
  sum.bytes.padding += pool.bytes.padding;
  sum.bytes.pending += pool.bytes.pending;
  sum.bytes.cached += pool.bytes.cached;
  sum.peak_requested += pool.peak_requested;
  sum.peak_reserved += pool.peak_reserved;
  add_limit(sum.limit, pool.limit);
  sum.largest_hole = std::max(sum.largest_hole, pool.largest_hole);
  sum.allocations += pool.allocations;
  sum.frees += pool.frees;
  sum.remapped_pages += pool.remapped_pages;
  sum.ooms += pool.ooms;
  add(sum.residency, pool.residency);
  for (const CacheStats& cache : pool.caches) merge(sum.caches, cache, &CacheStats::name);
}

void add(MemoryReport& sum, const MemoryReport& report) {
  // These describe the device, not the allocator, so any report that has them will do.
  if (sum.model.empty()) sum.model = report.model;
  if (sum.uuid.empty()) sum.uuid = report.uuid;
  if (sum.total_bytes == 0) sum.total_bytes = report.total_bytes;
  if (!sum.free_bytes) sum.free_bytes = report.free_bytes;
  if (!sum.process_bytes) sum.process_bytes = report.process_bytes;
  for (const PoolStats& pool : report.pools) merge(sum.pools, pool, &PoolStats::kind);
  for (const CacheStats& cache : report.caches) merge(sum.caches, cache, &CacheStats::name);
  for (const CallStats& op : report.op_times) merge(sum.op_times, op, &CallStats::name);
  sum.samples.insert(sum.samples.end(), report.samples.begin(), report.samples.end());
}

}  // namespace

std::string_view to_string(MemoryKind kind) noexcept {
  switch (kind) {
    case MemoryKind::device:
      return "device";
    case MemoryKind::pinned:
      return "pinned";
    case MemoryKind::write_combined:
      return "write_combined";
    case MemoryKind::managed:
      return "managed";
    case MemoryKind::pageable:
      return "pageable";
  }
  return "unknown";
}

std::string format_gpu_uuid(std::span<const char, 16> bytes) {
  std::string text = "GPU";
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
    text += fmt::format("{}{:02x}", starts_group ? "-" : "", static_cast<unsigned char>(bytes[i]));
  }
  return text;
}

MemorySource::MemorySource(std::function<MemoryReport()> report) : reporter_{std::make_shared<detail::Reporter>()} {
  reporter_->report = std::move(report);
  const std::scoped_lock lock{table_mutex};
  reporters.push_back(reporter_);
}

MemorySource::~MemorySource() {
  if (!reporter_->birth.is_current()) return;  // a scrape may have held the mutex at the fork
  {
    const std::scoped_lock lock{table_mutex};
    std::erase(reporters, reporter_);
  }
  const std::scoped_lock lock{reporter_->mutex};
  reporter_->report = nullptr;
}

std::vector<MemoryReport> memory_reports() {
  const auto asked = [] {
    const std::scoped_lock lock{table_mutex};
    return reporters;
  }();
  std::vector<MemoryReport> devices;
  for (const auto& reporter : asked) {
    std::optional<MemoryReport> report = ask(*reporter);
    if (!report) continue;
    limit_names(*report);
    merge(devices, *report, &MemoryReport::device);
  }
  return devices;
}

}  // namespace tidemark
