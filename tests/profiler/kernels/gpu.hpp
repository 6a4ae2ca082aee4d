#pragma once

#include <cstddef>
#include <cstdint>

namespace tidemark::test {

/// What traced_program has a GPU do. The fake CUPTI has one too, so the same tests run with and without a card.
class Gpu {
 public:
  static constexpr int kernels_in_graph = 3;

  virtual ~Gpu() = default;

  /// A kernel called "delay", on stream 0 or 1.
  virtual void launch(std::uint64_t microseconds, std::size_t stream) = 0;
  /// From pageable memory.
  virtual void upload(std::size_t bytes) = 0;
  virtual void clear(std::size_t bytes) = 0;
  virtual void launch_graph() = 0;
  virtual void synchronize() = 0;
};

class FakeGpu : public Gpu {
 public:
  /// How many kinds of activity and calls are being traced.
  virtual std::size_t enabled() = 0;
  virtual void drop(std::size_t records) = 0;
};

}  // namespace tidemark::test

extern "C" tidemark::test::FakeGpu* fake_gpu();
