#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/totals.hpp"

namespace tidemark::kernels {

enum class State : std::uint8_t { off, on, unavailable };

/// What the metrics say of kernels.
struct Figures {
  State state{};  ///< it is `off` only once the last of the work has been counted
  std::uint64_t dropped = 0;
  std::uint64_t unfinished = 0;
  std::chrono::duration<double> paused{};  ///< while it was on, and the program's own profiler had CUPTI
  std::vector<Totals::Named> by_name;
  std::vector<Totals::Owned> by_owner;
};

/// Nothing unless tracing has been switched in this process, either way.
std::optional<Figures> figures();

}  // namespace tidemark::kernels
