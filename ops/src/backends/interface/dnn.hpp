#pragma once

#include <cstddef>
#include <cstdint>

#include "tidemark/ops/dnn.hpp"

#include "backends/interface/provider.hpp"
#include "tensor/view.hpp"

namespace tidemark::ops {
namespace dnn {

/// The calls that have the same needs.
enum class Routine : std::uint8_t { convolution, convolution_gradient, other };

/// Which of the steps after a convolution a provider has taken.
enum class Fused : std::uint8_t { nothing, bias, both };

/// What a provider needs of every view.
struct Needs {
  ElementType type;
  std::size_t alignment = 1;  ///< in bytes
  /// The most axes that a convolution's images may have if their channels are last.
  std::size_t channels_last_rank = max_rank;
};

}  // namespace dnn

/// Every view has from one to five axes and positive strides, and reaches fewer than 2^31 elements. The lists in the
/// parameters have one value for every spatial axis.
class Dnn : public Family {
 public:
  /// Each op starts with this. What an earlier op took from Queue::scratch has gone.
  virtual dnn::Needs prepare(dnn::Routine routine, ElementType type) = 0;

  // The views are dense, with the channels either first in all of them or last in all. A bias is [1, K, 1, …].

  virtual void convolve(const dnn::Convolution& how, const View& x, const View& w, const View& y) = 0;
  /// Convolves, and leaves to the caller the steps that it cannot fuse.
  virtual dnn::Fused convolve_fused(const dnn::Convolution& how, const dnn::Activation& activation, const View& x,
                                    const View& w, const View& bias, const View& y) = 0;
  virtual void convolve_backward_data(const dnn::Convolution& how, const View& dy, const View& w, const View& dx) = 0;
  virtual void convolve_backward_filter(const dnn::Convolution& how, const View& x, const View& dy, const View& dw) = 0;
  virtual void pool(const dnn::Pooling& how, const View& x, const View& y) = 0;
  virtual void pool_backward(const dnn::Pooling& how, const View& x, const View& dy, const View& dx) = 0;

  // The views are dense in C order, and have three axes. These work along the middle one.

  virtual void lrn(const dnn::Lrn& how, const View& x, const View& y) = 0;
  virtual void lrn_backward(const dnn::Lrn& how, const View& x, const View& y, const View& dy, const View& dx) = 0;
  virtual void softmax(bool log, const View& x, const View& y) = 0;
  virtual void softmax_backward(bool log, const View& y, const View& dy, const View& dx) = 0;
};

}  // namespace tidemark::ops
