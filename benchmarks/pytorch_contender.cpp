// PyTorch has no stable C++ ABI, so compare.py compiles this module against the PyTorch that is installed.

#include <cstdlib>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <vector>

#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>
#include <dlfcn.h>
#include <torch/csrc/api/include/torch/version.h>

#include "cuda_contender.hpp"

// Exported by libc10_cuda, but in no header.
namespace c10::cuda::_internal {                         // NOLINT(bugprone-reserved-identifier)
void setHasPrimaryContext(bool (*answer)(DeviceIndex));  // NOLINT(readability-identifier-naming)
}  // namespace c10::cuda::_internal

namespace tidemark::bench {
namespace {

namespace torch = c10::cuda::CUDACachingAllocator;

/// The caching allocator, called below Python and tensors, in the mode that PYTORCH_CUDA_ALLOC_CONF selects.
class PytorchContender : public CudaContender {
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

/// Whichever allocator PyTorch has, called as a tensor's storage calls it: through c10::Allocator::allocate, on the
/// current stream. The first stream is the default one, and the rest are from PyTorch's pool.
class TensorContender final : public PytorchContender {
 public:
  explicit TensorContender(std::size_t streams) : PytorchContender{1} {
    while (streams_.size() < streams) streams_.push_back(c10::cuda::getStreamFromPool(false, gpu));
  }

  void* allocate(std::size_t bytes, std::size_t stream) override {
    thread_local c10::StreamId current = 0;
    if (std::exchange(current, streams_[stream].id()) != streams_[stream].id())
      c10::cuda::setCurrentCUDAStream(streams_[stream]);
    return allocator_->allocate(bytes).release_context();
  }
  void free(void* block, std::size_t /*stream*/) override { deleter_(block); }
  void free_elsewhere(void* block, std::size_t stream) override {
    torch::recordStream({block, block, deleter_, c10::Device{c10::kCUDA, gpu}}, streams_[stream]);
  }

 private:
  c10::Allocator* allocator_ = torch::get();
  c10::DeleterFnPtr deleter_ = allocator_->raw_deleter();
  std::vector<c10::cuda::CUDAStream> streams_{c10::cuda::getDefaultCUDAStream(gpu)};
};

void* load(const char* library) {
  void* const handle = dlopen(library, RTLD_NOW);
  if (handle == nullptr) throw std::runtime_error{dlerror()};  // NOLINT(concurrency-mt-unsafe): there is one thread
  return handle;
}

/// Does what tidemark.torch.install() does.
bool install_backend(const char* library) {
  load("libtorch_cuda.so");
  const auto install = reinterpret_cast<const char* (*)(const char*)>(dlsym(load(library), "tidemark_torch_install"));
  if (const char* refusal = install(TORCH_VERSION)) throw std::runtime_error{refusal};
  return true;
}

}  // namespace

/// BENCHMARK_TENSORS selects the TensorContender. It is "pytorch", or the path of Tidemark's backend.
Contender* make_module_contender(std::size_t streams) {
  const char* const allocator = std::getenv("BENCHMARK_TENSORS");  // NOLINT(concurrency-mt-unsafe)
  if (allocator == nullptr) return new PytorchContender{streams};
  [[maybe_unused]] static const bool on_tidemark =
      allocator != std::string_view{"pytorch"} && install_backend(allocator);
  return new TensorContender{streams};
}

}  // namespace tidemark::bench
