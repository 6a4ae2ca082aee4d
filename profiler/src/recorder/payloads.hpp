#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "tidemark/events/buffer_reporter.hpp"
#include "tidemark/events/heap_reporter.hpp"

#include "recorder/kernel_work.hpp"

// Events as the program's threads leave them in the queues: plain copies, with nothing looked up yet.
namespace tidemark::events::payloads {

/// Something from one reporter.
template <class What>
struct From {
  std::uint32_t source;
  What what;
};

struct Opened {
  HeapInfo info;
};

struct Closed {};

struct Mapped {
  Mapping mapping;
  bool present;
};

struct Freed {
  const void* address;
  bool pending;
};

struct Withheld {
  Mapping memory;
};

struct Settled {
  const void* address;
};

struct Refused {
  std::size_t bytes;
  Origin origin;
  std::size_t length;
  std::array<char, 4096> explanation;
};

/// Something on one device.
template <class What>
struct On {
  Label device;
  What what;
};

struct Released {
  std::uint64_t buffer;
};

struct Timed {
  Activity activity;
  std::uint64_t start;  ///< in ticks
};

}  // namespace tidemark::events::payloads

namespace tidemark::events {

/// The one note that has no public reporter.
void report(const kernels::Work& work) noexcept;

}  // namespace tidemark::events
