#pragma once

#include <random>

#include <tidemark/ops.hpp>

#include "data_set.hpp"

namespace demo {

/// Weights, and their velocity for gradient descent with momentum.
class Parameter {
 public:
  Parameter(const char* name, const ops::Dims& extents, float spread, const tidemark::Stream& stream,
            std::mt19937& random);

  const ops::Tensor& values() const { return values_; }
  void descend(const ops::Tensor& gradient, const tidemark::Stream& stream) const;

 private:
  ops::Tensor values_;
  ops::Tensor velocity_;
};

/// A 3 × 3 convolution, ReLU, and pooling that halves the image.
class Stage {
 public:
  /// What the backward pass needs of the forward one.
  struct Activations {
    ops::Tensor input;
    ops::Tensor convolved;
    ops::Tensor pooled;
  };

  Stage(ops::Index inputs, ops::Index outputs, const tidemark::Stream& stream, std::mt19937& random);

  Activations forward(const ops::Tensor& input, const tidemark::Stream& stream) const;
  /// From the gradient of `pooled` to that of the convolution, which the next two take.
  static ops::Tensor backward(const Activations& kept, const ops::Tensor& gradient, const tidemark::Stream& stream);
  /// It needs the filters as they were, so it comes before `descend`.
  ops::Tensor input_gradient(const Activations& kept, const ops::Tensor& dy, const tidemark::Stream& stream) const;
  void descend(const Activations& kept, const ops::Tensor& dy, const tidemark::Stream& stream) const;

 private:
  Parameter filters_;
  Parameter bias_;
};

/// Two stages, and a fully connected layer that gives a score for each class.
class Network {
 public:
  Network(const tidemark::Stream& stream, std::mt19937& random);

  /// Queues one step of training, and does not wait for it. Returns the mean cross-entropy before the update.
  ops::Tensor train(const Batch& batch, const tidemark::Stream& stream) const;

 private:
  Stage first_;
  Stage second_;
  Parameter classifier_;
};

}  // namespace demo
