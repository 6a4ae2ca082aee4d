#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tidemark/recording/stacks.hpp"

#include "compute/colour_role.hpp"
#include "compute/listing.hpp"

namespace tidemark::viewer {

/// Live bytes by where they were asked for: the native stack if one was recorded and otherwise the scopes, then the
/// line, then the label.
struct Flame {
  struct Node {
    std::string name;
    ColourRole role = ColourRole::free;  ///< a label's, or one that all frames share
    std::uint64_t bytes = 0;
    std::uint64_t blocks = 0;
    std::vector<std::uint32_t> children;  ///< the most bytes first
  };

  std::vector<Node> nodes;  ///< the root first

  /// The root, and then the node for each of these names in turn, as far as there is one.
  std::vector<std::uint32_t> follow(const std::vector<std::string>& names) const;
};

Flame flame_of(const Listing& listing, const HeapModel& model, recording::StackResolver& resolver,
               const ColourKey& labels);

struct StackLine {
  std::string function;
  std::string place;  ///< empty if it is not known
};

/// The innermost first.
std::vector<StackLine> stack_lines(const HeapModel& model, recording::StackResolver& resolver,
                                   recording::StackId stack);

}  // namespace tidemark::viewer
