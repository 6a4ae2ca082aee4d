// The provider's handle and memory, and what cuDNN needs of its operands.

#include <algorithm>

#include "backends/cuda/dnn/cuda_dnn.hpp"
#include "backends/interface/lazy_provider.hpp"

namespace tidemark::ops {
namespace dnn {
namespace {

/// Convolution kernels load this many bytes at once, and fault on an address that is no multiple of it.
constexpr std::size_t vector_bytes = 16;

Library* create_library() {
  auto library = std::make_unique<Library>();
  TIDEMARK_VENDOR(cudnnCreate, &library->handle);
  return library.release();
}

}  // namespace

CudaDnn::CudaDnn(Queue& queue, Provider& provider)
    : queue_{queue},
      pooled_{queue, "cudnn_handles", create_library},
      library_{*pooled_},
      handle_{library_.handle},
      provider_{provider} {
  TIDEMARK_VENDOR(cudnnSetStream, handle_, native_stream(queue));
}

Needs CudaDnn::prepare(Routine routine, ElementType type) {
  const ElementType unless_bf16 = type == ElementType::bf16 ? ElementType::f32 : type;
  switch (routine) {
    // In f64, cuDNN has algorithms for channels-last images only in the forward direction and over two axes.
    case Routine::convolution:
      return {type, vector_bytes, type == ElementType::f64 ? 4 : max_rank};
    case Routine::convolution_gradient:
      return {type, vector_bytes, type == ElementType::f64 ? 0 : max_rank};
    case Routine::lrn:
      return {unless_bf16};
    default:
      return {type};
  }
}

Descriptor<cudnnTensorDescriptor_t> CudaDnn::describe(const View& view) {
  const Layout& layout = view.layout;
  return cached(CacheKey{Kind::tensor, view.type, layout.extents, layout.strides}, [&] {
    auto made = TIDEMARK_DESCRIPTOR(Tensor);
    TIDEMARK_VENDOR(cudnnSetTensorNdDescriptor, made, data_type(view.type),
                    std::max(static_cast<int>(layout.rank()), 4), as_ints(layout.extents).data(),
                    as_ints(layout.strides).data());
    return made;
  });
}

}  // namespace dnn

std::unique_ptr<Dnn> make_dnn(Queue& queue, Provider& provider) {
  return std::make_unique<dnn::CudaDnn>(queue, provider);
}

}  // namespace tidemark::ops
