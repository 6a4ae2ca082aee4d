#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tidemark {

/// What a block is to the program. The values are stored in recordings.
enum class Category : std::uint8_t {
  other,
  parameters,
  gradients,
  optimizer,    ///< the optimizer's state, without its temporaries
  activations,  ///< what a forward or a backward pass computes on the way
  workspaces,   ///< the scratch memory of cuBLAS, cuDNN and the like
  graph_pools,  ///< memory that belongs to captured CUDA graphs
};

/// As they appear in metrics and JSON, in the enumerators' order.
inline constexpr auto category_names = std::to_array<std::string_view>(
    {"other", "parameters", "gradients", "optimizer", "activations", "workspaces", "graph_pools"});

constexpr std::string_view to_string(Category category) {
  return category_names.at(static_cast<std::size_t>(category));
}

/// Bytes for each category, in the enumerators' order.
using CategoryBytes = std::array<std::uint64_t, category_names.size()>;

}  // namespace tidemark
