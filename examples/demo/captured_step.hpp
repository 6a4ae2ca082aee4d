#pragma once

#include "graph.hpp"
#include "network.hpp"

namespace demo {

/// Network::train as one CUDA graph, so that a step costs the host three launches in place of dozens.
class CapturedStep {
 public:
  /// Every batch will have the extents of `example`. The graph keeps the network's weights in place, and updates them.
  CapturedStep(const Network& network, const Batch& example, const tidemark::Stream& stream)
      : stream_{stream},
        input_{ops::clone(example.images, stream), ops::clone(example.answers, stream)},
        graph_{stream, [&] { loss_ = network.train(input_, stream); }} {}

  /// As Network::train, but each step returns the same tensor, with a new value.
  const ops::Tensor& train(const Batch& batch) const {
    ops::copy(batch.images, input_.images, stream_);
    ops::copy(batch.answers, input_.answers, stream_);
    graph_.launch(stream_);
    return loss_;
  }

 private:
  tidemark::Stream stream_;
  Batch input_;  // a graph always reads the same addresses
  ops::Tensor loss_;
  Graph graph_;
};

}  // namespace demo
