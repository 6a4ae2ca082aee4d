#pragma once

#include "backends/cuda/softmax/plan.hpp"
#include "tensor/view.hpp"

namespace tidemark::ops {

/// For views as Dnn::softmax takes them. `dy` is null in the forward direction. The caller adds the plan's scratch.
SoftmaxPlan plan_softmax(bool log, const View& from, const View* dy, const View& to, bool has_clusters);

}  // namespace tidemark::ops
