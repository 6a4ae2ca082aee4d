#pragma once

#include <cstdint>

#include "tidemark/events.hpp"

namespace tidemark::events {

/// The innermost scope of a path.
struct ScopeStep {
  Label name;
  ScopePath outer{};
  std::uint32_t depth = 0;
};

/// Takes no lock.
const ScopeStep& last_step(ScopePath path) noexcept;

}  // namespace tidemark::events
