#pragma once

#include "tidemark/ops/dnn/layers.hpp"

#include "backends/cuda/pooling/plan.hpp"
#include "tensor/view.hpp"

namespace tidemark::ops {

/// For views as Dnn::pool takes them. `dy` is null in the forward direction. The caller adds `sources`.
PoolingPlan plan_pooling(const dnn::Pooling& how, const View& x, const View* dy, const View& to);

}  // namespace tidemark::ops
