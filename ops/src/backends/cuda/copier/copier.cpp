#include "backends/cuda/copier/kernels.hpp"
#include "backends/cuda/copier/planner.hpp"
#include "backends/cuda/vendor.hpp"
#include "backends/interface/lazy_provider.hpp"

namespace tidemark::ops {
namespace {

class CudaCopier final : public Copier {
 public:
  explicit CudaCopier(Queue& queue) : stream_{native_stream(queue)} {}

  void copy(const View& from, const View& to) override { run<"kernel.copy">(plan_copy(from, to)); }
  void fill(const View& to, Bits value) override { run<"kernel.fill">(plan_fill(to, value)); }

 private:
  template <Literal name>
  void run(const CopyPlan& plan) {
    const auto start = [&](const auto& kernel) { vendor_call<name>([&] { return start_kernel(kernel, stream_); }); };
    std::visit(start, plan.bulk);
    if (plan.tail) std::visit(start, *plan.tail);
  }

  cudaStream_t stream_;
};

}  // namespace

std::unique_ptr<Copier> make_copier(Queue& queue) { return std::make_unique<CudaCopier>(queue); }

}  // namespace tidemark::ops
