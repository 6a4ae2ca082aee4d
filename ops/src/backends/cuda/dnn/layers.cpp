// Everything but convolution: each call is its descriptors and one of cuDNN's functions.

#include <array>
#include <cstddef>

#include "backends/cuda/dnn/cuda_dnn.hpp"

namespace tidemark::ops::dnn {
namespace {

// These are in the order of our enumerators.

constexpr std::array activation_modes{
    CUDNN_ACTIVATION_IDENTITY, CUDNN_ACTIVATION_RELU, CUDNN_ACTIVATION_CLIPPED_RELU, CUDNN_ACTIVATION_ELU,
    CUDNN_ACTIVATION_SIGMOID,  CUDNN_ACTIVATION_TANH, CUDNN_ACTIVATION_SWISH};
constexpr std::array pooling_modes{CUDNN_POOLING_MAX, CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING,
                                   CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING};

auto translate(const auto& table, auto ours) { return table[static_cast<std::size_t>(ours)]; }

cudnnSoftmaxAlgorithm_t softmax_algorithm(bool log) { return log ? CUDNN_SOFTMAX_LOG : CUDNN_SOFTMAX_ACCURATE; }

}  // namespace

Descriptor<cudnnActivationDescriptor_t> CudaDnn::describe(const Activation& how) {
  return cached(CacheKey{Kind::activation, how.function, how.coefficient}, [&] {
    auto made = TIDEMARK_DESCRIPTOR(Activation);
    TIDEMARK_VENDOR(cudnnSetActivationDescriptor, made, translate(activation_modes, how.function), CUDNN_PROPAGATE_NAN,
                    how.coefficient);
    if (how.function == Function::swish) TIDEMARK_VENDOR(cudnnSetActivationDescriptorSwishBeta, made, how.coefficient);
    return made;
  });
}

Descriptor<cudnnPoolingDescriptor_t> CudaDnn::describe(const Pooling& how) {
  const bool repeatable_max = how.mode == Pool::max && queue_.settings().deterministic;
  const cudnnPoolingMode_t mode = repeatable_max ? CUDNN_POOLING_MAX_DETERMINISTIC : translate(pooling_modes, how.mode);
  return cached(CacheKey{Kind::pooling, mode, how.window, how.padding, how.stride}, [&] {
    auto made = TIDEMARK_DESCRIPTOR(Pooling);
    TIDEMARK_VENDOR(cudnnSetPoolingNdDescriptor, made, mode, CUDNN_PROPAGATE_NAN, static_cast<int>(how.window.size()),
                    as_ints(how.window).data(), as_ints(how.padding).data(), as_ints(how.stride).data());
    return made;
  });
}

void CudaDnn::pool(const Pooling& how, const View& x, const View& y) {
  const auto window = describe(how);
  const auto input = describe(x);
  const auto output = describe(y);
  TIDEMARK_VENDOR(cudnnPoolingForward, handle_, window, Scalar(1, x), input, x.data, Scalar(0, x), output, y.data);
}

void CudaDnn::pool_backward(const Pooling& how, const View& x, const View& y, const View& dy, const View& dx) {
  const auto window = describe(how);
  const auto input = describe(x);
  const auto output = describe(y);
  TIDEMARK_VENDOR(cudnnPoolingBackward, handle_, window, Scalar(1, x), output, y.data, output, dy.data, input, x.data,
                  Scalar(0, x), input, dx.data);
}

Descriptor<cudnnLRNDescriptor_t> CudaDnn::describe(const Lrn& how) {
  return cached(CacheKey{Kind::lrn, how.size, how.alpha, how.beta, how.k}, [&] {
    auto made = TIDEMARK_DESCRIPTOR(LRN);
    TIDEMARK_VENDOR(cudnnSetLRNDescriptor, made, static_cast<unsigned>(how.size), how.alpha, how.beta, how.k);
    return made;
  });
}

void CudaDnn::lrn(const Lrn& how, const View& x, const View& y) {
  const auto window = describe(how);
  const auto all = describe(x);
  TIDEMARK_VENDOR(cudnnLRNCrossChannelForward, handle_, window, CUDNN_LRN_CROSS_CHANNEL_DIM1, Scalar(1, x), all, x.data,
                  Scalar(0, x), all, y.data);
}

void CudaDnn::lrn_backward(const Lrn& how, const View& x, const View& y, const View& dy, const View& dx) {
  const auto window = describe(how);
  const auto all = describe(x);
  TIDEMARK_VENDOR(cudnnLRNCrossChannelBackward, handle_, window, CUDNN_LRN_CROSS_CHANNEL_DIM1, Scalar(1, x), all,
                  y.data, all, dy.data, all, x.data, Scalar(0, x), all, dx.data);
}

void CudaDnn::softmax(bool log, const View& x, const View& y) {
  const auto all = describe(x);
  TIDEMARK_VENDOR(cudnnSoftmaxForward, handle_, softmax_algorithm(log), CUDNN_SOFTMAX_MODE_CHANNEL, Scalar(1, x), all,
                  x.data, Scalar(0, x), all, y.data);
}

void CudaDnn::softmax_backward(bool log, const View& y, const View& dy, const View& dx) {
  const auto all = describe(y);
  TIDEMARK_VENDOR(cudnnSoftmaxBackward, handle_, softmax_algorithm(log), CUDNN_SOFTMAX_MODE_CHANNEL, Scalar(1, y), all,
                  y.data, all, dy.data, Scalar(0, y), all, dx.data);
}

}  // namespace tidemark::ops::dnn
