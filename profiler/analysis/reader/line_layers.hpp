#pragma once

#include <cstddef>
#include <vector>

#include "tidemark/recording/history.hpp"

#include "analysis/reader/shares.hpp"

// A native program's line comes from its stack, by debug information that is too slow to read while events are taken
// in. So the rollup keeps such blocks by stack, and they become lines only when a curve is asked for.
namespace tidemark::recording {

/// Names a group of Grouping::line after its origin's site.
void name_by_line(NamedGroup& group, const HeapModel& model);

/// Adds up the layers that have one name, and moves those after the first `most` into the last, which is "others".
std::vector<MemoryCurve::Layer> merge_lines(std::vector<MemoryCurve::Layer> layers, std::size_t most);

}  // namespace tidemark::recording
