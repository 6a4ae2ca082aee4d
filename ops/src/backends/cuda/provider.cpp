#include <tuple>

#include <cudaTypedefs.h>

#include "tidemark/open_captures.hpp"

#include "backends/cuda/vendor.hpp"
#include "backends/interface/lazy_provider.hpp"

namespace tidemark::ops {
namespace {

/// The libraries work in the thread's current context, so an op makes that its device's.
class CudaProvider final : public LazyProvider {
 public:
  explicit CudaProvider(Queue& queue) : LazyProvider{queue}, device_{queue.device()} {
    void* found = nullptr;
    TIDEMARK_VENDOR(cudaGetDriverEntryPointByVersion, "cuCtxGetCurrent", &found, 13000, cudaEnableDefault, nullptr);
    get_current_ = reinterpret_cast<PFN_cuCtxGetCurrent_v4000>(found);
    device_.enter();
    own_ = current();
    device_.leave();
  }

  void enter(bool is_captured) override {
    CUcontext context = current();
    // On a thread that has no context, the libraries take the first GPU's by themselves.
    entered_ = context != own_ && (context != nullptr || !is_first_gpu_);
    if (entered_) device_.enter();
    relaxed_ = is_captured || open_captures::any();
    if (relaxed_) exchange_capture_mode();
  }

  void leave() noexcept override {
    if (relaxed_) exchange_capture_mode();
    if (entered_) device_.leave();
  }

 private:
  /// A library allocates when it makes a handle or first meets a shape, which in any other mode than the relaxed one
  /// would break a capture, even another thread's. This fails only if CUDA has, and then so does the op's first real
  /// call.
  void exchange_capture_mode() noexcept { std::ignore = cudaThreadExchangeStreamCaptureMode(&other_mode_); }

  /// Not timed, as it takes less than reading the clock would. If it fails, so does the op's first real call.
  CUcontext current() const {
    CUcontext context = nullptr;
    return get_current_(&context) == CUDA_SUCCESS ? context : nullptr;
  }

  Device& device_;
  PFN_cuCtxGetCurrent_v4000 get_current_ = nullptr;
  CUcontext own_ = nullptr;
  const bool is_first_gpu_ = device_.info().name == "cuda:0";
  bool entered_ = false;
  bool relaxed_ = false;
  cudaStreamCaptureMode other_mode_ = cudaStreamCaptureModeRelaxed;
};

}  // namespace

Provider* tidemark_make_provider(Queue& queue) { return new CudaProvider{queue}; }

}  // namespace tidemark::ops
