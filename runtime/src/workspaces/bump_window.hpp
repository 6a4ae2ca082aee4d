#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "tidemark/relaxed_counter.hpp"

#include "placement/span.hpp"

namespace tidemark::detail {

class RawUser;

/// The fast path of an arena: a range of bytes from which one scope allocates by bumping a cursor, with no lock.
///
/// Only the thread that is in the workspace opens the window or takes from it. Any thread may need the same bytes for a
/// buffer, though. That thread closes the window, allocates, and resumes the window past its allocation. Every call but
/// `take` needs the residency lock.
class BumpWindow {
 public:
  /// Returns null if the window is closed, too small or another scope's. Pass `alone` if the workspace has no buffer
  /// for which another thread could allocate; a plain store then replaces the compare-and-swap.
  void* take(const RawUser& scope, std::size_t bytes, std::size_t alignment, bool alone) {
    if (&scope != holder_) return nullptr;
    std::uintptr_t cursor = cursor_.load(std::memory_order_relaxed);
    std::uintptr_t start = 0;
    do {
      start = round_up(cursor, alignment);
      if (cursor == 0 || start > end_ || bytes > end_ - start) return nullptr;
    } while (!alone && !cursor_.compare_exchange_weak(cursor, start + bytes, std::memory_order_relaxed));
    if (alone) cursor_.store(start + bytes, std::memory_order_relaxed);
    bytes_taken.add(start + bytes - cursor);
    requests.add(1);
    return reinterpret_cast<void*>(start);
  }

  void open(const RawUser& scope, std::byte* begin, std::byte* end) {
    holder_ = &scope;
    end_ = reinterpret_cast<std::uintptr_t>(end);
    resume(begin);
  }
  /// Closes the window. Returns the cursor, or null if the window was already closed.
  std::byte* close() { return reinterpret_cast<std::byte*>(cursor_.exchange(0, std::memory_order_relaxed)); }
  /// Reopens the window for the same scope. `at` must not be before the cursor that `close` returned.
  void resume(std::byte* at) { cursor_.store(reinterpret_cast<std::uintptr_t>(at), std::memory_order_relaxed); }

  RelaxedCounter<std::uint64_t> bytes_taken{};  ///< with padding
  RelaxedCounter<std::uint64_t> requests{};

 private:
  std::atomic<std::uintptr_t> cursor_{0};
  std::uintptr_t end_ = 0;
  const RawUser* holder_ = nullptr;
};

}  // namespace tidemark::detail
