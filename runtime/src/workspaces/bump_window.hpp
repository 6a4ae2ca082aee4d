#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "tidemark/relaxed_counter.hpp"

#include "placement/span.hpp"

namespace tidemark::detail {

class RawUser;

/// Bytes that one scope may take with no lock: the whole warm path.
///
/// Only the thread that is in the workspace takes from it or opens it. But any thread may need the same bytes for a
/// buffer, so it shuts the window, helps itself, and resumes further on. All but `take` need the mover's lock.
class BumpWindow {
 public:
  /// Null if the window is shut, too short or another scope's. The scope is `alone` if there is no buffer that another
  /// thread could need bytes for, which spares it a locked instruction.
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
  /// Returns how far the scope had got, or null if it was shut.
  std::byte* close() { return reinterpret_cast<std::byte*>(cursor_.exchange(0, std::memory_order_relaxed)); }
  /// `at` is not before where it was shut.
  void resume(std::byte* at) { cursor_.store(reinterpret_cast<std::uintptr_t>(at), std::memory_order_relaxed); }

  RelaxedCounter<std::uint64_t> bytes_taken{};  ///< with padding
  RelaxedCounter<std::uint64_t> requests{};

 private:
  std::atomic<std::uintptr_t> cursor_{0};
  std::uintptr_t end_ = 0;
  const RawUser* holder_ = nullptr;
};

}  // namespace tidemark::detail
