#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "tidemark/events/provenance.hpp"

namespace tidemark::frameworks::attribution {

/// Makes the stacks of a backward pass. Each is the forward op's stack, then `marker`, then whatever Python code the
/// pass itself is running: a hook, a custom Function, compiled code or a checkpoint's recomputation. Thread-safe.
class BackwardStacks {
 public:
  static constexpr events::FrameInfo marker{.file = "<autograd>", .function = "backward"};

  struct Joined {
    events::FramePath frames{};
    bool calls_module = false;  ///< whether the pass's own code is inside a module's call
  };

  /// `own` is the stack of the thread that runs the pass. It takes a lock only for a pair that it has not seen lately.
  /// Throws std::bad_alloc.
  Joined join(events::FramePath forward, events::FramePath own);

 private:
  /// Each word has a pair of stacks and their result.
  std::array<std::atomic<std::uint64_t>, std::size_t{1} << 16> cache_{};
};

}  // namespace tidemark::frameworks::attribution
