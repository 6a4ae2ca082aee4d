#include "api/describe.hpp"

#include "api/internals.hpp"
#include "buffers/buffer_state.hpp"

namespace tidemark {

using detail::Internals;

CallLine& describe(CallLine& line, const Device& device) { return line.device(device.info().name); }

CallLine& describe(CallLine& line, const detail::StreamState& stream) {
  return describe(line, stream.core->allocator.device()).argument("stream", stream.name.text());
}

CallLine& describe(CallLine& line, const AnyBuffer& buffer) {
  detail::BufferState& state = *Internals::state(buffer);
  describe(line, state.core()->allocator.device());
  line.argument("buffer", state.id()).argument("label", state.label().text());
  return line.argument("offset", buffer.offset()).argument("size", buffer.size());
}

CallLine& describe(CallLine& line, const AnyBuffer& buffer, Place place) {
  describe(line, buffer);
  return place.stream() != nullptr ? describe(line, Internals::state(*place.stream())) : line;
}

}  // namespace tidemark
