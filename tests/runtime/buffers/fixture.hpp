#pragma once

#include <cstdint>
#include <vector>

#include "runtime/allocator/simulated.hpp"

namespace tidemark::test {

using Bytes = Buffer<std::uint8_t>;

/// Kernels that really move bytes, for buffers on the simulator.
class SimulatedBuffers : public Simulated {
 protected:
  void fill(const tidemark::Access<std::uint8_t>& access, std::uint8_t value, const Stream& stream) {
    device->fill(access.data(), std::byte{value}, access.size(), stream.handle());
  }

  /// A buffer whose only copy is on the device, with the kernel that writes it still queued.
  Bytes written(Runtime& runtime, std::size_t size, std::uint8_t value, const Stream& stream, Label label = {}) {
    const Bytes buffer = runtime.buffer<std::uint8_t>(size, label);
    fill(buffer.overwrite(stream), value, stream);
    return buffer;
  }

  /// What a kernel on the stream would see. It waits for the stream.
  std::vector<std::uint8_t> seen_on(const Stream& stream, const Bytes& buffer) {
    std::vector<std::uint8_t> seen(buffer.size());
    device->copy(seen.data(), buffer.read(stream).data(), seen.size(), stream.handle());
    stream.synchronize();
    return seen;
  }

  std::vector<std::uint8_t> seen_on_host(const Bytes& buffer) {
    const auto access = buffer.read(host);
    device->host_access(access.data(), access.size(), Access::read);
    return {access.begin(), access.end()};
  }

  bool holds(const Bytes& buffer, std::uint8_t value) {
    return seen_on_host(buffer) == std::vector<std::uint8_t>(buffer.size(), value);
  }
};

}  // namespace tidemark::test
