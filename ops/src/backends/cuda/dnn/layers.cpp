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
constexpr std::array operations{CUDNN_OP_TENSOR_ADD, CUDNN_OP_TENSOR_MUL,  CUDNN_OP_TENSOR_MIN,
                                CUDNN_OP_TENSOR_MAX, CUDNN_OP_TENSOR_SQRT, CUDNN_OP_TENSOR_NOT};
constexpr std::array statistics{CUDNN_REDUCE_TENSOR_ADD,   CUDNN_REDUCE_TENSOR_MUL,  CUDNN_REDUCE_TENSOR_AVG,
                                CUDNN_REDUCE_TENSOR_MIN,   CUDNN_REDUCE_TENSOR_MAX,  CUDNN_REDUCE_TENSOR_AMAX,
                                CUDNN_REDUCE_TENSOR_NORM1, CUDNN_REDUCE_TENSOR_NORM2};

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

void CudaDnn::activate(const Activation& how, const View& x, const View& y) {
  const auto function = describe(how);
  const auto all = describe(x);
  TIDEMARK_VENDOR(cudnnActivationForward, handle_, function, Scalar(1, x), all, x.data, Scalar(0, x), all, y.data);
}

void CudaDnn::activate_backward(const Activation& how, const View& x, const View& y, const View& dy, const View& dx) {
  const auto function = describe(how);
  const auto all = describe(x);
  TIDEMARK_VENDOR(cudnnActivationBackward, handle_, function, Scalar(1, x), all, y.data, all, dy.data, all, x.data,
                  Scalar(0, x), all, dx.data);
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

void CudaDnn::add(const Addition& factors, const View& from, const View& to) {
  const auto source = describe(from);
  const auto target = describe(to);
  TIDEMARK_VENDOR(cudnnAddTensor, handle_, Scalar(factors.alpha, to), source, from.data, Scalar(factors.beta, to),
                  target, to.data);
}

void CudaDnn::transform(const Transformation& factors, const View& from, const View& to) {
  const auto source = describe(from);
  const auto target = describe(to);
  TIDEMARK_VENDOR(cudnnTransformTensor, handle_, Scalar(factors.alpha, to), source, from.data, Scalar(factors.beta, to),
                  target, to.data);
}

void CudaDnn::set(const View& to, double value) {
  const auto target = describe(to);
  TIDEMARK_VENDOR(cudnnSetTensor, handle_, target, to.data, Scalar(value, to));
}

void CudaDnn::op_tensor(const OpTensor& how, const View& a, const View& b, const View& c) {
  const auto operation = cached(CacheKey{Kind::op_tensor, how.operation, c.type}, [&] {
    auto made = TIDEMARK_DESCRIPTOR(OpTensor);
    TIDEMARK_VENDOR(cudnnSetOpTensorDescriptor, made, translate(operations, how.operation), compute_type(c.type),
                    CUDNN_PROPAGATE_NAN);
    return made;
  });
  const auto call = [&](double alpha_left, const View& left, double alpha_right, const View& right) {
    const auto first = describe(left);
    const auto second = describe(right);
    const auto target = describe(c);
    TIDEMARK_VENDOR(cudnnOpTensor, handle_, operation, Scalar(alpha_left, c), first, left.data, Scalar(alpha_right, c),
                    second, right.data, Scalar(how.beta, c), target, c.data);
  };
  // cuDNN writes over its first operand only. The operations that have two are commutative.
  b.data == c.data&& a.data != c.data ? call(how.alpha_b, b, how.alpha_a, a) : call(how.alpha_a, a, how.alpha_b, b);
}

void CudaDnn::reduce(Statistic statistic, const View& x, const View& y, std::int32_t* indices) {
  const std::size_t index_bytes = indices != nullptr ? static_cast<std::size_t>(y.layout.size()) * sizeof *indices : 0;
  // cuDNN refuses to reduce nothing. Each statistic of one value is that value or its magnitude.
  if (x.layout.extents == y.layout.extents) {
    if (indices != nullptr) TIDEMARK_VENDOR(cudaMemsetAsync, indices, 0, index_bytes, native_stream(queue_));
    op_tensor({Operation::max, 1, statistic >= Statistic::norm_inf ? -1.0 : 1.0}, x, x, y);
    return;
  }

  const auto wanted = indices != nullptr ? CUDNN_REDUCE_TENSOR_FLATTENED_INDICES : CUDNN_REDUCE_TENSOR_NO_INDICES;
  const auto reduction = cached(CacheKey{Kind::reduce, statistic, x.type, wanted}, [&] {
    auto made = TIDEMARK_DESCRIPTOR(ReduceTensor);
    TIDEMARK_VENDOR(cudnnSetReduceTensorDescriptor, made, translate(statistics, statistic), compute_type(x.type),
                    CUDNN_PROPAGATE_NAN, wanted, CUDNN_32BIT_INDICES);
    return made;
  });
  const auto input = describe(x);
  const auto output = describe(y);
  std::size_t bytes = 0;
  TIDEMARK_VENDOR(cudnnGetReductionWorkspaceSize, handle_, reduction, input, output, &bytes);
  void* const scratch = workspace(bytes);
  TIDEMARK_VENDOR(cudnnReduceTensor, handle_, reduction, indices, index_bytes, scratch, bytes, Scalar(1, x), input,
                  x.data, Scalar(0, x), output, y.data);
}

}  // namespace tidemark::ops::dnn
