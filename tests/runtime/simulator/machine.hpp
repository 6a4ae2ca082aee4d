#pragma once

#include <algorithm>
#include <deque>
#include <mutex>

#include "runtime/simulator/bounds.hpp"
#include "runtime/simulator/memory.hpp"
#include "runtime/simulator/scheduler.hpp"
#include "runtime/simulator/violations.hpp"

namespace tidemark::test {

/// What a simulator shares with its peers. Their memory lasts as long as any of them, as queued work may.
struct Machine {
  /// The memory that has the address in an allocation or a range. Null if it is the program's own.
  Memory* owner_of(const void* address) {
    const auto owner = std::ranges::find_if(memories, [&](const Memory& memory) { return memory.owns(address); });
    return owner == memories.end() ? nullptr : &*owner;
  }

  std::mutex mutex;  ///< for all of this, and for each simulator's own state
  Violations violations;
  Bounds bounds{violations};
  Scheduler scheduler;
  std::deque<Memory> memories;  ///< by ordinal
};

}  // namespace tidemark::test
