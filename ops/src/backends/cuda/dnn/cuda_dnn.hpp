#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "backends/cuda/dnn/bounded_cache.hpp"
#include "backends/cuda/dnn/cudnn.hpp"
#include "backends/cuda/handle_pool.hpp"
#include "backends/interface/dnn.hpp"

// cuDNN 9 deprecates most of the calls that this provider makes, in favour of a graph API that lacks some of the ops.
// Those calls are all in convolution.cpp and layers.cpp.
namespace tidemark::ops::dnn {

enum class Direction : std::uint8_t { forward, backward_data, backward_filter };

/// All that a convolution's call needs apart from memory.
struct Plan {
  Descriptor<cudnnTensorDescriptor_t> x;
  Descriptor<cudnnFilterDescriptor_t> w;
  Descriptor<cudnnTensorDescriptor_t> y;
  Descriptor<cudnnConvolutionDescriptor_t> convolution;
  int algorithm = 0;  ///< of its direction's enumeration
  std::size_t workspace_bytes = 0;
};

/// A handle with its caches. They are pooled as one, so the caches need no lock, outlast the stream, and destroy no
/// descriptor during exit.
struct Library {
  cudnnHandle_t handle{};
  BoundedCache<std::shared_ptr<void>> descriptors{"dnn_descriptors", 1024};
  BoundedCache<Plan> plans{"dnn_algorithms", 512};
};

class CudaDnn final : public Dnn {
 public:
  explicit CudaDnn(Queue& queue);

  Needs prepare(Routine routine, ElementType type) override;

  void convolve(const Convolution& how, const View& x, const View& w, const View& y) override;
  bool convolve_fused(const Convolution& how, const Activation& activation, const View& x, const View& w,
                      const View& bias, const View& y) override;
  void convolve_backward_data(const Convolution& how, const View& dy, const View& w, const View& dx) override;
  void convolve_backward_filter(const Convolution& how, const View& x, const View& dy, double beta,
                                const View& dw) override;
  void convolve_backward_bias(const View& dy, double beta, const View& db) override;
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
  const Plan& plan_for(Direction direction, const Convolution& how, const View& x, const View& w, const View& y);

  /// Scratch for one call. The pieces of a split batch share it.
  void* workspace(std::size_t bytes);

  Queue& queue_;
  PooledHandle<Library*> pooled_;
  Library& library_;
  cudnnHandle_t handle_;
  void* workspace_ = nullptr;
  std::size_t workspace_bytes_ = 0;
};

}  // namespace tidemark::ops::dnn
