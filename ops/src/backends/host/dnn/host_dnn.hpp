#pragma once

#include "backends/host/launch.hpp"
#include "backends/interface/dnn.hpp"

namespace tidemark::ops::dnn {

/// Plain loops in f64 or f32, with OpenBLAS's gemm for the convolutions. The same input always gives the same bits.
class HostDnn final : public Dnn {
 public:
  explicit HostDnn(Queue& queue) : queue_{queue} {}

  Needs prepare(Routine /*routine*/, ElementType type) override {
    return {type == ElementType::f64 ? type : ElementType::f32};
  }

  void convolve(const Convolution& how, const View& x, const View& w, const View& y) override;
  Fused convolve_fused(const Convolution& how, const Activation& /*activation*/, const View& x, const View& w,
                       const View& /*bias*/, const View& y) override {
    convolve(how, x, w, y);
    return Fused::nothing;
  }
  void convolve_backward_data(const Convolution& how, const View& dy, const View& w, const View& dx) override;
  void convolve_backward_filter(const Convolution& how, const View& x, const View& dy, const View& dw) override;
  void pool(const Pooling& how, const View& x, const View& y) override;
  void pool_backward(const Pooling& how, const View& x, const View& dy, const View& dx) override;

  void lrn(const Lrn& how, const View& x, const View& y) override;
  void lrn_backward(const Lrn& how, const View& x, const View& y, const View& dy, const View& dx) override;
  void softmax(bool log, const View& x, const View& y) override;
  void softmax_backward(bool log, const View& y, const View& dy, const View& dx) override;

 private:
  /// Launches `work` with a value of the C++ type of the view's elements.
  template <Literal name, class Work>
  void launch_for(const View& view, Work work) {
    launch<name>(queue_, [type = view.type, work] { type == ElementType::f64 ? work(0.0) : work(0.0F); });
  }

  Queue& queue_;
};

}  // namespace tidemark::ops::dnn
