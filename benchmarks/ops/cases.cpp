#include "ops/cases.hpp"

#include <cmath>
#include <cstdint>
#include <map>
#include <memory>
#include <random>
#include <stdexcept>

#include "tidemark/ops.hpp"

#include "demo/captured_step.hpp"

namespace tidemark::bench {
namespace {

namespace dnn = ops::dnn;
using ops::Tensor;

const std::map<std::string, dnn::Activation> activations{{"identity", {dnn::Function::identity}},
                                                         {"relu", {dnn::Function::relu}},
                                                         {"relu6", {dnn::Function::clipped_relu, 6}},
                                                         {"silu", {dnn::Function::swish}}};

/// Those that a case lacks are empty.
struct Operands {
  Tensor first;
  Tensor second;
  Tensor third;
};

// Each family returns an empty call for an op of another.

OpCall convolution(const OpCase& op_case, const Operands& operands, const Stream& stream) {
  const Tensor x = operands.first;
  const Tensor w = operands.second;
  const Tensor third = operands.third;
  const dnn::Convolution how{.padding = {op_case.padding}, .stride = {op_case.stride}, .groups = op_case.groups};
  const dnn::Activation activation = activations.at(op_case.function);
  const std::string& op = op_case.op;
  if (op == "conv") return [=] { return dnn::convolve(x, w, how, stream); };
  if (op == "conv_bias") return [=] { return dnn::convolve_bias_activate(x, w, third, how, activation, stream); };
  if (op == "conv_dx") return [=] { return dnn::convolve_backward_data(third, w, x.extents(), how, stream); };
  if (op == "conv_dw") return [=] { return dnn::convolve_backward_filter(x, third, w.extents(), how, stream); };
  if (op == "conv_db") return [=] { return dnn::convolve_backward_bias(x, stream); };
  return {};
}

OpCall layer(const OpCase& op_case, const Operands& operands, const Stream& stream) {
  const Tensor x = operands.first;
  const Tensor dy = operands.second;
  const std::string& op = op_case.op;
  const bool backward = op.ends_with("_dx");
  if (op.starts_with("activate")) {
    const dnn::Activation how = activations.at(op_case.function);
    if (!backward) return [=] { return dnn::activate(x, how, stream); };
    const Tensor y = dnn::activate(x, how, stream);
    // As in PyTorch, ReLU keeps only its result.
    const Tensor kept = how.function == dnn::Function::relu ? y : x;
    return [=] { return dnn::activate_backward(kept, y, dy, how, stream); };
  }
  if (op.starts_with("max_pool") || op == "average_pool") {
    const dnn::Pooling how{.mode = op == "average_pool" ? dnn::Pool::average_with_padding : dnn::Pool::max,
                           .window = {op_case.window},
                           .padding = {op_case.padding},
                           .stride = {op_case.stride}};
    if (!backward) return [=] { return dnn::pool(x, how, stream); };
    return [=, y = dnn::pool(x, how, stream)] { return dnn::pool_backward(x, y, dy, how, stream); };
  }
  if (op.starts_with("softmax") || op.starts_with("log_softmax")) {
    const dnn::Softmax how{.axis = op_case.axes[0], .log = op.starts_with("log")};
    if (!backward) return [=] { return dnn::softmax(x, how, stream); };
    return [=, y = dnn::softmax(x, how, stream)] { return dnn::softmax_backward(y, dy, how, stream); };
  }
  return {};
}

OpCall algebra(const OpCase& op_case, const Operands& operands, const Stream& stream) {
  const Tensor a = operands.first;
  const Tensor b = operands.second;
  OpCall call;
  if (op_case.op == "solve") call = [=] { return ops::solve(a, b, stream); };
  if (op_case.op == "cholesky") call = [=] { return ops::cholesky(a, stream); };
  if (op_case.op == "singular_values") call = [=] { return ops::singular_values(a, stream); };
  // This makes the matrix well conditioned, and positive definite.
  if (call) ops::add(a.diagonal(), 3 * std::sqrt(static_cast<double>(a.extent(0))), a.diagonal(), stream);
  return call;
}

OpCall arithmetic(const OpCase& op_case, const Operands& operands, const Stream& stream) {
  constexpr double alpha = 0.5;
  const Tensor x = operands.first;
  const Tensor y = operands.second;
  const ops::Dims axes = op_case.axes;
  const std::string& op = op_case.op;
  if (op == "add") return [=] { return ops::add(x, y, stream); };
  if (op == "multiply") return [=] { return ops::multiply(x, y, stream); };
  if (op == "matmul") return [=] { return ops::matmul(x, y, stream); };
  if (op == "sum") return [=] { return ops::sum(x, axes, stream); };
  if (op == "mean") return [=] { return ops::mean(x, axes, stream); };
  if (op == "max") return [=] { return ops::max(x, axes, stream); };
  if (op == "argmax") return [=] { return ops::argmax(x, axes, stream); };
  if (op == "norm_l2") return [=] { return ops::norm_l2(x, axes, stream); };
  if (op == "permute") return [=, view = x.permute(axes)] { return ops::dense(view, stream); };
  if (op == "clone") return [=] { return ops::clone(x, stream); };
  if (op == "exp") return [=] { return ops::exp(x, stream); };
  if (op == "to_bf16") return [=] { return ops::cast(x, ElementType::bf16, stream); };
  if (op == "cublas_axpy") return prepare_cublas_axpy(alpha, x, y, stream);
  if (op != "axpy") return {};
  return [x, y, stream] {
    ops::axpy(alpha, x, y, stream);
    return ops::Tensor{y};
  };
}

OpCall training(const OpCase& op_case, const Operands& operands, const Stream& stream) {
  if (!op_case.op.ends_with("step")) return {};
  std::mt19937 random{1};
  const demo::Network network{stream, random};
  const demo::Batch batch{operands.first, dnn::softmax(operands.second, {}, stream)};
  if (op_case.op == "step") return [=] { return network.train(batch, stream); };
  return [batch, step = std::make_shared<demo::CapturedStep>(network, batch, stream)] { return step->train(batch); };
}

}  // namespace

Tensor make_operand(const Stream& stream, ElementType type, const ops::Layout& layout, std::size_t position) {
  // Cubing permutes the numbers modulo this prime, and no row's length divides it.
  constexpr std::int64_t period = 65537;
  std::int64_t factor = 1;
  for (std::size_t i = 0; i < position; ++i) factor *= 7919;
  std::vector<float> values;
  values.reserve(period);
  for (std::int64_t i = 0; i < period; ++i) {
    values.push_back(static_cast<float>(i * i * i % period * factor % period % 257 - 128) / 128);
  }
  const Tensor periods = ops::make_tensor(stream, type, {layout.size() / period + 1, period});
  ops::copy(ops::from_values(stream, values, {period}), periods, stream);
  return periods.with_layout(layout);
}

OpCall prepare(const OpCase& op_case, const Stream& stream) {
  const auto operand = [&](std::size_t position) {
    if (position >= op_case.operands.size()) return Tensor{};
    return make_operand(stream, op_case.type, op_case.operands[position], position);
  };
  const Operands operands{operand(0), operand(1), operand(2)};
  for (const auto family : {convolution, layer, algebra, arithmetic, training}) {
    if (OpCall call = family(op_case, operands, stream)) return call;
  }
  throw std::invalid_argument{"there is no op " + op_case.op};
}

}  // namespace tidemark::bench
