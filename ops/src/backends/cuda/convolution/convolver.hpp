#pragma once

#include "backends/cuda/bounded_cache.hpp"
#include "backends/cuda/convolution/algorithms.hpp"
#include "backends/cuda/handle_pool.hpp"

namespace tidemark::ops::convolution {

/// Runs one stream's convolutions, each by the algorithm that it chose when it first met the problem.
///
/// That is the fastest, by timing, which waits for the stream. With `deterministic` it is the first that the heuristics
/// name. So it is during a capture, but only until the problem comes up outside one.
class Convolver {
 public:
  Convolver(Queue& queue, Provider& provider);

  /// Supplies all of the operands but the four tensors. Throws SystemError if the settings allow no algorithm.
  void run(const Problem& problem, Operands operands);

 private:
  struct Choice {
    Algorithm algorithm;
    bool is_final = true;
    bool is_in_graph = false;
  };

  /// They are pooled as one, so the cache needs no lock, outlasts the stream, and destroys no plan during exit.
  struct Pooled {
    Libraries libraries = Libraries::create();
    dnn::BoundedCache<Choice> choices{"dnn_algorithms", 512};
    /// Never dropped, as a plan may own the code that a graph launches.
    Algorithms in_graphs;
  };

  /// The first that the heuristics name, among those that need no trial.
  Algorithm favourite(const Problem& problem) const;
  /// It exceeds `most_scratch` only with `deterministic`, or if no algorithm needs so little.
  Choice choose(const Problem& problem, const dnn::CacheKey& key, const Operands& operands, std::size_t most_scratch);

  Queue& queue_;
  Copier& copier_;
  PooledHandle<Pooled*> handle_;
  Pooled& pooled_;
};

}  // namespace tidemark::ops::convolution
