// Two libraries share a matrix through DLPack, with no copy. Here the other library is a second runtime, so that the
// example needs nothing else: PyTorch's at::fromDLPackVersioned and at::toDLPackVersioned take and give these pointers.

#include <exception>
#include <iostream>
#include <vector>

#include <tidemark/ops.hpp>
#include <tidemark/ops/dlpack.hpp>

namespace ops = tidemark::ops;

namespace {

/// Doubles a tensor in place, on the caller's stream. It takes over `managed`, as is DLPack's custom.
void other_library(DLManagedTensorVersioned* managed, tidemark::StreamHandle handle) {
  tidemark::Runtime runtime;
  const tidemark::Stream stream = runtime.borrow_stream(handle);
  const ops::Tensor theirs = ops::from_dlpack(ops::DlpackTensor{managed}, stream);
  ops::multiply(theirs, 2, theirs, stream);
}  // The tensor waits for its stream, and calls the deleter.

bool run() {
  tidemark::Runtime runtime;
  const tidemark::Stream stream = runtime.make_stream("compute");
  const ops::Tensor matrix = ops::from_values(runtime, std::vector<float>{1, 2, 3, 4, 5, 6}, {2, 3});

  other_library(ops::to_dlpack(matrix.select(1, 2), stream).release(), stream.handle());

  const std::vector<float> values = ops::to_vector<float>(matrix);
  std::cout << "On " << runtime.device().info().name << ", with its last column doubled:";
  for (const float value : values) std::cout << ' ' << value;
  std::cout << '\n';
  return values == std::vector<float>{1, 2, 6, 4, 5, 12};
}

}  // namespace

int main() {
  try {
    return run() ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
