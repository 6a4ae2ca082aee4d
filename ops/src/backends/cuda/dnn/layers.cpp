// Everything but convolution: each call plans a kernel and starts it.

#include <cstddef>
#include <cstdint>

#include "backends/cuda/dnn/cuda_dnn.hpp"
#include "backends/cuda/dnn/lrn.hpp"
#include "backends/cuda/pooling/pooling_planner.hpp"
#include "backends/cuda/softmax/kernels.hpp"
#include "backends/cuda/softmax/softmax_planner.hpp"
#include "backends/cuda/vendor.hpp"

namespace tidemark::ops::dnn {
namespace {

void run_lrn(const Queue& queue, const Lrn& how, const View& x, const void* y, const void* dy, const View& to) {
  const LrnPlan plan{.formula = LrnFormula::of(how),
                     .type = x.type,
                     .x = x.data,
                     .y = y,
                     .dy = dy,
                     .to = to.data,
                     .size = x.layout.size(),
                     .length = Divisor{x.extent(1)},
                     .stride = Divisor{x.extent(2)}};
  vendor_call<"kernel.lrn">([&] { return start_kernel(plan, native_stream(queue)); });
}

}  // namespace

void CudaDnn::run_pooling(const Pooling& how, const View& x, const View* dy, const View& to) {
  PoolingPlan plan = plan_pooling(how, x, dy, to);
  if (dy != nullptr && plan.takes_maximum) {
    plan.sources = static_cast<std::int32_t*>(
        queue_.shared_scratch(static_cast<std::size_t>(dy->layout.size()) * sizeof(std::int32_t)));
  }
  vendor_call<"kernel.pool">([&] { return start_kernel(plan, native_stream(queue_)); });
}

void CudaDnn::pool(const Pooling& how, const View& x, const View& y) { run_pooling(how, x, nullptr, y); }

void CudaDnn::pool_backward(const Pooling& how, const View& x, const View& dy, const View& dx) {
  run_pooling(how, x, &dy, dx);
}

void CudaDnn::lrn(const Lrn& how, const View& x, const View& y) { run_lrn(queue_, how, x, nullptr, nullptr, y); }

void CudaDnn::lrn_backward(const Lrn& how, const View& x, const View& y, const View& dy, const View& dx) {
  run_lrn(queue_, how, x, y.data, dy.data, dx);
}

void CudaDnn::run_softmax(bool log, const View& from, const View* dy, const View& to) {
  if (!has_clusters_) [[unlikely]] {
    bool answer = false;
    vendor_call<"cudaFuncGetAttributes">([&] { return softmax_has_clusters(&answer); });
    has_clusters_ = answer;
  }
  SoftmaxPlan plan = plan_softmax(log, from, dy, to, *has_clusters_);
  plan.partials = queue_.shared_scratch(static_cast<std::size_t>(plan.scratch_bytes()));
  vendor_call<"kernel.softmax">([&] { return start_kernel(plan, native_stream(queue_)); });
}

void CudaDnn::softmax(bool log, const View& x, const View& y) { run_softmax(log, x, nullptr, y); }

void CudaDnn::softmax_backward(bool log, const View& y, const View& dy, const View& dx) {
  run_softmax(log, y, &dy, dx);
}

}  // namespace tidemark::ops::dnn
