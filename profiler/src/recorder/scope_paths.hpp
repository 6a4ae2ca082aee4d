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

/// The path of a scope called `name` inside `outer`. If the name's family (see NameFamily) is full there, the family's
/// name is used instead. Past the limits of a Scope, the result is `outer`. Takes a lock only if no path with exactly
/// that name exists yet.
ScopePath extend_path(ScopePath outer, Label name);

}  // namespace tidemark::events
