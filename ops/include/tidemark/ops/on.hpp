#pragma once

#include <source_location>

#include "tidemark/stream.hpp"

namespace tidemark::ops {

/// The last parameter of every op. Pass the Stream: this adds the caller's line, for the locality report.
///
/// Unless it says otherwise, an op:
/// - queues its work on the stream and returns, having fetched its operands and ordered it after their earlier uses;
/// - takes any layout, even outputs that overlap inputs, and copies an operand only where the library needs that;
/// - makes its results in this thread's workspace, if there is one;
/// - can be captured in a CUDA graph, which then keeps the operands' buffers and the op's own memory;
/// - throws InvalidInput for a wrong shape or type, naming the op and the shapes, before anything has changed.
///   After OutOfMemory or SystemError, the contents of its outputs are unspecified.
struct On {
  On(const Stream& on, std::source_location from = std::source_location::current()) : stream{on}, where{from} {}

  const Stream& stream;
  std::source_location where;
};

}  // namespace tidemark::ops
