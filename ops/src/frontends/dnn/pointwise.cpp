#include "frontends/dnn/pointwise.hpp"

#include <array>
#include <cmath>

#include "backends/interface/elementwise.hpp"

namespace tidemark::ops::dnn {
namespace {

struct ActivationArithmetic {
  Arithmetic forward;
  Arithmetic gradient;
  bool gradient_takes_y = false;
};

/// For any function but the identity.
ActivationArithmetic arithmetic_of(Function function) {
  using enum Arithmetic;
  constexpr std::array<ActivationArithmetic, 6> in_order{{{relu, relu_gradient},
                                                          {clipped_relu, clipped_relu_gradient},
                                                          {elu, elu_gradient},
                                                          {sigmoid, sigmoid_gradient, true},
                                                          {tanh, tanh_gradient, true},
                                                          {swish, swish_gradient}}};
  return in_order[static_cast<std::size_t>(function) - static_cast<std::size_t>(Function::relu)];
}

}  // namespace

void require_valid(const Op& op, const Activation& activation) {
  op.require(activation.function <= Function::swish, "there is no such function");
  op.require(std::isfinite(activation.coefficient) && activation.coefficient >= 0,
             "the coefficient {} must be finite and not negative", activation.coefficient);
}

void apply(Op& op, const Formula& formula, const View& a, const View& b, const View& to) {
  if (to.layout.size() == 0) return;
  const auto input = [&](const View& view) {
    return View{view.data, to.type, op.broadcast(view.layout, to.layout.extents)};
  };
  op.provider().elementwise().apply(formula, input(a), input(b), to);
}

void apply_activation(Op& op, const Activation& activation, const View& x, const View& y) {
  if (activation.function != Function::identity) {
    apply(op, {.arithmetic = arithmetic_of(activation.function).forward, .coefficient = activation.coefficient}, x, {},
          y);
  } else if (y.data != x.data) {
    op.copy(x, y);
  }
}

void apply_activation_gradient(Op& op, const Activation& activation, const View& x, const View& y, const View& dy,
                               const View& dx) {
  if (activation.function == Function::identity) return op.copy(dy, dx);
  const ActivationArithmetic arithmetic = arithmetic_of(activation.function);
  apply(op, {.arithmetic = arithmetic.gradient, .coefficient = activation.coefficient},
        arithmetic.gradient_takes_y ? y : x, dy, dx);
}

}  // namespace tidemark::ops::dnn
