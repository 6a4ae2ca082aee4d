#include "device/cuda/graph_watch.hpp"

#include <atomic>
#include <mutex>
#include <tuple>
#include <utility>

namespace tidemark::cuda {
namespace {

/// Learns of the graph's end from a user object, which CUDA passes on to the graph's clones and executables.
///
/// CUDA gives no notice of a capture's end, and the program may destroy its stream at any time after that. So a probe
/// stream joins the capture and is asked instead. It has no work and no dependencies, so the graph does not change.
class CudaGraphWatch final : public GraphWatch {
 public:
  CudaGraphWatch(const Driver& driver, const Context& context) : driver_{driver}, context_{context} {}
  CudaGraphWatch(const CudaGraphWatch&) = delete;
  CudaGraphWatch& operator=(const CudaGraphWatch&) = delete;
  ~CudaGraphWatch() override { drop_probe(); }

  void start(CUstream stream) {
    const Context::Relaxed scope{context_};
    attach_user_object(stream);
    join_capture(stream);
  }

  bool is_capturing() noexcept override {
    const std::scoped_lock lock{mutex_};
    if (probe_ == nullptr) return false;
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    context_.report(driver_.stream_is_capturing.untimed(probe_, &capture));
    if (capture == CU_STREAM_CAPTURE_STATUS_NONE) drop_probe();
    return probe_ != nullptr;
  }

  bool is_destroyed() noexcept override { return destroyed_->load(std::memory_order_acquire); }

 private:
  using Flag = std::shared_ptr<std::atomic<bool>>;  // shared, as either the graph or this may go first

  void attach_user_object(CUstream stream) const {
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    CUgraph graph = nullptr;
    context_.check(driver_.stream_get_capture_info(stream, &capture, nullptr, &graph, nullptr, nullptr, nullptr));

    const CUhostFn set_and_delete = [](void* flag) {
      (*std::unique_ptr<Flag>{static_cast<Flag*>(flag)})->store(true, std::memory_order_release);
    };
    auto flag = std::make_unique<Flag>(destroyed_);
    CUuserObject object = nullptr;
    context_.check(
        driver_.user_object_create(&object, flag.get(), set_and_delete, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    std::ignore = flag.release();
    const Status retained = driver_.graph_retain_user_object(graph, object, 1, 0);
    context_.report(driver_.user_object_release(object, 1));
    context_.check(retained);
  }

  void join_capture(CUstream stream) {
    context_.check(driver_.stream_create(&probe_, CU_STREAM_NON_BLOCKING));
    context_.check(driver_.event_create(&fork_, CU_EVENT_DISABLE_TIMING));
    context_.check(driver_.event_record(fork_, stream));
    context_.check(driver_.stream_wait_event(probe_, fork_, CU_EVENT_WAIT_DEFAULT));
    context_.check(driver_.stream_set_dependencies(probe_, nullptr, nullptr, 0, CU_STREAM_SET_CAPTURE_DEPENDENCIES));
  }

  void drop_probe() noexcept {
    if (fork_ != nullptr) context_.release(driver_.event_destroy, std::exchange(fork_, nullptr));
    if (probe_ != nullptr) context_.release(driver_.stream_destroy, std::exchange(probe_, nullptr));
  }

  const Driver& driver_;
  const Context& context_;
  const Flag destroyed_ = std::make_shared<std::atomic<bool>>(false);
  std::mutex mutex_;
  CUstream probe_ = nullptr;  // null once the capture has ended
  CUevent fork_ = nullptr;
};

}  // namespace

std::unique_ptr<GraphWatch> watch_graph(const Driver& driver, const Context& context, CUstream stream) {
  auto watch = std::make_unique<CudaGraphWatch>(driver, context);
  watch->start(stream);
  return watch;
}

}  // namespace tidemark::cuda
