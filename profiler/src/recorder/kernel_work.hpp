#pragma once

#include <cstdint>

#include "tidemark/calls/clock.hpp"
#include "tidemark/events.hpp"
#include "tidemark/recording/event.hpp"

// Device work, as the kernel tracer reports it to the recorder.
namespace tidemark::kernels {

using Kind = recording::DeviceWork::Kind;

/// The clock of every time in this file, which CUPTI is given in place of its own. It runs at the rate of the
/// recording's clock, from a different zero.
inline std::uint64_t nanoseconds_at(std::uint64_t ticks) noexcept { return call_clock.nanoseconds_between(0, ticks); }

/// The host call that queued some device work.
struct Launch {
  events::Origin origin{.where = {}, .scope = {}};  ///< the label is its op's name
  std::uint32_t thread = 0;
  std::uint64_t time = 0;  ///< 0 if the call was not seen
};

/// A kernel, copy or memset that has run, with its name and its launch.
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
