#pragma once

#include <array>
#include <cstdint>

#include "tidemark/api.hpp"
#include "tidemark/events/provenance.hpp"

// Reads the calling thread's Python stack without the interpreter's lock.
namespace tidemark::python {

/// If the process has a supported CPython, `current_provenance` gives its stacks from now on, unless another provider
/// has been set. It takes no lock of the interpreter's, and a second call does nothing.
TIDEMARK_API void start() noexcept;

struct Position {
  events::FramePath frames{};
  /// The first argument of the innermost running call of the method that `note_receivers_of` named, or null. It is a
  /// PyObject that stays alive while the calling thread is in that call.
  const void* receiver = nullptr;
};

/// Empty before `start`, on a thread that runs no Python, and once the interpreter is being finalised.
TIDEMARK_API Position current_position() noexcept;

/// The stack that one thread was last found in. Only `current_position` uses its members.
struct LastStack {
  struct Link {
    std::uint64_t position;
    const void* caller;
  };

  std::uint64_t generation = 0;
  bool is_whole = false;  ///< whether there is one, and it was not too deep
  events::FramePath frames{};
  bool calls_method = false;
  std::array<Link, 128> links{};  ///< the innermost first, up to one with no caller
};

/// The same, but faster if the stack has not changed, as it has not between the several tensors of one op.
TIDEMARK_API Position current_position(LastStack& last) noexcept;

/// Names the method, by its code object, whose `self` a Position carries. The caller keeps that object alive.
TIDEMARK_API void note_receivers_of(const void* code) noexcept;

/// A frame that a compiler has told of, with `is_users` set as it would be in a stack. Throws std::bad_alloc.
TIDEMARK_API events::FrameInfo with_author(events::FrameInfo frame);

}  // namespace tidemark::python
