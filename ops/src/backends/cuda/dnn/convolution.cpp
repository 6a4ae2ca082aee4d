// States each convolution as a problem for the convolver.

#include "backends/cuda/dnn/cuda_dnn.hpp"

namespace tidemark::ops::dnn {
namespace {

using convolution::Clamp;
using convolution::Direction;

bool has_channels_last(const View& view) { return view.stride(1) == 1 && view.layout.strides.back() == view.extent(1); }

std::optional<Clamp> as_clamp(const Activation& activation) {
  if (activation.function == Function::identity) return Clamp{};
  if (activation.function == Function::relu) return Clamp{.low = 0};
  if (activation.function == Function::clipped_relu) return Clamp{0, activation.coefficient};
  return std::nullopt;
}

}  // namespace

void CudaDnn::run_convolution(Direction direction, const Convolution& how, const View& x, const View& w, const View& y,
                              const void* bias, std::optional<Clamp> epilogue) {
  const Settings& settings = queue_.settings();
  // With extents of 1, some of the views look the same in both orders.
  const bool last = has_channels_last(x) && has_channels_last(w) && has_channels_last(y);
  if (!convolver_) convolver_.emplace(queue_, provider_);
  convolver_->run({.direction = direction,
                   .type = x.type,
                   .channels = last ? Channels::last : Channels::first,
                   .x = x.layout.extents,
                   .w = w.layout.extents,
                   .y = y.layout.extents,
                   .how = how,
                   .epilogue = epilogue,
                   .tf32 = settings.tf32 && x.type == ElementType::f32,
                   .deterministic = settings.deterministic,
                   .scratch_limit = settings.scratch_limit},
                  {.x = x.data, .w = w.data, .y = y.data, .bias = bias});
}

void CudaDnn::convolve(const Convolution& how, const View& x, const View& w, const View& y) {
  run_convolution(Direction::forward, how, x, w, y);
}

Fused CudaDnn::convolve_fused(const Convolution& how, const Activation& activation, const View& x, const View& w,
                              const View& bias, const View& y) {
  const std::optional<Clamp> clamp = as_clamp(activation);
  run_convolution(Direction::forward, how, x, w, y, bias.data, clamp.value_or(Clamp{}));
  return clamp ? Fused::both : Fused::bias;
}

void CudaDnn::convolve_backward_data(const Convolution& how, const View& dy, const View& w, const View& dx) {
  run_convolution(Direction::backward_data, how, dx, w, dy);
}

void CudaDnn::convolve_backward_filter(const Convolution& how, const View& x, const View& dy, const View& dw) {
  run_convolution(Direction::backward_filter, how, x, dw, dy);
}

}  // namespace tidemark::ops::dnn
