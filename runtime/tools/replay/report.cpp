#include "tools/replay/report.hpp"

#include <algorithm>
#include <chrono>
#include <string_view>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "tidemark/units.hpp"

namespace tidemark::replay {
namespace {

constexpr std::size_t refusals_shown = 10;

double ratio(std::uint64_t part, std::uint64_t whole) { return static_cast<double>(part) / static_cast<double>(whole); }

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::chrono::duration<double, std::nano> time_per_event(const Report& report) {
  return report.last_pass.time / std::max<std::size_t>(report.trace.events.size(), 1);
}

std::string describe_device(const DeviceInfo& device) {
  const bool is_host = device.name.starts_with("host");
  return fmt::format("{}, {}", device.name, is_host ? "this machine's RAM, not a GPU" : device.model);
}

std::string describe_footprint(const Report& report) {
  const std::size_t live = report.trace.peak_live_bytes;
  const std::size_t reserved = report.pool.peak_reserved;
  return fmt::format("{} live and {} reserved at peak{}, under a limit of {}", format_size(live), format_size(reserved),
                     live == 0 ? "" : fmt::format(" ({:.3f}×)", ratio(reserved, live)), format_size(report.pool.limit));
}

std::string describe_speed(const Report& report) {
  return fmt::format("{} per event and {} in {}", format_duration(time_per_event(report)),
                     counted(report.last_pass.driver_calls, "driver call"),
                     report.passes == 1 ? "a cold pass; add --passes 3 for a warm one"
                                        : fmt::format("the last of {} passes", format_count(report.passes)));
}

std::string describe_hits(const PoolStats& pool) {
  std::vector<std::string> rates;
  for (const CacheStats& cache : pool.caches) {
    const std::uint64_t requests = cache.hits + cache.misses;
    if (requests == 0) continue;
    rates.push_back(
        fmt::format("{} {:.1f}% of {}", cache.name, 100 * ratio(cache.hits, requests), format_count(requests)));
  }
  return rates.empty() ? "nothing was allocated" : fmt::to_string(fmt::join(rates, ", "));
}

/// Those that would not fit come first.
std::vector<std::string> describe_refusals(const Report& report) {
  const std::vector<RefusedRequest>& refused = report.trace.refused;
  const auto fitting = static_cast<std::size_t>(std::ranges::count(report.fits, true));
  std::vector<std::string> lines{fmt::format("{} in the log, of which {} would fit under this limit",
                                             counted(refused.size(), "request"), format_count(fitting))};
  for (const bool fits : {false, true}) {
    for (std::size_t index = 0; index < refused.size() && lines.size() <= refusals_shown; ++index) {
      if (report.fits[index] != fits) continue;
      const RefusedRequest& request = refused[index];
      lines.push_back(fmt::format("line {}: {} with {} live would {}", request.line, format_size(request.bytes),
                                  format_size(request.live_bytes), fits ? "fit" : "be refused here too"));
    }
  }
  if (refused.size() > refusals_shown) {
    lines.push_back(fmt::format("and {} more, which --json lists", format_count(refused.size() - refusals_shown)));
  }
  return lines;
}

}  // namespace

std::string format_summary(const Report& report) {
  std::string text;
  const auto row = [&text](std::string_view title, std::string_view value) {
    text += fmt::format("{:<12}{}\n", title, value);
  };
  row("Trace", fmt::format("{}, {} on {}", report.trace_name, counted(report.trace.events.size(), "event"),
                           counted(report.trace.streams, "stream")));
  row("Device", describe_device(report.device));
  row("Footprint", describe_footprint(report));
  if (!report.trace.refused.empty()) {
    std::string_view title = "Refused";
    for (const std::string& line : describe_refusals(report)) row(std::exchange(title, ""), line);
  }
  row("Speed", describe_speed(report));
  row("Cache hits", describe_hits(report.pool));
  row("Remapped", counted(report.pool.remapped_pages, "page"));
  return text + '\n' + format_call_table(report.calls);
}

std::string format_json(const Report& report) {
  using Json = nlohmann::ordered_json;
  Json caches = Json::object();
  for (const CacheStats& cache : report.pool.caches) {
    caches[cache.name] = {{"hits", cache.hits}, {"misses", cache.misses}};
  }
  Json refused = Json::array();
  for (std::size_t index = 0; index < report.trace.refused.size(); ++index) {
    const RefusedRequest& request = report.trace.refused[index];
    refused.push_back({{"line", request.line},
                       {"bytes", request.bytes},
                       {"live_bytes", request.live_bytes},
                       {"fits", static_cast<bool>(report.fits[index])}});
  }
  const Json json{
      {"trace", report.trace_name},
      {"device", report.device.name},
      {"model", report.device.model},
      {"events", report.trace.events.size()},
      {"streams", report.trace.streams},
      {"passes", report.passes},
      {"limit_bytes", report.pool.limit},
      {"peak_live_bytes", report.trace.peak_live_bytes},
      {"peak_reserved_bytes", report.pool.peak_reserved},
      {"remapped_pages", report.pool.remapped_pages},
      {"caches", caches},
      {"ns_per_event", time_per_event(report).count()},
      {"driver_calls", report.last_pass.driver_calls},
      {"refused_requests", std::move(refused)},
  };
  // A file's name need not be UTF-8.
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace tidemark::replay
