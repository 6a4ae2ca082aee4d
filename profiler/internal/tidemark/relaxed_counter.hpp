#pragma once

#include <atomic>

namespace tidemark {

/// A number that one thread at a time changes and any may read, at the cost of a plain one. It has no constructor, so
/// that zeroed memory is a tally of 0: anywhere else, initialise it with {}.
template <class Number>
class RelaxedCounter {
 public:
  Number get() const noexcept { return std::atomic_ref{value_}.load(std::memory_order_relaxed); }
  void set(Number value) noexcept { std::atomic_ref{value_}.store(value, std::memory_order_relaxed); }
  void add(Number amount) noexcept { set(get() + amount); }

 private:
  mutable Number value_;
};

}  // namespace tidemark
