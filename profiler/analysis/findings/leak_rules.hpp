#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "tidemark/recording/heap_model.hpp"
#include "tidemark/recording/staircase.hpp"

#include "analysis/findings/trend.hpp"

namespace tidemark::recording {

/// A call path whose growth is a leak, or may be one.
struct Verdict {
  Trend trend;
  std::string_view doubt;  ///< as SteadyGrowth's
};

/// Whether an origin says so little that it stands for unrelated allocations.
constexpr bool is_mixed(const Origin& origin) {
  return origin.file == TextId{} && origin.stack == StackId{} && origin.label == TextId{};
}

/// Nothing if the path does not grow steadily, or if its growth is loading, a cache or a request's own memory.
std::optional<Verdict> judge(const Staircase& staircase, const HeapModel& model);

/// Whether the blocks of this origin are a framework's reserve, inside which the recording sees nothing.
bool is_unwatched_reserve(const HeapModel& model, HeapId heap, OriginId origin);

}  // namespace tidemark::recording
