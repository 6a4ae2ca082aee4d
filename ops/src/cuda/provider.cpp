#include <string>

#include "cuda/vendor.hpp"
#include "provider/lazy_provider.hpp"

namespace tidemark::ops {
namespace {

class CudaProvider final : public LazyProvider {
 public:
  explicit CudaProvider(Queue& queue) : LazyProvider{queue}, device_{queue.device()} {}

  // The libraries work on the thread's device, which is nearly always the right one. Asking is not timed, as it takes
  // less than reading the clock would.
  void enter() override {
    int current = 0;
    entered_ = cudaGetDevice(&current) != cudaSuccess || current != ordinal_;
    if (entered_) device_.enter();
  }

  void leave() noexcept override {
    if (entered_) device_.leave();
  }

 private:
  Device& device_;
  const int ordinal_ = std::stoi(device_.info().name.substr(std::string_view{"cuda:"}.size()));
  bool entered_ = false;
};

}  // namespace

Provider* tidemark_make_provider(Queue& queue) { return new CudaProvider{queue}; }

}  // namespace tidemark::ops
