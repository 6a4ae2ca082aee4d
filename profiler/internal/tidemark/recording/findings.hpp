#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tidemark/call_stats.hpp"
#include "tidemark/recording/heap_model.hpp"
#include "tidemark/recording/site.hpp"

// What a moment has to say, for the viewer and the reports alike. Part of tidemark::reading.
// Texts are still the program's own: pass them through `printable` before showing them.
namespace tidemark::recording {

/// "cuda:0 device", "cuda:0 pinned"; with a number as well if several heaps would have that name. Beside an
/// allocator's, the driver's is "cuda:0 device (libraries)".
std::string heap_name(const HeapModel& model, HeapId heap);
/// The device heap that has had the most requested, or failing that any. 0 if there is none.
HeapId main_heap(const HeapModel& model);

struct Owner {
  Site site;
  OriginId origin{};  ///< of the most bytes, for its stack
  std::int64_t bytes = 0;
  std::int64_t blocks = 0;
};

/// Live requested bytes by site, the most first. With no heap, of all of them.
std::vector<Owner> owners(const HeapModel& model, std::optional<HeapId> heap);
/// The same for several heaps together.
std::vector<Owner> owners_in(const HeapModel& model, std::span<const HeapId> heaps);
/// What `after` has more or less than `before`, the most growth first. They may come from different recordings.
/// Origins are those of `after`, and 0 for a site that it lacks.
std::vector<Owner> growth(const std::vector<Owner>& before, const std::vector<Owner>& after);

/// From a device's total down to the bytes requested. A figure that could not be had is empty.
struct DeviceLedger {
  std::string device;
  std::string model;
  std::optional<std::uint64_t> total;
  std::optional<std::uint64_t> free;
  std::optional<std::uint64_t> others;  ///< other processes and libraries: total − free − reserved − unattributed
  /// What the driver counts against this process beyond `reserved`. Only a watch at the driver looks for it.
  std::optional<std::uint64_t> unattributed;
  bool is_watched_at_driver = false;
  Ledger bytes;               ///< of its device heaps
  std::vector<HeapId> heaps;  ///< of every kind, that have ever had memory
};
std::vector<DeviceLedger> device_ledgers(const HeapModel& model);

/// The series of a metric that have all of these labels.
std::vector<SeriesId> find_series(const HeapModel& model, std::string_view metric,
                                  const std::vector<std::pair<std::string_view, std::string_view>>& labels = {});
/// The sum of their values, leaving out any that is NaN, negative or absurdly large.
double sum_of(const HeapModel& model, const std::vector<SeriesId>& series);

struct CacheFigures {
  std::string device;
  CacheStats counts;
  SeriesId hits{};
  SeriesId misses{};
};
/// Those that have been asked for anything, by device and name.
std::vector<CacheFigures> caches(const HeapModel& model);

struct CallFigures {
  CallStats host;
  std::optional<CallStats> device;  ///< for an op that was timed there; it has no maximum or deviation

  /// Only some of an op's calls are timed on the device, so this is their mean times all its calls. 0 with no `device`.
  CallStats::Seconds estimated_device_total() const;
};
/// The most host time first.
std::vector<CallFigures> calls(const HeapModel& model);
/// Estimated within a bucket of the histogram. `fraction` is from 0 to 1. Nothing if no call was timed.
std::optional<CallStats::Seconds> percentile(const CallStats& call, double fraction);

constexpr bool is_verdict_on_a_copy(std::string_view verdict) {
  return verdict == pageable_copy || verdict == repeated_pageable_copy;
}

struct LocalityChecks {
  struct Verdict {
    std::string name;
    bool usable = false;
    std::uint64_t count = 0;
  };

  Site site;
  std::string device;
  std::vector<Verdict> verdicts;
  std::uint64_t unusable = 0;

  /// Whether it counts a library's pageable copies, and not checks of pointers.
  bool is_of_copies() const { return !verdicts.empty() && is_verdict_on_a_copy(verdicts.front().name); }
};
/// The most unusable first.
std::vector<LocalityChecks> locality_checks(const HeapModel& model);

struct BounceTotals {
  Site site;
  std::string device;
  std::uint64_t transfers = 0;
  std::uint64_t bytes = 0;
};
/// The most bytes first.
std::vector<BounceTotals> bounce_totals(const HeapModel& model);

}  // namespace tidemark::recording
