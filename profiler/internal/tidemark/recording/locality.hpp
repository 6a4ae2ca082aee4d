#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tidemark/recording/heap_model.hpp"
#include "tidemark/recording/site.hpp"

// Pointer checks, pageable copies and bouncing buffers, summed by site and device. Part of tidemark::reading.
// Texts are still the program's own: pass them through `printable` before showing them.
namespace tidemark::recording {

/// The driver's pageable copies are recorded as locality checks, with verdicts of their own.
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
};
/// Every verdict, whether it is on a pointer or on a pageable copy. The most unusable first.
std::vector<LocalityChecks> locality_checks(const HeapModel& model);
/// Only the verdicts on pointers. The most unusable first.
std::vector<LocalityChecks> pointer_checks(const HeapModel& model);
/// "3 pageable, 1 freed"
std::string unusable_verdicts(const LocalityChecks& checks);

struct PageableCopies {
  Site site;
  std::string device;
  std::uint64_t copies = 0;
  std::uint64_t repeated = 0;  ///< those of them that came in a loop; loading a model has none
  // Of the repeated ones. Version 1 recordings have neither.
  std::uint64_t bytes = 0;
  Time duration{};
};
/// The most bytes first, then the most repeated, and then the most copies.
std::vector<PageableCopies> pageable_copies(const HeapModel& model);

struct BounceTotals {
  Site site;
  std::string device;
  std::uint64_t transfers = 0;
  std::uint64_t bytes = 0;
};
/// The most bytes first.
std::vector<BounceTotals> bounce_totals(const HeapModel& model);

}  // namespace tidemark::recording
