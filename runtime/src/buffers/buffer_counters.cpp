#include "buffers/buffer_counters.hpp"

#include <algorithm>
#include <functional>
#include <string>

namespace tidemark {

std::string_view to_string(BufferStatus status) {
  static constexpr std::array names{"unallocated", "host", "device", "both", "spilled", "constant"};
  return names.at(static_cast<std::size_t>(status));
}

namespace detail {
namespace {

/// Further places are counted in the metric but not listed.
constexpr std::size_t max_bounces = 1024;

constexpr std::array direction_names{"upload", "download", "peer"};

constexpr Sample::Metric buffers{"tidemark_buffers", "Buffers, by where their current contents are."};
constexpr Sample::Metric relocations{"tidemark_relocations_total", "Copies between the sides of buffers."};
constexpr Sample::Metric relocated_bytes{"tidemark_relocated_bytes_total",
                                         "Bytes copied between the sides of buffers."};
constexpr Sample::Metric spills{"tidemark_spills_total", "Buffers that gave up their device memory to make room."};
constexpr Sample::Metric spilled_bytes{"tidemark_spilled_bytes_total",
                                       "Device memory that buffers gave up to make room."};
constexpr Sample::Metric bounces{"tidemark_bounces_total", "Copies of buffers that keep going back and forth."};

}  // namespace

const char* name_of(Reason reason) {
  static constexpr std::array names{"demand", "refetch", "prefetch", "relocate", "spill"};
  return names[static_cast<std::size_t>(reason)];
}

const char* name_of(SpillCause cause) { return cause == SpillCause::raw ? "raw" : "buffer"; }

void BufferCounters::count_copy(Direction direction, Reason reason, std::size_t bytes) {
  const std::scoped_lock lock{mutex_};
  Total& total = copies_[{direction, reason}];
  total = {total.count + 1, total.bytes + bytes};
}

void BufferCounters::count_spill(SpillCause cause, bool dirty, std::size_t bytes) {
  const std::scoped_lock lock{mutex_};
  Total& total = spills_[{cause, dirty}];
  total = {total.count + 1, total.bytes + bytes};
}

void BufferCounters::count_bounce(Label label, std::source_location where, std::size_t bytes,
                                  const events::BufferReporter& reporter) {
  const std::scoped_lock lock{mutex_};
  ++bounce_count_;
  const std::tuple key{std::string_view{where.file_name()}, where.line(), label.text()};
  if (bounces_.size() == max_bounces && !bounces_.contains(key)) {
    bounces_full_.send(max_bounces, "lines and labels of bouncing buffers", "new ones are counted but not listed");
    return;
  }
  Bounce& bounce = bounces_.try_emplace(key, Bounce{label, where}).first->second;
  ++bounce.transfers;
  bounce.bytes += bytes;
  reporter.bounced({{.label = label, .where = bounce.where}, bounce.transfers, bounce.bytes});
}

void BufferCounters::report_bounces(const events::BufferReporter& reporter) const {
  const std::scoped_lock lock{mutex_};
  for (const auto& [key, bounce] : bounces_) {
    reporter.bounced({{.label = bounce.label, .where = bounce.where}, bounce.transfers, bounce.bytes});
  }
}

void BufferCounters::count_status(std::optional<BufferStatus> before, std::optional<BufferStatus> after) {
  if (before) by_status_[static_cast<std::size_t>(*before)].fetch_sub(1, std::memory_order_relaxed);
  if (after) by_status_[static_cast<std::size_t>(*after)].fetch_add(1, std::memory_order_relaxed);
}

BufferStats BufferCounters::stats() const {
  const std::scoped_lock lock{mutex_};
  BufferStats stats;
  const std::array by_direction{&stats.uploaded_bytes, &stats.downloaded_bytes, &stats.peer_bytes};
  for (const auto& [key, total] : copies_) *by_direction[static_cast<std::size_t>(key.first)] += total.bytes;
  for (const auto& [key, total] : spills_) {
    stats.spills += total.count;
    stats.spilled_bytes += total.bytes;
  }
  for (const auto& [key, bounce] : bounces_) stats.bounces.push_back(bounce);
  std::ranges::stable_sort(stats.bounces, std::greater{}, &Bounce::bytes);
  return stats;
}

std::vector<Sample> BufferCounters::samples() const {
  std::vector<Sample> samples;
  for (std::size_t status = 0; status < by_status_.size(); ++status) {
    const std::string name{to_string(static_cast<BufferStatus>(status))};
    samples.push_back({buffers, {{"status", name}}, by_status_[status].load(std::memory_order_relaxed)});
  }

  const std::scoped_lock lock{mutex_};
  for (const auto& [key, total] : copies_) {
    const decltype(Sample::labels) labels{{"direction", direction_names[static_cast<std::size_t>(key.first)]},
                                          {"reason", name_of(key.second)}};
    samples.push_back({relocations, labels, total.count});
    samples.push_back({relocated_bytes, labels, total.bytes});
  }
  for (const auto& [key, total] : spills_) {
    const decltype(Sample::labels) labels{{"reason", name_of(key.first)}, {"state", key.second ? "dirty" : "clean"}};
    samples.push_back({spills, labels, total.count});
    samples.push_back({spilled_bytes, labels, total.bytes});
  }
  samples.push_back({bounces, {}, bounce_count_});
  return samples;
}

}  // namespace detail
}  // namespace tidemark
