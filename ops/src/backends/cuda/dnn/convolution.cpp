// Choosing a convolution's algorithm, and calling it.

#include <array>
#include <span>

#include <fmt/format.h>

#include "backends/cuda/dnn/cuda_dnn.hpp"

namespace tidemark::ops::dnn {
namespace {

/// Only CUDNN_FMA_MATH keeps f32 from being rounded to TF32. CUDNN_TENSOR_OP_MATH never narrows the data.
cudnnMathType_t math_for(ElementType type, const Settings& settings) {
  if (type == ElementType::f16 || type == ElementType::bf16) return CUDNN_TENSOR_OP_MATH;
  return type == ElementType::f32 && !settings.tf32 ? CUDNN_FMA_MATH : CUDNN_DEFAULT_MATH;
}

bool has_channels_last(const View& view) { return view.stride(1) == 1 && view.layout.strides.back() == view.extent(1); }

Descriptor<cudnnFilterDescriptor_t> describe_filter(const View& w, cudnnTensorFormat_t format) {
  auto made = TIDEMARK_DESCRIPTOR(Filter);
  TIDEMARK_VENDOR(cudnnSetFilterNdDescriptor, made, data_type(w.type), format, static_cast<int>(w.layout.rank()),
                  as_ints(w.layout.extents).data());
  return made;
}

Descriptor<cudnnConvolutionDescriptor_t> describe_convolution(const Convolution& how, ElementType type) {
  auto made = TIDEMARK_DESCRIPTOR(Convolution);
  TIDEMARK_VENDOR(cudnnSetConvolutionNdDescriptor, made, static_cast<int>(how.padding.size()),
                  as_ints(how.padding).data(), as_ints(how.stride).data(), as_ints(how.dilation).data(),
                  how.flipped ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION, compute_type(type));
  TIDEMARK_VENDOR(cudnnSetConvolutionGroupCount, made, static_cast<int>(how.groups));
  return made;
}

/// Completes the plan with the best algorithm that the settings allow, if there is one. The heuristics run nothing and
/// allocate nothing, so the choice is the same every time. `rank` lists them, and `measure` asks for one's workspace.
template <class Candidate, class Rank, class Measure>
bool choose(Plan& plan, cudnnMathType_t math, const Settings& settings, Rank rank, Measure measure) {
  std::array<Candidate, 32> room{};
  int count = 0;
  TIDEMARK_VENDOR(cudnnSetConvolutionMathType, plan.convolution, math);
  rank(static_cast<int>(room.size()), &count, room.data());

  // Where tensor cores are wanted, algorithms without them are the second choice.
  for (const cudnnMathType_t allowed : {math, math == CUDNN_TENSOR_OP_MATH ? CUDNN_DEFAULT_MATH : math}) {
    for (const Candidate& candidate : std::span{room}.first(static_cast<std::size_t>(count))) {
      if (candidate.status != CUDNN_STATUS_SUCCESS || candidate.mathType != allowed) continue;
      if (candidate.memory > settings.scratch_limit) continue;
      if (settings.deterministic && candidate.determinism != CUDNN_DETERMINISTIC) continue;
      // The size in the list is only an estimate.
      TIDEMARK_VENDOR(cudnnSetConvolutionMathType, plan.convolution, allowed);
      measure(candidate.algo, &plan.workspace_bytes);
      plan.algorithm = candidate.algo;
      if (plan.workspace_bytes <= settings.scratch_limit) return true;
    }
  }
  return false;
}

bool choose_for(Direction direction, cudnnHandle_t handle, Plan& plan, cudnnMathType_t math, const Settings& settings) {
  const auto& x = plan.x;
  const auto& w = plan.w;
  const auto& y = plan.y;
  const auto& how = plan.convolution;
  switch (direction) {
    case Direction::forward:
      return choose<cudnnConvolutionFwdAlgoPerf_t>(
          plan, math, settings,
          [&](auto... list) { TIDEMARK_VENDOR(cudnnGetConvolutionForwardAlgorithm_v7, handle, x, w, how, y, list...); },
          [&](auto... size) {
            TIDEMARK_VENDOR(cudnnGetConvolutionForwardWorkspaceSize, handle, x, w, how, y, size...);
          });
    case Direction::backward_data:
      return choose<cudnnConvolutionBwdDataAlgoPerf_t>(
          plan, math, settings,
          [&](auto... list) {
            TIDEMARK_VENDOR(cudnnGetConvolutionBackwardDataAlgorithm_v7, handle, w, y, how, x, list...);
          },
          [&](auto... size) {
            TIDEMARK_VENDOR(cudnnGetConvolutionBackwardDataWorkspaceSize, handle, w, y, how, x, size...);
          });
    case Direction::backward_filter:
      return choose<cudnnConvolutionBwdFilterAlgoPerf_t>(
          plan, math, settings,
          [&](auto... list) {
            TIDEMARK_VENDOR(cudnnGetConvolutionBackwardFilterAlgorithm_v7, handle, x, y, how, w, list...);
          },
          [&](auto... size) {
            TIDEMARK_VENDOR(cudnnGetConvolutionBackwardFilterWorkspaceSize, handle, x, y, how, w, size...);
          });
  }
  return false;
}

}  // namespace

const Plan& CudaDnn::plan_for(Direction direction, const Convolution& how, const View& x, const View& w,
                              const View& y) {
  const Settings& settings = queue_.settings();
  const cudnnMathType_t math = math_for(x.type, settings);
  // With extents of 1, some of the views look the same in both orders.
  const bool last = has_channels_last(x) && has_channels_last(w) && has_channels_last(y);
  // Addresses are no part of it, as every view is aligned for any algorithm.
  const CacheKey key{direction,
                     x.type,
                     x.layout.extents,
                     w.layout.extents,
                     last,
                     how.padding,
                     how.stride,
                     how.dilation,
                     how.groups,
                     how.flipped,
                     math,
                     settings.deterministic,
                     settings.scratch_limit};
  return library_.plans.get(queue_, key, [&] {
    Plan plan{describe(x), describe_filter(w, last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW), describe(y),
              describe_convolution(how, x.type)};
    if (choose_for(direction, handle_, plan, math, settings)) return plan;
    throw SystemError{
        fmt::format("cuDNN has no {}algorithm for {}{} and a filter of {} within a scratch_limit of {} bytes",
                    settings.deterministic ? "deterministic " : "", to_string(x.type), to_string(x.layout.extents),
                    to_string(w.layout.extents), settings.scratch_limit)};
  });
}

void CudaDnn::convolve(const Convolution& how, const View& x, const View& w, const View& y) {
  const Plan& plan = plan_for(Direction::forward, how, x, w, y);
  void* const scratch = workspace(plan.workspace_bytes);
  TIDEMARK_VENDOR(cudnnConvolutionForward, handle_, Scalar(1, x), plan.x, x.data, plan.w, w.data, plan.convolution,
                  static_cast<cudnnConvolutionFwdAlgo_t>(plan.algorithm), scratch, plan.workspace_bytes, Scalar(0, x),
                  plan.y, y.data);
}

bool CudaDnn::convolve_fused(const Convolution& how, const Activation& activation, const View& x, const View& w,
                             const View& bias, const View& y) {
  if (activation.function != Function::relu && activation.function != Function::identity) return false;
  const Plan& plan = plan_for(Direction::forward, how, x, w, y);
  // Only with this algorithm does cuDNN promise to fuse both.
  const auto algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
  if (plan.algorithm != algorithm) return false;

  const auto offsets = describe(bias);
  const auto function = describe(activation);
  void* const scratch = workspace(plan.workspace_bytes);
  // y stands for the residual input, which its factor of 0 leaves unread.
  TIDEMARK_VENDOR(cudnnConvolutionBiasActivationForward, handle_, Scalar(1, x), plan.x, x.data, plan.w, w.data,
                  plan.convolution, algorithm, scratch, plan.workspace_bytes, Scalar(0, x), plan.y, y.data, offsets,
                  bias.data, function, plan.y, y.data);
  return true;
}

void CudaDnn::convolve_backward_data(const Convolution& how, const View& dy, const View& w, const View& dx) {
  const Plan& plan = plan_for(Direction::backward_data, how, dx, w, dy);
  void* const scratch = workspace(plan.workspace_bytes);
  TIDEMARK_VENDOR(cudnnConvolutionBackwardData, handle_, Scalar(1, dy), plan.w, w.data, plan.y, dy.data,
                  plan.convolution, static_cast<cudnnConvolutionBwdDataAlgo_t>(plan.algorithm), scratch,
                  plan.workspace_bytes, Scalar(0, dy), plan.x, dx.data);
}

void CudaDnn::convolve_backward_filter(const Convolution& how, const View& x, const View& dy, double beta,
                                       const View& dw) {
  const Plan& plan = plan_for(Direction::backward_filter, how, x, dw, dy);
  void* const scratch = workspace(plan.workspace_bytes);
  TIDEMARK_VENDOR(cudnnConvolutionBackwardFilter, handle_, Scalar(1, x), plan.x, x.data, plan.y, dy.data,
                  plan.convolution, static_cast<cudnnConvolutionBwdFilterAlgo_t>(plan.algorithm), scratch,
                  plan.workspace_bytes, Scalar(beta, x), plan.w, dw.data);
}

void CudaDnn::convolve_backward_bias(const View& dy, double beta, const View& db) {
  const auto from = describe(dy);
  const auto to = describe(db);
  TIDEMARK_VENDOR(cudnnConvolutionBackwardBias, handle_, Scalar(1, dy), from, dy.data, Scalar(beta, dy), to, db.data);
}

}  // namespace tidemark::ops::dnn
