#pragma once

#include <cstdint>

#include "tidemark/events.hpp"

// The process's table of scope paths.
namespace tidemark::events {

/// The innermost scope of a path.
struct ScopeStep {
  Label name;
  ScopePath outer{};
  std::uint32_t depth = 0;
};

/// Takes no lock.
const ScopeStep& last_step(ScopePath path) noexcept;

/// The path of a scope within `outer`. If the name's family is full there, it is the family's path; past the limits of
/// a Scope, it is `outer`. It takes a lock only if the process has no path with that very name.
ScopePath extend_path(ScopePath outer, Label name);

}  // namespace tidemark::events
