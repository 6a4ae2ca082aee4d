#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "tidemark/api.hpp"

namespace tidemark {

/// One workspace's figures. Each is exact, but while the workspace is in use they may be of different moments.
struct WorkspaceStats {
  struct Side {
    std::size_t size = 0;              ///< of the arena
    std::size_t used = 0;              ///< by this cycle so far, with padding and overflow
    std::size_t peak_used = 0;         ///< by any cycle
    std::uint64_t overflow_bytes = 0;  ///< given in side blocks, ever
    std::uint64_t hits = 0;            ///< requests that the arena served
    std::uint64_t misses = 0;          ///< requests that did not fit
  };

  std::string name;
  std::uint64_t cycles = 0;  ///< that have ended
  Side host;
  Side device;
};

/// A table for people, with a line for each side of each workspace.
TIDEMARK_API std::string format_workspace_table(std::span<const WorkspaceStats> workspaces);

}  // namespace tidemark
