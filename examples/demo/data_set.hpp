#pragma once

#include <cstddef>
#include <random>
#include <vector>

#include <tidemark/ops.hpp>

namespace demo {

namespace ops = tidemark::ops;

inline constexpr ops::Index channels = 3;
inline constexpr ops::Index side = 32;
inline constexpr ops::Index classes = 6;

struct Batch {
  ops::Tensor images;   ///< [N, channels, side, side]
  ops::Tensor answers;  ///< [N, classes]: 1 for the right class, and 0 for the others
};

/// Noisy pictures of stripes, whose class is their direction.
///
/// They are kept in shards, each a buffer of its own. Nothing here manages memory: if the device is too small for all
/// of them, the runtime spills those that were used longest ago, and fetches each again when an op needs it.
class DataSet {
 public:
  DataSet(const tidemark::Stream& stream, std::mt19937& random);

  std::size_t bytes() const;
  /// A view into one shard, so it copies nothing. Consecutive steps go round all the shards.
  Batch batch(std::size_t step) const;

 private:
  std::vector<Batch> shards_;
};

}  // namespace demo
