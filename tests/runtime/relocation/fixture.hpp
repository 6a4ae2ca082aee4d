#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <optional>
#include <vector>

#include "runtime/allocator/simulated.hpp"

namespace tidemark::test {

/// A simulated runtime whose blocks have contents.
class Relocating : public Simulated {
 protected:
  Runtime& open(const RuntimeOptions& options, Simulator::Options hardware = {}) {
    runtime = &start(options, hardware);
    stream_ = runtime->make_stream();
    return *runtime;
  }

  void TearDown() override {
    stream_.reset();
    Simulated::TearDown();
  }

  const Stream& stream() const { return stream_.value(); }  // NOLINT(bugprone-unchecked-optional-access)

  /// A block that is all `value`, once its queued work has run.
  Allocation filled(std::size_t bytes, int value, Label label = {}) {
    Allocation block = runtime->allocate(bytes, stream(), label);
    device->fill(block.data(), static_cast<std::byte>(value), bytes, stream().handle());
    return block;
  }

  void use(const Allocation& block, int times = 1) {
    for (int time = 0; time < times; ++time)
      device->launch(stream().handle(), block.data(), block.size(), Access::read);
  }

  /// It reads as the host, so it is no use of the block.
  bool holds(const Allocation& block, int value) {
    stream().synchronize();
    device->host_access(block.data(), block.size(), Access::read);
    const std::vector expected(block.size(), static_cast<std::byte>(value));
    return device->violations().empty() && std::memcmp(block.data(), expected.data(), block.size()) == 0;
  }

  std::size_t on_host(const Allocation& block) const {
    const std::size_t page = device->info().page_size;
    std::size_t bytes = 0;
    for (std::size_t offset = 0; offset < block.size(); offset += page) {
      if (device->is_on_host(block.as<std::byte>() + offset)) bytes += std::min(page, block.size() - offset);
    }
    return bytes;
  }

  ResidencyStats residency() const { return runtime->stats().residency; }
  /// By the driver's figure.
  std::size_t on_device() const { return device->info().capacity - device->free_bytes(); }

  Runtime* runtime = nullptr;
  Diagnostics diagnostics;

 private:
  std::optional<Stream> stream_;
};

}  // namespace tidemark::test
