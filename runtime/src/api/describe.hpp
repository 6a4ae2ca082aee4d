#pragma once

#include "tidemark/access.hpp"
#include "tidemark/buffer.hpp"
#include "tidemark/call.hpp"
#include "tidemark/device.hpp"

// How the call log shows what a public call is made on. Each gives the line its device, and returns the line.
namespace tidemark {

[[gnu::cold]] CallLine& describe(CallLine& line, const Device& device);
[[gnu::cold]] CallLine& describe(CallLine& line, const detail::StreamState& stream);
[[gnu::cold]] CallLine& describe(CallLine& line, const AnyBuffer& buffer);
/// The device is the stream's, to which the buffer will move if it is on another.
[[gnu::cold]] CallLine& describe(CallLine& line, const AnyBuffer& buffer, Place place);

/// For a call with nothing more to say.
template <class... Subjects>
void describe(const CallScope& scope, const Subjects&... subjects) {
  scope.describe([&](CallLine& line) { describe(line, subjects...); });
}

}  // namespace tidemark
