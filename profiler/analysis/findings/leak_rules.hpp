#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "tidemark/recording/heap_model.hpp"
#include "tidemark/recording/staircase.hpp"

#include "analysis/findings/trend.hpp"

namespace tidemark::recording {

/// A call path whose growth is a leak, or may be one.
struct Verdict {
  const Staircase* staircase;
  Trend trend;
  std::string_view doubt;  ///< as SteadyGrowth's
};

/// Whether an origin says so little that it stands for unrelated allocations.
constexpr bool is_mixed(const Origin& origin) {
  return origin.file == TextId{} && origin.stack == StackId{} && origin.label == TextId{};
}

constexpr bool is_python(const Origin& origin) { return origin.frame != FrameId{}; }

std::set<std::uint32_t> threads_of(const HeapModel& model, std::span<const OriginId> origins);

/// In the same order, without the paths that do not grow steadily, or whose growth is loading, a cache or a request's
/// own memory. The verdicts point into `staircases`.
std::vector<Verdict> judge(std::span<const Staircase> staircases, const HeapModel& model);

/// Whether the blocks of this origin are a framework's reserve, inside which the recording sees nothing.
bool is_unwatched_reserve(const HeapModel& model, HeapId heap, OriginId origin);

}  // namespace tidemark::recording
