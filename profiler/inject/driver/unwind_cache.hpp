#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <unordered_map>

#include "inject/tracker/driver_call.hpp"

namespace tidemark::inject {

/// A return address, and the word of the stack that held it.
struct ReturnSlot {
  std::ptrdiff_t offset = 0;  ///< in words, from the frame of the function that unwinds
  std::uintptr_t address = 0;

  bool operator==(const ReturnSlot&) const = default;
};

/// The results of one thread's unwinds, in a trie of their return addresses. Unwinding takes microseconds, while
/// checking that the same addresses are in the same slots takes nanoseconds. When it is full, it starts afresh.
class UnwindCache {
 public:
  /// Where on the stack an unwind's result is tried again.
  enum class Reach : std::uint8_t {
    same_depth,
    /// For unwinds that end after a few frames, which a program makes from hundreds of depths. They then share a few
    /// nodes, which stay in the CPU's caches. One that goes beyond `max_offset_at_any_depth` is not kept.
    any_depth,
  };

  static constexpr std::size_t max_nodes = 16'384;
  /// A frame whose size varies could lead a search past the frames that are there. This keeps it on the stack.
  static constexpr std::ptrdiff_t max_offset_at_any_depth = 512;

  explicit UnwindCache(Reach reach) : reach_{reach} {}

  /// `frame` is that of the function that unwinds. The search stops at the first difference, so it reads only from
  /// frames that it has shown to be there.
  std::optional<NativeCaller> find(const std::uintptr_t* frame) const;
  /// `returns` is the innermost first, and is not empty.
  void add(const std::uintptr_t* frame, std::span<const ReturnSlot> returns, NativeCaller result);

 private:
  struct Node {
    ReturnSlot link;
    Node* first_caller = nullptr;
    Node* sibling = nullptr;
    NativeCaller result;  ///< of the unwind that ended here, if one did
  };

  Reach reach_;
  Node root_;                                    ///< for any depth
  std::unordered_map<const void*, Node> roots_;  ///< otherwise, by frame
  std::deque<Node> nodes_;
};

}  // namespace tidemark::inject
