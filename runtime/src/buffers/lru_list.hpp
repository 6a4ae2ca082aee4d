#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

namespace tidemark::detail {

class BufferState;

/// Orders the uses of one runtime's buffers. No tick is given twice, and none is 0.
class UseClock {
 public:
  std::uint64_t tick() { return last_.fetch_add(1, std::memory_order_relaxed) + 1; }

 private:
  std::atomic<std::uint64_t> last_{0};
};

/// Buffers that could give up some memory, least recently used first. Its lock is taken last of all.
///
/// Using a buffer only notes a tick in the buffer itself. Its place here is put right when a walk comes across it.
class LruList {
 public:
  /// Visits each resident once, and holds no lock between steps.
  class Walk {
   public:
    explicit Walk(LruList& lru) : lru_{lru}, horizon_{lru.clock_.tick()} {}
    /// Null at the end.
    std::shared_ptr<BufferState> next();

   private:
    LruList& lru_;
    std::uint64_t horizon_;  // buffers used after this keep their place, or a busy one could prolong the walk for ever
    std::uint64_t position_ = 0;
  };

  explicit LruList(UseClock& clock) : clock_{clock} {}

  void add(BufferState& buffer);
  /// Harmless if it is not here.
  void remove(const BufferState& buffer);

 private:
  UseClock& clock_;
  std::mutex mutex_;
  std::map<std::uint64_t, BufferState*> by_tick_;
  std::unordered_map<const BufferState*, std::uint64_t> ticks_;
};

}  // namespace tidemark::detail
