#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tidemark/recording/owners.hpp"
#include "tidemark/recording/stacks.hpp"

// Part of tidemark::reading. Texts are still the program's own: pass them through `printable` before showing them.
namespace tidemark::recording {

/// Live bytes by where they were asked for: the stack from the outside in, or the scopes if none was recorded; then the
/// line, unless the stack has it; and last the label or the category, if there is one.
struct FlameGraph {
  enum class Kind : std::uint8_t {
    frame,        ///< the root, a scope, or code that is not known to be the user's
    users_frame,  ///< the user's own code
    label,
    category,
  };

  struct Node {
    std::string name;  ///< "forward (model.py:38)"
    Kind kind{};
    std::string path;    ///< the file with its folders, and the line
    std::string source;  ///< the text of the line, if the recording has it
    std::uint64_t bytes = 0;
    std::uint64_t blocks = 0;
    std::vector<std::uint32_t> children;  ///< the most bytes first
  };

  /// Stacks are added from the largest down. After this many of them, or of nodes, the rest share one node.
  static constexpr std::size_t max_size = 16'384;

  std::vector<Node> nodes;  ///< the root first, and every node after its parent
};

/// In a stack that has frames of the user's, each run of other frames can become one node, named after its packages.
enum class LibraryFrames : std::uint8_t { folded, all };

/// It reads debug information for native stacks, which is slow the first time.
FlameGraph flame_graph(const HeapModel& model, std::vector<Holding> holdings, StackResolver& resolver,
                       LibraryFrames library_frames);

}  // namespace tidemark::recording
