#pragma once

#include <stdexcept>

#include "tidemark/ops/tensor.hpp"

namespace tidemark::test {

inline AnyBuffer buffer_of(const ops::Tensor& tensor) {
  if (const std::optional<AnyBuffer>& buffer = tensor.buffer()) return *buffer;
  throw std::logic_error{"the tensor has no buffer"};
}

}  // namespace tidemark::test
