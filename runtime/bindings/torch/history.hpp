#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "tidemark/framework_pool.hpp"

#include "bindings/torch/abi_types.hpp"
#include "bindings/torch/segments.hpp"

namespace tidemark::pytorch {

/// What `_record_memory_history` keeps of a runtime's pool: the latest events, and the stack of each live block.
/// Thread-safe. Its lock is taken before the pool's.
class History {
 public:
  struct Settings {
    bool is_enabled = false;
    abi::GatherContext gather = nullptr;
    std::size_t max_entries = 1;
    abi::RecordContext when = abi::RecordContext::never;
    std::vector<std::string> skipped;  ///< the names of actions
  };

  /// What the thread behind an event was doing.
  struct Caller {
    abi::Context stack;
    std::string compile_context = "N/A";
    std::string user_metadata;
  };

  struct Entry {
    abi::Action action{};
    std::uintptr_t address = 0;  ///< for an OOM, the device's free bytes
    std::size_t bytes = 0;
    StreamHandle stream{};
    std::int64_t time_us = 0;  ///< since 1970
    Caller caller;
  };

  /// Switching it off forgets everything. `pool` is null if the device is not open.
  void configure(Settings settings, bool clear, const detail::FrameworkPool* pool);
  bool is_enabled() const { return is_enabled_.load(std::memory_order_relaxed); }
  std::size_t max_entries() const;

  /// The calling thread's stack, if the settings reach `level`. It may take Python's lock, so hold no other.
  abi::Context gather(abi::RecordContext level) const;

  /// Comes after the allocation.
  void allocated(const detail::PoolSpan& block, Caller caller, const detail::FrameworkPool& pool);
  /// Comes before the free.
  void freed(const detail::PoolSpan& block, Caller caller);
  void add(abi::Action action, std::uintptr_t address, std::size_t bytes, StreamHandle stream, Caller caller);
  /// Adds an event for each pending block that has come back, and each range that the pool has mapped or unmapped.
  void catch_up(const detail::FrameworkPool& pool, const Caller& caller);

  abi::Context stack_of(const void* block) const;
  /// The oldest first.
  std::vector<Entry> entries() const;

 private:
  struct PendingFree {
    detail::PoolSpan block;
    abi::Context stack;
  };

  // These need the lock.
  void append_completions(const detail::FrameworkPool& pool, const Caller& caller);
  void append(abi::Action action, std::uintptr_t address, std::size_t bytes, StreamHandle stream, Caller caller);
  void append_mappings(const detail::FrameworkPool& pool, StreamHandle stream, const Caller& caller);

  std::atomic<bool> is_enabled_{false};
  mutable std::mutex mutex_;
  Settings settings_;
  std::deque<Entry> entries_;
  std::unordered_map<const void*, abi::Context> stacks_;
  std::vector<PendingFree> pending_;
  std::vector<AddressRange> mapped_;
};

}  // namespace tidemark::pytorch
