#pragma once

#include "tidemark/memory_stats.hpp"
#include "tidemark/workspace_stats.hpp"

namespace tidemark::detail {

/// One workspace's share of the metrics.
void add_figures(MemoryReport& report, const WorkspaceStats& stats);

}  // namespace tidemark::detail
