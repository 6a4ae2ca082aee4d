#pragma once

#include <string>

#include "tidemark/memory_stats.hpp"
#include "tidemark/workspace_stats.hpp"

namespace tidemark::detail {

/// One workspace's share of the metrics.
MemoryReport report(const std::string& device, const WorkspaceStats& stats);

}  // namespace tidemark::detail
