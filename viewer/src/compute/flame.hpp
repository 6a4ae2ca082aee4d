#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tidemark/recording/flame_graph.hpp"

#include "compute/colour_role.hpp"
#include "compute/listing.hpp"

namespace tidemark::viewer {

using recording::LibraryFrames;

/// The flame graph of the listed blocks.
struct Flame {
  struct Node : recording::FlameGraph::Node {
    ColourRole role = ColourRole::free;  ///< a label's or a category's, or one that all frames share
  };

  std::vector<Node> nodes;  ///< the root first

  /// The root, and then the node for each of these names in turn, as far as there is one.
  std::vector<std::uint32_t> follow(const std::vector<std::string>& names) const;
};

Flame flame_of(const Listing& listing, const HeapModel& model, recording::StackResolver& resolver,
               const ColourKey& labels, LibraryFrames library_frames);

struct StackLine {
  std::string function;
  std::string place;   ///< empty if it is not known
  std::string source;  ///< likewise
};

/// The innermost first.
std::vector<StackLine> stack_lines(const HeapModel& model, recording::StackResolver& resolver,
                                   recording::OriginId origin);

}  // namespace tidemark::viewer
