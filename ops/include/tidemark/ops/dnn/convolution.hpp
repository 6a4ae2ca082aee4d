#pragma once

#include "tidemark/api.hpp"
#include "tidemark/ops/dnn/layers.hpp"
#include "tidemark/ops/on.hpp"
#include "tidemark/ops/tensor.hpp"

// Convolutions over two or three spatial axes. x is [N, C, H, W], w is [K, C / groups, R, S] and y is [N, K, P, Q],
// where P = (H + 2·padding − dilation·(R − 1) − 1) / stride + 1. A filter that is in another order in memory than the
// image is copied.
//
// On a GPU, the first call with new shapes times the algorithms that the Settings allow, and so waits for the stream.
// Later calls use the fastest. With Settings::deterministic nothing is timed: the algorithm depends only on the shapes
// and the settings, and the results repeat bit for bit. If no algorithm fits the settings, the op throws SystemError.
namespace tidemark::ops::dnn {

/// Each list has one value for every spatial axis, or one for all, or none.
struct Convolution {
  Dims padding;   ///< zeros on both sides; 0 unless given
  Dims stride;    ///< 1 unless given
  Dims dilation;  ///< 1 unless given
  /// The gth part of the filters sees only the gth part of the channels.
  Index groups = 1;
  /// Whether the filter is mirrored, as in mathematics. Most frameworks do not mirror it.
  bool flipped = false;
};

TIDEMARK_API Tensor convolve(const Tensor& x, const Tensor& w, const Convolution& convolution, On stream);

/// activation(convolve(x, w) + bias), where bias is [K]. On a GPU the bias, relu and clipped_relu are fused
/// into the convolution's kernel where that is fastest, and otherwise take one pass together. A NaN stays one.
TIDEMARK_API Tensor convolve_bias_activate(const Tensor& x, const Tensor& w, const Tensor& bias,
                                           const Convolution& convolution, const Activation& activation, On stream);

/// dx. Its extents must be given, as a stride above 1 leads from several to the same y.
TIDEMARK_API Tensor convolve_backward_data(const Tensor& dy, const Tensor& w, const Dims& x_extents,
                                           const Convolution& convolution, On stream);
/// dw.
TIDEMARK_API Tensor convolve_backward_filter(const Tensor& x, const Tensor& dy, const Dims& w_extents,
                                             const Convolution& convolution, On stream);
/// The [K] sums of dy's channels.
TIDEMARK_API Tensor convolve_backward_bias(const Tensor& dy, On stream);

}  // namespace tidemark::ops::dnn
