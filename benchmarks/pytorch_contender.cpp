// PyTorch has no stable C++ ABI, so compare.py compiles this module against the PyTorch that is installed.

#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>

#include "cuda_contender.hpp"

// Exported by libc10_cuda, but in no header.
namespace c10::cuda::_internal {                         // NOLINT(bugprone-reserved-identifier)
void setHasPrimaryContext(bool (*answer)(DeviceIndex));  // NOLINT(readability-identifier-naming)
}  // namespace c10::cuda::_internal

namespace tidemark::bench {
namespace {

namespace torch = c10::cuda::CUDACachingAllocator;

/// The caching allocator, called below Python and tensors, in the mode that PYTORCH_CUDA_ALLOC_CONF selects.
class PytorchContender final : public CudaContender {
 public:
  explicit PytorchContender(std::size_t streams) : CudaContender{streams} {
    // libtorch_cuda would answer this, but takes seconds to load. The streams have made the context.
    c10::cuda::_internal::setHasPrimaryContext([](c10::DeviceIndex device) { return device == gpu; });
    torch::init(c10::cuda::device_count());
    torch::resetPeakStats(gpu);
  }

  // The allocator outlives a contender, and would keep its blocks under streams that are about to go.
  ~PytorchContender() override {
    torch::emptyCache();
    torch::setMemoryFraction(1, gpu);
  }

  bool limit_to(std::size_t bytes) override {
    std::size_t available = 0;
    std::size_t total = 0;
    if (cudaMemGetInfo(&available, &total) != cudaSuccess) return false;
    torch::setMemoryFraction(static_cast<double>(bytes) / static_cast<double>(total), gpu);
    return true;
  }

  void* allocate(std::size_t bytes, std::size_t stream) override {
    return torch::raw_alloc_with_stream(bytes, handle(stream));
  }
  void free(void* block, std::size_t /*stream*/) override { torch::raw_delete(block); }
  void free_elsewhere(void* block, std::size_t stream) override {
    // recordStream takes only an owning pointer, which frees the block as it goes.
    const c10::DataPtr owner{block, block, torch::get()->raw_deleter(), c10::Device{c10::kCUDA, gpu}};
    torch::recordStream(owner, c10::cuda::getStreamFromExternal(handle(stream), gpu));
  }

  std::size_t peak_reserved() override {
    constexpr auto all_pools = static_cast<std::size_t>(c10::CachingAllocator::StatType::AGGREGATE);
    return static_cast<std::size_t>(torch::getDeviceStats(gpu).reserved_bytes[all_pools].peak);
  }
};

}  // namespace

Contender* make_module_contender(std::size_t streams) { return new PytorchContender{streams}; }

}  // namespace tidemark::bench
