#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tidemark/call_stats.hpp"
#include "tidemark/device.hpp"
#include "tidemark/memory_stats.hpp"

#include "tools/replay/player.hpp"
#include "tools/replay/trace.hpp"

namespace tidemark::replay {

/// A finished replay, as it stood before the blocks left live were freed.
struct Report {
  std::string trace_name;
  Trace trace;
  DeviceInfo device;
  std::uint32_t passes = 0;
  PassCost last_pass;
  PoolStats pool;
  std::vector<CallStats> calls;
  std::vector<bool> fits;  ///< for each of the trace's refused requests
};

std::string format_summary(const Report& report);

/// One object; docs/reports.md lists its fields.
std::string format_json(const Report& report);

}  // namespace tidemark::replay
