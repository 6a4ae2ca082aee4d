#pragma once

#include <cstdint>
#include <string_view>

#include "recorder/kernel_work.hpp"

// CUPTI's activity records, as plain structs. Nothing here needs CUPTI.
namespace tidemark::kernels {

/// CUPTI's correlation id for a call. All the work that the call queued carries it, which for a graph is many records.
enum class Correlation : std::uint32_t {};

/// The launch that this thread is making now.
Launch current_launch() noexcept;

/// One activity record.
struct ActivityRecord {
  Correlation correlation{};
  Kind kind{};
  std::string_view symbol;  ///< a kernel's, mangled
  std::string_view from;    ///< a copy's kinds of memory
  std::string_view to;
  std::uint32_t device = 0;
  std::uint32_t stream = 0;
  std::uint64_t start = 0;  ///< this or `end` is 0 if the work was not timed
  std::uint64_t end = 0;
  std::uint64_t bytes = 0;
};

}  // namespace tidemark::kernels
