#include <algorithm>
#include <charconv>
#include <map>

#include "tidemark/recording/figures.hpp"
#include "tidemark/saturating.hpp"

#include "analysis/reader/figures/series.hpp"
#include "analysis/reader/numbers.hpp"

namespace tidemark::recording {
namespace {

using Seconds = CallStats::Seconds;

constexpr std::string_view host_times = "tidemark_call_duration_seconds";
constexpr std::string_view device_times = "tidemark_op_device_seconds";

/// Which of our buckets a series counts up to. "+Inf", like anything that is not a number, is the last.
std::size_t bucket_index(const Series& series) {
  const auto bounds = histogram_bounds();
  const std::string_view text = label_of(series, "le");
  double bound = 0;
  if (std::from_chars(text.begin(), text.end(), bound).ec != std::errc{}) return bounds.size();
  // The text may have been rounded up.
  return static_cast<std::size_t>(std::ranges::lower_bound(bounds, Seconds{bound * 0.999}) - bounds.begin());
}

/// Takes in one series of a histogram, leaving the buckets cumulative. Those of several devices add up.
void add_histogram_part(CallStats& call, std::string_view suffix, const Series& series, double value) {
  if (suffix == "_sum") {
    call.total += Seconds{value};
  } else if (suffix == "_bucket") {
    call.histogram.resize(histogram_bounds().size() + 1);
    add_to(call.histogram[bucket_index(series)], static_cast<std::uint64_t>(value));
  }
}

void add_host_part(CallStats& call, const Series& series, double value) {
  const std::string_view metric = series.metric;
  if (metric == "tidemark_calls_total") {
    call.count = static_cast<std::uint64_t>(value);
  } else if (metric == "tidemark_call_errors_total") {
    call.errors = static_cast<std::uint64_t>(value);
  } else if (metric == "tidemark_call_duration_max_seconds") {
    call.maximum = Seconds{value};
  } else if (metric == "tidemark_call_duration_stddev_seconds") {
    call.standard_deviation = Seconds{value};
  } else if (metric.starts_with(host_times)) {
    add_histogram_part(call, metric.substr(host_times.size()), series, value);
  }
}

/// Undoes the buckets' accumulation and works out the mean. Returns how many calls were timed.
std::uint64_t finish_histogram(CallStats& call) {
  call.histogram.resize(histogram_bounds().size() + 1);
  std::uint64_t timed = 0;
  for (std::uint64_t& bucket : call.histogram) {
    // A moment may fall between the readings of two buckets, so a later one can lag.
    bucket = sub_sat(bucket, timed);
    timed += bucket;
  }
  if (timed > 0) call.mean = call.total / static_cast<double>(timed);
  return timed;
}

}  // namespace

Seconds CallFigures::estimated_device_total() const {
  return device ? device->mean * static_cast<double>(std::max(host.count, device->count)) : Seconds{};
}

std::vector<CallFigures> calls(const HeapModel& model) {
  std::map<std::string, CallFigures, std::less<>> by_name;
  for (const Series& series : model.series()) {
    const std::optional<double> value = plausible(model.value(series.id));
    if (!value) continue;
    if (series.metric.starts_with("tidemark_call")) {
      add_host_part(by_name[std::string{label_of(series, "call")}].host, series, *value);
    } else if (series.metric.starts_with(device_times)) {
      std::optional<CallStats>& device = by_name[std::string{"ops."}.append(label_of(series, "op"))].device;
      if (!device) device.emplace();
      add_histogram_part(*device, std::string_view{series.metric}.substr(device_times.size()), series, *value);
    }
  }

  std::vector<CallFigures> made;
  for (auto& [name, call] : by_name) {
    call.host.name = name;
    call.host.count = std::max(call.host.count, finish_histogram(call.host));
    if (call.device) {
      call.device->name = name;
      call.device->count = finish_histogram(*call.device);
      if (call.device->count == 0) call.device.reset();
    }
    if (call.host.count > 0 || call.device) made.push_back(std::move(call));
  }
  std::ranges::stable_sort(made, std::greater{}, [](const CallFigures& call) { return call.host.total; });
  return made;
}

std::optional<Seconds> percentile(const CallStats& call, double fraction) {
  double timed = 0;
  for (const std::uint64_t bucket : call.histogram) timed += static_cast<double>(bucket);
  if (timed == 0) return std::nullopt;
  if (timed == 1) return call.total;

  const auto bounds = histogram_bounds();
  // An op's device time has no maximum, but none of its calls took longer than all of them.
  const Seconds longest = call.maximum > Seconds{} ? call.maximum : call.total;
  double rank = std::clamp(fraction, 0.0, 1.0) * timed;
  for (std::size_t i = 0; i < std::min(call.histogram.size(), bounds.size() + 1); ++i) {
    const auto in_bucket = static_cast<double>(call.histogram[i]);
    if (in_bucket > 0 && rank <= in_bucket) {
      const Seconds high = i < bounds.size() ? std::min(bounds[i], longest) : longest;
      const Seconds low = i > 0 ? std::min(bounds[i - 1], high) : Seconds{};
      return low + (high - low) * (rank / in_bucket);
    }
    rank -= in_bucket;
  }
  return longest;
}

}  // namespace tidemark::recording
