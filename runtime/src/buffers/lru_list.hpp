#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

namespace tidemark::detail {

class BufferState;

/// A logical clock that orders the uses of one runtime's buffers. Ticks are unique, and never 0.
class UseClock {
 public:
  std::uint64_t tick() { return last_.fetch_add(1, std::memory_order_relaxed) + 1; }

 private:
  std::atomic<std::uint64_t> last_{0};
};

/// The buffers that are candidates for eviction, least recently used first. Its lock is taken last of all.
///
/// The order is updated lazily: an access only stores a tick in the buffer, and a Walk moves the buffer to its right
/// place on reaching it.
class LruList {
 public:
  /// A buffer's place in one list. The buffer embeds it, and its own lock guards adding and removing it.
  struct Entry {
    BufferState* buffer = nullptr;  ///< null while it is not in the list
    std::uint64_t tick = 0;         ///< guarded by the list's lock
  };

  /// An iteration that visits each buffer once, and holds no lock between steps.
  class Walk {
   public:
    explicit Walk(LruList& lru) : lru_{lru}, horizon_{lru.clock_.tick()} {}
    /// Null at the end.
    std::shared_ptr<BufferState> next();

   private:
    LruList& lru_;
    std::uint64_t horizon_;  // later uses do not move a buffer, or a busy one could prolong the walk for ever
    std::uint64_t position_ = 0;
  };

  explicit LruList(UseClock& clock) : clock_{clock} {}

  void add(Entry& entry, BufferState& buffer);
  /// Does nothing if the entry is not in the list.
  void remove(Entry& entry);

 private:
  UseClock& clock_;
  std::mutex mutex_;
  std::map<std::uint64_t, Entry*> by_tick_;
};

}  // namespace tidemark::detail
