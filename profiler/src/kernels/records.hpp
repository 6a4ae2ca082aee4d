#pragma once

#include <cstdint>
#include <string_view>

#include "tidemark/calls/clock.hpp"
#include "tidemark/events.hpp"
#include "tidemark/recording/event.hpp"

// What CUPTI tells, in plain structs, and what is made of it. Nothing here needs CUPTI.
namespace tidemark::kernels {

using Kind = recording::DeviceWork::Kind;

/// Every time here is by this clock, which CUPTI is given in place of its own. It is the recording's, with another 0.
inline std::uint64_t nanoseconds_at(std::uint64_t ticks) noexcept { return call_clock.nanoseconds_between(0, ticks); }

/// CUPTI's number for a call. All the work that the call has queued carries it, and a graph has much.
enum class Correlation : std::uint32_t {};

/// A call that queues work.
struct Launch {
  /// One that this thread is making now.
  static Launch here() noexcept;

  events::Origin origin{.where = {}, .scope = {}};  ///< the label is its op's name
  std::uint32_t thread = 0;
  std::uint64_t time = 0;  ///< 0 if the call was not seen
};

/// One activity record.
struct Run {
  Correlation correlation{};
  Kind kind{};
  std::string_view symbol;  ///< a kernel's, mangled
  std::string_view from;    ///< a copy's kinds of memory
  std::string_view to;
  std::uint32_t device = 0;
  std::uint32_t stream = 0;
  std::uint64_t start = 0;  ///< 0, or the end is, if it was not timed
  std::uint64_t end = 0;
  std::uint64_t bytes = 0;
};

/// A run, with its name and its launch.
struct Work {
  Kind kind{};
  Label name;
  Label device;
  std::uint32_t stream = 0;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t bytes = 0;
  Launch launch;
};

}  // namespace tidemark::kernels
