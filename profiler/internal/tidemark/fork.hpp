#pragma once

#include <atomic>
#include <cstdint>

#include "tidemark/api.hpp"

namespace tidemark {

namespace detail {
/// How many forks lie between the first process and this one.
TIDEMARK_API extern std::atomic<std::uint32_t> fork_depth;
}  // namespace detail

/// Remembers which process created it, to detect a fork with no system call. A child inherits locks without their
/// holders and handles without their driver state, so an object checks `is_current` before it touches either.
class BirthProcess {
 public:
  bool is_current() const noexcept { return depth_ == detail::fork_depth.load(std::memory_order_relaxed); }

 private:
  std::uint32_t depth_ = detail::fork_depth.load(std::memory_order_relaxed);
};

/// While it lives, forked children close `descriptor` as they start. It does not own the descriptor, and must be
/// destroyed before that is closed.
class TIDEMARK_API CloseOnFork {
 public:
  explicit CloseOnFork(int descriptor);
  CloseOnFork(const CloseOnFork&) = delete;
  CloseOnFork& operator=(const CloseOnFork&) = delete;
  ~CloseOnFork();

 private:
  int descriptor_;
  BirthProcess birth_;
};

}  // namespace tidemark
