#include "backends/cuda/reducer/kernels.hpp"
#include "backends/cuda/reducer/planner.hpp"
#include "backends/cuda/vendor.hpp"
#include "backends/interface/lazy_provider.hpp"

namespace tidemark::ops {
namespace {

class CudaReducer final : public Reducer {
 public:
  explicit CudaReducer(Queue& queue) : queue_{queue} {}

  void reduce(Fold fold, const TadRuns& tads, void* results, void* values) override {
    ReductionPlan plan = plan_folding(fold, tads);
    plan.results = results;
    plan.values = values;
    if (plan.has_partials()) plan.partials = queue_.scratch(static_cast<std::size_t>(plan.scratch_bytes()));
    vendor_call<"kernel.reduce">([&] { return start_kernel(plan, native_stream(queue_)); });
  }

 private:
  Queue& queue_;
};

}  // namespace

std::unique_ptr<Reducer> make_reducer(Queue& queue) { return std::make_unique<CudaReducer>(queue); }

}  // namespace tidemark::ops
