#pragma once

#include <optional>

#include "backends/cuda/convolution/convolver.hpp"
#include "backends/interface/dnn.hpp"

namespace tidemark::ops::dnn {

/// Convolutions go to the Convolver, and the other layers are our own kernels.
class CudaDnn final : public Dnn {
 public:
  CudaDnn(Queue& queue, Provider& provider) : queue_{queue}, provider_{provider} {}

  Needs prepare(Routine routine, ElementType type) override;

  void convolve(const Convolution& how, const View& x, const View& w, const View& y) override;
  Fused convolve_fused(const Convolution& how, const Activation& activation, const View& x, const View& w,
                       const View& bias, const View& y) override;
  void convolve_backward_data(const Convolution& how, const View& dy, const View& w, const View& dx) override;
  void convolve_backward_filter(const Convolution& how, const View& x, const View& dy, const View& dw) override;
  void pool(const Pooling& how, const View& x, const View& y) override;
  void pool_backward(const Pooling& how, const View& x, const View& dy, const View& dx) override;

  void lrn(const Lrn& how, const View& x, const View& y) override;
  void lrn_backward(const Lrn& how, const View& x, const View& y, const View& dy, const View& dx) override;
  void softmax(bool log, const View& x, const View& y) override;
  void softmax_backward(bool log, const View& y, const View& dy, const View& dx) override;

 private:
  void run_convolution(convolution::Direction direction, const Convolution& how, const View& x, const View& w,
                       const View& y, const void* bias = nullptr, std::optional<convolution::Clamp> epilogue = {});
  // For these two, `dy` is null in the forward direction.
  void run_pooling(const Pooling& how, const View& x, const View* dy, const View& to);
  void run_softmax(bool log, const View& from, const View* dy, const View& to);

  Queue& queue_;
  Provider& provider_;
  std::optional<convolution::Convolver> convolver_;  ///< made on first use, as its handles take long
  std::optional<bool> has_clusters_;
};

}  // namespace tidemark::ops::dnn
