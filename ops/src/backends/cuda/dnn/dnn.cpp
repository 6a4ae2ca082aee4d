// What the GPU needs of a DNN op's operands.

#include "backends/cuda/dnn/cuda_dnn.hpp"
#include "backends/interface/lazy_provider.hpp"

namespace tidemark::ops {
namespace dnn {

Needs CudaDnn::prepare(Routine routine, ElementType type) {
  switch (routine) {
    // In f64, cuDNN has algorithms for channels-last images only in the forward direction and over two axes.
    case Routine::convolution:
      return {type, widest_access, type == ElementType::f64 ? 4 : max_rank};
    case Routine::convolution_gradient:
      return {type, widest_access, type == ElementType::f64 ? 0 : max_rank};
    default:
      return {type};
  }
}

}  // namespace dnn

std::unique_ptr<Dnn> make_dnn(Queue& queue, Provider& provider) {
  return std::make_unique<dnn::CudaDnn>(queue, provider);
}

}  // namespace tidemark::ops
