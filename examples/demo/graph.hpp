#pragma once

#include <functional>
#include <memory>

#include <tidemark/cuda.hpp>

namespace demo {

/// Owns an executable CUDA graph. Its calls throw std::runtime_error if CUDA fails.
class Graph {
 public:
  /// Captures what `work` queues on the stream, and runs none of it.
  Graph(const tidemark::Stream& stream, const std::function<void()>& work);

  void launch(const tidemark::Stream& stream) const;

 private:
  std::unique_ptr<CUgraphExec_st, decltype(&cudaGraphExecDestroy)> executable_{nullptr, cudaGraphExecDestroy};
};

}  // namespace demo
