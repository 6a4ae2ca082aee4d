#pragma once

#include "tidemark/ops/dnn/layers.hpp"

#include "backends/interface/arithmetic.hpp"
#include "core/op.hpp"

// The steps of DNN ops that the element-wise provider takes. They accept any layouts, and empty views.
namespace tidemark::ops::dnn {

/// Refuses an activation that makes no sense.
void require_valid(const Op& op, const Activation& activation);

/// Broadcasts both inputs to `to`. One that is `{}` stands for the formula's number.
void apply(Op& op, const Formula& formula, const View& a, const View& b, const View& to);

/// y may be x.
void apply_activation(Op& op, const Activation& activation, const View& x, const View& y);
void apply_activation_gradient(Op& op, const Activation& activation, const View& x, const View& y, const View& dy,
                               const View& dx);

}  // namespace tidemark::ops::dnn
