#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "tidemark/recording/peaks.hpp"

#include "compute/format.hpp"
#include "compute/timeline.hpp"

namespace tidemark::viewer {

/// Live requested bytes by site, the most first.
struct Owners {
  struct Row {
    SiteText site;
    std::uint64_t bytes = 0;
    std::uint64_t blocks = 0;
  };

  std::vector<Row> rows;
  std::uint64_t bytes = 0;
  std::map<std::pair<StackBy, std::string>, std::uint64_t> by_layer;
  Ledger states;
  recording::OffDevice off_device;
};

/// The owners' bytes in each layer of a stack.
std::vector<Portion> layer_portions(const Owners& owners, const StackedCurve& stack);

Owners owners_in(const HeapModel& model, HeapId heap);
Owners owners_at(const History& history, Time time, HeapId heap);

/// The most bytes first.
std::vector<recording::ModuleShare> modules_in(const HeapModel& model, HeapId heap);

/// The earlier of the two moments that growth is measured between.
struct Baseline {
  std::vector<recording::Owner> owners;
};

Baseline baseline_at(const History& history, Time time, HeapId heap);

struct Growth {
  struct Row {
    SiteText site;
    std::int64_t bytes = 0;
    std::int64_t blocks = 0;
    std::uint64_t held = 0;  ///< at the later moment
  };

  std::vector<Row> rows;  ///< the most growth first
  std::int64_t bytes = 0;
  std::int64_t blocks = 0;
  double largest = 0;  ///< change of a row, either way
};

Growth growth_since(const Baseline& baseline, const HeapModel& model, HeapId heap);

struct OomRow {
  Time time{};
  HeapId heap{};
  std::string heap_name;
  std::uint64_t bytes = 0;
  SiteText site;
  std::vector<std::string> explanation;  ///< its lines
};

/// The allocations that were refused, in order of time.
std::vector<OomRow> oom_rows(const HeapModel& model);

}  // namespace tidemark::viewer
