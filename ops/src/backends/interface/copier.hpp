#pragma once

#include <array>
#include <cstddef>

#include "backends/interface/provider.hpp"
#include "tensor/view.hpp"

namespace tidemark::ops {

/// Moves elements of any type between any layouts, converting as convert.hpp says.
class Copier : public Family {
 public:
  /// An element, in its first bytes.
  using Bits = std::array<std::byte, 8>;

  /// The extents are equal. `to` repeats an element only where `from` does.
  virtual void copy(const View& from, const View& to) = 0;
  virtual void fill(const View& to, Bits value) = 0;
};

}  // namespace tidemark::ops
