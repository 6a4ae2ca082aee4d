#pragma once

#include <cstdint>
#include <string>
#include <vector>

// How a program says which of its blocks may leave the device. A *name* here is a block's label, any of the scopes that
// it was allocated under, such as "weights" or "load/weights", or its category, such as "gradients".
namespace tidemark {

/// Which blocks go to the host when memory overflows.
enum class Advice : std::uint8_t {
  none,  ///< those that work has used least
  cold,  ///< these, before any other
  hot,   ///< these only after all others
};

enum class SleepAction : std::uint8_t {
  save,     ///< the block is copied to pinned memory, and wakes with its contents
  keep,     ///< it stays on the device, and may be used meanwhile
  discard,  ///< its contents may be lost
};

/// Names of blocks. If a block has several of them, `keep` outranks `save`, which outranks `discard`.
struct SleepOptions {
  std::vector<std::string> keep;
  std::vector<std::string> save;
  std::vector<std::string> discard;
  /// For blocks that have none of the names. Libraries' workspaces are kept unless they are named.
  SleepAction otherwise = SleepAction::save;
};

}  // namespace tidemark
