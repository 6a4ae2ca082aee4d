#include "tidemark/call_stats.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include <fmt/format.h>

#include "tidemark/calls/figures.hpp"
#include "tidemark/units.hpp"

#include "calls/call.hpp"

namespace tidemark {
namespace {

using Nanoseconds = std::chrono::duration<double, std::nano>;

constexpr auto bounds = [] {
  std::array<CallStats::Seconds, bound_count> result{};
  for (std::size_t i = 0; i < bound_count; ++i) result[i] = Nanoseconds{first_bound_nanoseconds << i};
  return result;
}();

/// One call's figures, over any number of threads.
struct Sum {
  std::uint64_t untimed = 0;
  std::uint64_t errors = 0;
  Durations durations{};

  void add(const Figures& part) {
    untimed += part.untimed.get();
    errors += part.errors.get();
    part.add_to(durations, call_clock);
  }
};

CallStats summarise(const CallName& name, const Sum& sum) {
  const Durations& figures = sum.durations;
  CallStats stats{.name = name.text,
                  .kind = name.kind,
                  .errors = sum.errors,
                  .total = Nanoseconds{figures.total.get()},
                  .maximum = Nanoseconds{figures.maximum.get()}};
  for (const auto& bucket : figures.buckets) stats.histogram.push_back(bucket.get());
  const std::uint64_t timed = std::reduce(stats.histogram.begin(), stats.histogram.end());
  stats.count = timed + sum.untimed;
  if (timed == 0) return stats;

  const double mean = static_cast<double>(figures.total.get()) / static_cast<double>(timed);
  const double variance = figures.squares.get() / static_cast<double>(timed) - mean * mean;
  stats.mean = Nanoseconds{mean};
  // Rounding, or a call that was half recorded when it was read, can leave the variance below zero.
  stats.standard_deviation = Nanoseconds{std::sqrt(std::max(variance, 0.0))};
  return stats;
}

}  // namespace

struct DurationTally::State {
  Durations durations{};
};

DurationTally::DurationTally() : state_{std::make_unique<State>()} {}

DurationTally::~DurationTally() = default;

void DurationTally::add(CallStats::Seconds duration) noexcept {
  state_->durations.record(static_cast<std::uint64_t>(std::llround(std::max(Nanoseconds{duration}.count(), 0.0))));
}

CallStats DurationTally::stats(std::string name) const {
  return summarise({std::move(name), CallKind::api}, {.durations = state_->durations});
}

std::span<const CallStats::Seconds> histogram_bounds() noexcept { return bounds; }

std::uint64_t calls_on_this_thread(CallKind kind) {
  const auto* thread = this_thread_figures != nullptr ? this_thread_figures : adopt_figures();
  const std::vector<CallName> names = call_names();
  Sum sum;
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (names[index].kind == kind) sum.add(thread->calls[index]);
  }
  return summarise({{}, kind}, sum).count;
}

std::vector<CallStats> call_stats() {
  const std::vector<CallName> names = call_names();
  std::vector<CallStats> calls;
  for (std::size_t index = 0; index < names.size(); ++index) {
    Sum sum;
    for (const auto* thread = all_figures(); thread != nullptr; thread = thread->next) sum.add(thread->calls[index]);
    CallStats call = summarise(names[index], sum);
    if (call.count > 0) calls.push_back(std::move(call));
  }
  std::ranges::sort(calls, {}, &CallStats::name);
  return calls;
}

std::string format_call_table(std::span<const CallStats> calls) {
  std::vector<CallStats> rows{calls.begin(), calls.end()};
  std::ranges::stable_sort(rows, std::greater{}, &CallStats::total);
  std::size_t name_width = std::string_view{"call"}.size();
  for (const CallStats& call : rows) name_width = std::max(name_width, call.name.size());

  constexpr std::string_view row = "{:<{}} {:>13} {:>7} {:>9} {:>9} {:>9} {:>9}\n";
  std::string table = fmt::format(row, "call", name_width, "count", "errors", "total", "mean", "std dev", "max");
  for (const CallStats& call : rows) {
    // A call that was only counted took an unknown time, not none.
    const bool timed = std::ranges::any_of(call.histogram, std::identity{});
    const auto time = [timed](CallStats::Seconds seconds) { return timed ? format_duration(seconds) : "-"; };
    table += fmt::format(row, call.name, name_width, format_count(call.count), format_count(call.errors),
                         time(call.total), time(call.mean), time(call.standard_deviation), time(call.maximum));
  }
  return table;
}

}  // namespace tidemark
