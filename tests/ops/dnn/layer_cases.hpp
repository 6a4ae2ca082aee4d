#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tidemark/ops/dnn.hpp"

#include "ops/support/fixture.hpp"

namespace tidemark::test {

namespace dnn = ops::dnn;

/// A forward op with its parameters, and the backward ops that belong to it.
struct LayerCase {
  /// Random inputs of those extents, and then a dy.
  std::vector<Values> random_operands(const Stream& stream) const;
  /// Takes the inputs and then dy. Gives y and then each input's gradient.
  Tensors both_ways(const Tensors& operands, const Stream& stream) const;

  std::string name;  ///< in reference/dnn.json
  std::vector<Dims> extents;
  std::function<Tensor(const Tensors& in, const Stream& stream)> forward;
  std::function<Tensors(const Tensors& in, const Tensor& y, const Tensor& dy, const Stream& stream)> backward;
};

std::vector<LayerCase> convolution_cases();
std::vector<LayerCase> weightless_cases();
std::vector<LayerCase> all_layer_cases();

/// A dense copy with axis 1 last in memory. A vector stays as it is.
Tensor channels_last(const Tensor& tensor, const Stream& stream);
bool has_channels_last(const Tensor& tensor);

/// A dense copy that starts `offset` elements into its buffer.
Tensor at_offset(const Tensor& dense, Index offset, const Stream& stream);

Values filled(const Dims& extents, double value);

}  // namespace tidemark::test
