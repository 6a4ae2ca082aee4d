#pragma once

#include <thread>

#include "buffers/arena_source.hpp"

namespace tidemark::detail {

/// An entry in the calling thread's stack of workspace scopes. The top entry sets `current_arena_source`.
///
/// Frames may be destroyed in any order, but only on the thread that created them.
class ScopeFrame {
 public:
  /// With null, new buffers get their memory from the allocator.
  explicit ScopeFrame(ArenaSource* arena_source);
  ScopeFrame(const ScopeFrame&) = delete;
  ScopeFrame& operator=(const ScopeFrame&) = delete;
  ~ScopeFrame();

  bool is_on_this_thread() const { return thread_ == std::this_thread::get_id(); }

  /// The nearest source on this thread's stack other than the current one, or null.
  static ArenaSource* parent();

 private:
  ArenaSource* const arena_source_;
  ScopeFrame* below_;
  const std::thread::id thread_ = std::this_thread::get_id();
};

}  // namespace tidemark::detail
