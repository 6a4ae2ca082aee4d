#include "graph.hpp"

#include <exception>
#include <stdexcept>
#include <string>

namespace demo {
namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error{std::string{"CUDA: "} + cudaGetErrorString(status)};
}

}  // namespace

Graph::Graph(const tidemark::Stream& stream, const std::function<void()>& work) {
  check(cudaStreamBeginCapture(native(stream), cudaStreamCaptureModeGlobal));
  // The capture must end even if the work fails, or the stream would stay unusable.
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  cudaGraph_t captured = nullptr;
  const cudaError_t ended = cudaStreamEndCapture(native(stream), &captured);
  const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> owner{captured, cudaGraphDestroy};
  if (failure) std::rethrow_exception(failure);
  check(ended);

  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, captured));
  executable_.reset(executable);
}

void Graph::launch(const tidemark::Stream& stream) const { check(cudaGraphLaunch(executable_.get(), native(stream))); }

}  // namespace demo
