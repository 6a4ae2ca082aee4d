#pragma once

#include <cstdint>

#include "tidemark/api.hpp"
#include "tidemark/ops/on.hpp"
#include "tidemark/ops/tensor.hpp"

// The layers that have no weights. Each backward op returns dx, and needs the y that its forward op gave.
namespace tidemark::ops::dnn {

enum class Function : std::uint8_t {
  identity,
  relu,          ///< max(x, 0)
  clipped_relu,  ///< min(max(x, 0), coefficient)
  elu,           ///< x above 0, and otherwise coefficient·(eˣ − 1)
  sigmoid,
  tanh,
  swish,  ///< x·sigmoid(coefficient·x)
};

struct Activation {
  Function function = Function::relu;
  double coefficient = 1;  ///< finite, and not negative
};

/// Of any rank. A NaN stays one.
TIDEMARK_API Tensor activate(const Tensor& x, const Activation& activation, On stream);
/// For identity, relu, sigmoid and tanh, y may stand for an x that convolve_bias_activate has not kept.
TIDEMARK_API Tensor activate_backward(const Tensor& x, const Tensor& y, const Tensor& dy, const Activation& activation,
                                      On stream);

enum class Pool : std::uint8_t {
  max,
  average,               ///< of the window's elements that are inside the image
  average_with_padding,  ///< of all of them, with zeros for the padding
};

/// Each list has one value for every spatial axis, or one for all.
struct Pooling {
  Pool mode = Pool::max;
  Dims window;
  Dims padding;  ///< on both sides, and less than the window; 0 unless given
  Dims stride;   ///< the window unless given
};

/// Of an image. Each spatial extent becomes (H + 2·padding − window) / stride + 1.
TIDEMARK_API Tensor pool(const Tensor& x, const Pooling& pooling, On stream);
/// Where a window's maximum occurs twice, the first gets the gradient.
TIDEMARK_API Tensor pool_backward(const Tensor& x, const Tensor& y, const Tensor& dy, const Pooling& pooling,
                                  On stream);

/// Local response normalisation: x / (k + alpha / size · Σx²)^beta. The sum is over `size` neighbours along axis 1,
/// from (size − 1) / 2 before the element to size / 2 after it.
struct Lrn {
  Index size = 5;  ///< from 1 to 16
  double alpha = 1e-4;
  double beta = 0.75;  ///< at least 0.01
  double k = 2;        ///< at least 1e-5
};

TIDEMARK_API Tensor lrn(const Tensor& x, const Lrn& parameters, On stream);
TIDEMARK_API Tensor lrn_backward(const Tensor& x, const Tensor& y, const Tensor& dy, const Lrn& parameters, On stream);

struct Softmax {
  Index axis = 1;
  /// Whether it is over all the axes after the first together, in place of `axis`.
  bool whole_sample = false;
  /// Whether the result is the logarithm, which stays accurate where the softmax would round to 0.
  bool log = false;
};

/// Of any rank. Large values do not overflow, and −∞ gives 0. A NaN, +∞ or nothing but −∞ makes a whole line NaN.
TIDEMARK_API Tensor softmax(const Tensor& x, const Softmax& parameters, On stream);
TIDEMARK_API Tensor softmax_backward(const Tensor& y, const Tensor& dy, const Softmax& parameters, On stream);

}  // namespace tidemark::ops::dnn
