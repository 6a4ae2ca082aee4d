#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "tidemark/category.hpp"
#include "tidemark/events/buffer_reporter.hpp"
#include "tidemark/events/heap_reporter.hpp"

#include "recorder/kernel_work.hpp"

// The payloads of events, as the program's threads write them to the queues. They are plain copies: interning and
// lookups are left to the recorder's thread.
namespace tidemark::events::payloads {

/// A payload, with the id of the reporter that queued it.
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

struct Relocated {
  Mapping memory;
  Residency to;
};

struct Offloaded {
  std::size_t total;
};

struct LimitChanged {
  std::size_t bytes;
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

/// A payload, with the device that it concerns.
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

struct StepEnded {
  std::uint64_t number;
};

struct alignas(std::uint64_t) ExitBegan {};

struct Classified {
  const void* address;
  Category category;
  Label module;
};

}  // namespace tidemark::events::payloads

namespace tidemark::events {

/// Queues device work. Unlike the other payloads, it has no public reporter class.
void report(const kernels::Work& work) noexcept;

}  // namespace tidemark::events
