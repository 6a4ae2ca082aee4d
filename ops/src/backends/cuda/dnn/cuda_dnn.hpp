#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "backends/cuda/bounded_cache.hpp"
#include "backends/cuda/convolution/convolver.hpp"
#include "backends/cuda/cudnn.hpp"
#include "backends/cuda/handle_pool.hpp"
#include "backends/interface/dnn.hpp"

// cuDNN 9 deprecates most of the calls that this provider makes, in favour of a graph API that lacks some of the ops.
// Those calls are all in layers.cpp.
namespace tidemark::ops::dnn {

/// A handle with its caches. They are pooled as one, so the caches need no lock, outlast the stream, and destroy no
/// descriptor during exit.
struct Library {
  cudnnHandle_t handle{};
  BoundedCache<std::shared_ptr<void>> descriptors{"dnn_descriptors", 1024};
};

class CudaDnn final : public Dnn {
 public:
  CudaDnn(Queue& queue, Provider& provider);

  Needs prepare(Routine routine, ElementType type) override;

  void convolve(const Convolution& how, const View& x, const View& w, const View& y) override;
  Fused convolve_fused(const Convolution& how, const Activation& activation, const View& x, const View& w,
                       const View& bias, const View& y) override;
  void convolve_backward_data(const Convolution& how, const View& dy, const View& w, const View& dx) override;
  void convolve_backward_filter(const Convolution& how, const View& x, const View& dy, const View& dw) override;
  void pool(const Pooling& how, const View& x, const View& y) override;
  void pool_backward(const Pooling& how, const View& x, const View& y, const View& dy, const View& dx) override;

  void lrn(const Lrn& how, const View& x, const View& y) override;
  void lrn_backward(const Lrn& how, const View& x, const View& y, const View& dy, const View& dx) override;
  void softmax(bool log, const View& x, const View& y) override;
  void softmax_backward(bool log, const View& y, const View& dy, const View& dx) override;

 private:
  enum class Kind : std::uint8_t { tensor, activation, pooling, lrn };

  /// The key starts with a Kind.
  template <class Make>
  auto cached(const CacheKey& key, Make make) {
    return decltype(make()){library_.descriptors.get(queue_, key, [&] { return make().owner(); })};
  }

  Descriptor<cudnnTensorDescriptor_t> describe(const View& view);
  Descriptor<cudnnActivationDescriptor_t> describe(const Activation& how);
  Descriptor<cudnnPoolingDescriptor_t> describe(const Pooling& how);
  Descriptor<cudnnLRNDescriptor_t> describe(const Lrn& how);
  void run_convolution(convolution::Direction direction, const Convolution& how, const View& x, const View& w,
                       const View& y, const void* bias = nullptr, std::optional<convolution::Clamp> epilogue = {});

  Queue& queue_;
  PooledHandle<Library*> pooled_;
  Library& library_;
  cudnnHandle_t handle_;
  Provider& provider_;
  std::optional<convolution::Convolver> convolver_;  ///< made on first use, as its handles take long
};

}  // namespace tidemark::ops::dnn
