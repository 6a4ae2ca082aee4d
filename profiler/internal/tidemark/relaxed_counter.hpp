#pragma once

#include <atomic>

namespace tidemark {

/// A counter with one writer at a time and any number of readers. It uses relaxed loads and stores, so it costs no more
/// than a plain number. It has no constructor, so that zeroed memory is a counter of 0; anywhere else, initialise it
/// with {}.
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
