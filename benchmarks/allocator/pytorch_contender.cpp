// PyTorch has no stable C++ ABI, so compare.py compiles this module against the PyTorch that is installed.

#include <stdexcept>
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

/// Whichever allocator PyTorch has, in the mode that PYTORCH_CUDA_ALLOC_CONF selects. It is called as a tensor's
/// storage calls it: through c10::Allocator::allocate, on the current stream.
class PytorchContender final : public CudaContender {
 public:
  explicit PytorchContender(const Setup& setup) : CudaContender{setup.streams} {
    // libtorch_cuda would answer this, but takes seconds to load. The streams have made the context.
    c10::cuda::_internal::setHasPrimaryContext([](c10::DeviceIndex device) { return device == gpu; });
    torch::init(c10::cuda::device_count());
    torch::resetPeakStats(gpu);
    if (setup.limit) limit_to(*setup.limit);

    // As in a program, the first stream is the default one, and the next are from PyTorch's pool. Past its end the pool
    // would repeat itself.
    constexpr std::size_t pooled = 32;
    streams_.push_back(c10::cuda::getDefaultCUDAStream(gpu));
    for (std::size_t stream = 1; stream < setup.streams; ++stream) {
      streams_.push_back(stream <= pooled ? c10::cuda::getStreamFromPool(false, gpu)
                                          : c10::cuda::getStreamFromExternal(handle(stream), gpu));
    }
  }

  // The allocator outlives a contender, and would keep its blocks under streams that are about to go.
  ~PytorchContender() override {
    torch::emptyCache();
    if (is_limited_) torch::setMemoryFraction(1, gpu);
  }

  void* allocate(std::size_t bytes, std::size_t stream) override {
    thread_local c10::StreamId current = 0;
    if (std::exchange(current, streams_[stream].id()) != streams_[stream].id())
      c10::cuda::setCurrentCUDAStream(streams_[stream]);
    return allocator_->allocate(bytes).release_context();
  }
  void free(void* block, std::size_t /*bytes*/, std::size_t /*stream*/) override { deleter_(block); }
  void free_elsewhere(void* block, std::size_t /*bytes*/, std::size_t stream) override {
    // recordStream takes only an owning pointer, which frees the block as it goes.
    torch::recordStream({block, block, deleter_, c10::Device{c10::kCUDA, gpu}}, streams_[stream]);
  }

  void* native_stream(std::size_t stream) override { return streams_[stream].stream(); }
  std::optional<std::size_t> peak_reserved() override {
    constexpr auto all_pools = static_cast<std::size_t>(c10::CachingAllocator::StatType::AGGREGATE);
    return static_cast<std::size_t>(torch::getDeviceStats(gpu).reserved_bytes[all_pools].peak);
  }

 private:
  void limit_to(std::size_t bytes) {
    std::size_t available = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&available, &total));
    torch::setMemoryFraction(static_cast<double>(bytes) / static_cast<double>(total), gpu);
    is_limited_ = true;
  }

  c10::Allocator* allocator_ = torch::get();
  c10::DeleterFnPtr deleter_ = allocator_->raw_deleter();
  std::vector<c10::cuda::CUDAStream> streams_;
  bool is_limited_ = false;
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

/// `variant` is empty for PyTorch's own allocator, or the path of Tidemark's backend.
Contender* make_module_contender(const char* variant, const Setup& setup) {
  [[maybe_unused]] static const bool on_tidemark = *variant != '\0' && install_backend(variant);
  return new PytorchContender{setup};
}

}  // namespace tidemark::bench
