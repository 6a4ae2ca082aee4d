#pragma once

#include <vector>

#include "tidemark/memory_stats.hpp"

namespace tidemark {

/// Asks every MemorySource, and adds up the answers into one report for each device.
std::vector<MemoryReport> memory_reports();

}  // namespace tidemark
