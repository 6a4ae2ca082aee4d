// RMM is optional and has a CCCL of its own, so compare.py compiles this module against the librmm that is installed.

#include <stdexcept>
#include <string_view>

#include <rmm/cuda_device.hpp>
#include <rmm/mr/arena_memory_resource.hpp>
#include <rmm/mr/cuda_memory_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>

#include "cuda_contender.hpp"

namespace tidemark::bench {
namespace {

/// A resource at its fastest: called without type erasure, and given half of the free memory at once, so that it never
/// has to grow.
template <class Resource>
class RmmContender final : public CudaContender {
 public:
  explicit RmmContender(const Setup& setup)
      : CudaContender{setup.streams},
        resource_{rmm::mr::cuda_memory_resource{}, rmm::percent_of_free_device_memory(50)} {}

  void* allocate(std::size_t bytes, std::size_t stream) override {
    return resource_.allocate(cuda::stream_ref{handle(stream)}, bytes, rmm::CUDA_ALLOCATION_ALIGNMENT);
  }
  void free(void* block, std::size_t bytes, std::size_t stream) override {
    resource_.deallocate(cuda::stream_ref{handle(stream)}, block, bytes, rmm::CUDA_ALLOCATION_ALIGNMENT);
  }

  std::optional<std::size_t> peak_reserved() override { return std::nullopt; }

 private:
  Resource resource_;
};

}  // namespace

/// `variant` is "pool" or "arena".
Contender* make_module_contender(const char* variant, const Setup& setup) {
  const std::string_view name{variant};
  if (name == "pool") return new RmmContender<rmm::mr::pool_memory_resource>{setup};
  if (name == "arena") return new RmmContender<rmm::mr::arena_memory_resource>{setup};
  throw std::invalid_argument{"RMM's variant is pool or arena"};
}

}  // namespace tidemark::bench
