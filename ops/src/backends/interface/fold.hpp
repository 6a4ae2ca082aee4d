#pragma once

#include <cstdint>

namespace tidemark::ops {

/// A reduction, as one of four loops and what is done before and after it. Few loops make few kernels.
struct Fold {
  enum class Kind : std::uint8_t {
    sum,        ///< of integers, an i64
    euclidean,  ///< the root of the sum of the squares; not of integers
    greatest,   ///< NaN if there is one
    position,   ///< of the first greatest, an i64
  };

  Kind kind;
  bool magnitudes = false;  ///< of the elements, in their place
  bool averaged = false;    ///< the sum divided by the count
  bool reversed = false;    ///< the least counts as the greatest
  bool multiplied = false;  ///< the product in place of the sum; not of integers
};

}  // namespace tidemark::ops
