#pragma once

#include <thread>

#include "buffers/lender.hpp"

namespace tidemark::detail {

/// A place in the calling thread's stack of scopes, whose top is `current_lender`.
///
/// Frames may go in any order, but only on their own thread.
class Frame {
 public:
  /// Null stands for ordinary memory.
  explicit Frame(Lender* lender);
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame();

  bool is_on_this_thread() const { return thread_ == std::this_thread::get_id(); }

  /// The nearest lender on this thread's stack that is not the current one, or null.
  static Lender* parent();

 private:
  Lender* const lender_;
  Frame* below_;
  const std::thread::id thread_ = std::this_thread::get_id();
};

}  // namespace tidemark::detail
