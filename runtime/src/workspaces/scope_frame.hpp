#pragma once

#include <thread>

#include "buffers/arena_source.hpp"

namespace tidemark::detail {

/// A place in the calling thread's stack of scopes, whose top is `current_arena_source`.
///
/// Frames may go in any order, but only on their own thread.
class ScopeFrame {
 public:
  /// Null stands for ordinary memory.
  explicit ScopeFrame(ArenaSource* arena_source);
  ScopeFrame(const ScopeFrame&) = delete;
  ScopeFrame& operator=(const ScopeFrame&) = delete;
  ~ScopeFrame();

  bool is_on_this_thread() const { return thread_ == std::this_thread::get_id(); }

  /// The nearest lender on this thread's stack that is not the current one, or null.
  static ArenaSource* parent();

 private:
  ArenaSource* const arena_source_;
  ScopeFrame* below_;
  const std::thread::id thread_ = std::this_thread::get_id();
};

}  // namespace tidemark::detail
