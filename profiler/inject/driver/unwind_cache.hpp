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
  const std::uintptr_t* slot = nullptr;
  std::uintptr_t address = 0;

  bool operator==(const ReturnSlot&) const = default;
};

/// The results of one thread's unwinds, in a trie of their return addresses. Unwinding takes microseconds, while
/// checking that the same addresses are in the same slots takes nanoseconds. When it is full, it starts afresh.
class UnwindCache {
 public:
  static constexpr std::size_t max_nodes = 16'384;

  /// `frame` is that of the function that unwinds. The search stops at the first difference, so it reads only from
  /// frames that it has shown to be there.
  std::optional<NativeCaller> find(const void* frame) const;
  /// `returns` is the innermost first.
  void add(const void* frame, std::span<const ReturnSlot> returns, NativeCaller result);

 private:
  struct Node {
    ReturnSlot link;
    Node* first_caller = nullptr;
    Node* sibling = nullptr;
    NativeCaller result;  ///< of the unwind that ended here, if one did
  };

  std::unordered_map<const void*, Node> roots_;
  std::deque<Node> nodes_;
};

}  // namespace tidemark::inject
