#pragma once

#include <cstdint>

#include "analysis/reader/snapshot/snapshot.hpp"

// What a frame's names say about it. Nothing else is known: the files are on another machine, and those who share a
// snapshot often cut its paths to file names.
namespace tidemark::recording::snapshot {

struct FrameTraits {
  enum class Author : std::uint8_t {
    native,  ///< it is C or C++
    library,
    user,
    as_caller,  ///< its names are common in libraries and programs alike
  };

  /// What the program is doing while this is the innermost frame that shows it.
  enum class Phase : std::uint8_t {
    unknown,
    loading,    ///< making a model's weights, or moving them
    forward,    ///< calling a module
    backward,   ///< in the autograd engine
    gradient,   ///< storing a parameter's gradient
    optimizer,  ///< in an optimizer's step
    closure,    ///< in the program's own code, which an optimizer's step has called back
    workspace,  ///< making a library's scratch memory
  };

  Author author{};
  Phase phase{};
};

FrameTraits traits_of(const SourceFrame& frame);

}  // namespace tidemark::recording::snapshot
