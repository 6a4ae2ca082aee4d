#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "tidemark/device.hpp"

#include "allocator/spin_lock.hpp"

namespace tidemark::detail {

struct StreamState;

/// The made and borrowed streams of one runtime, by their handles. It keeps none alive. Thread-safe: its locks are
/// taken last, and threads that look for different streams seldom share one.
class StreamDirectory {
 public:
  /// It replaces any stream with the same handle.
  void add(const std::shared_ptr<StreamState>& stream);
  /// Comes before the stream's handle is destroyed.
  void remove(const StreamState& stream) noexcept;

  /// Null if there is none.
  std::shared_ptr<StreamState> find(StreamHandle handle);

  /// Finds most made streams with no lock and no reference, and otherwise gives null. A made stream destroys its handle
  /// as it goes, so the result lasts for as long as the caller may use `handle` at all.
  const StreamState* find_made(StreamHandle handle) noexcept {
    const Bucket& bucket = bucket_of(handle);
    return bucket.made_handle.load(std::memory_order_acquire) == handle ? bucket.made : nullptr;
  }

 private:
  static constexpr StreamHandle no_handle{UINTPTR_MAX};
  static constexpr std::size_t bucket_count = 256;

  struct Entry {
    StreamHandle handle;
    const StreamState* address;  // still known once `stream` has expired
    std::weak_ptr<StreamState> stream;
  };

  struct alignas(64) Bucket {
    std::atomic<StreamHandle> made_handle{no_handle};
    const StreamState* made = nullptr;  ///< one of the entries, unless `made_handle` is no_handle
    SpinLock lock;
    std::vector<Entry> entries;
  };

  /// Fibonacci hashing, as handles are aligned addresses.
  Bucket& bucket_of(StreamHandle handle) noexcept {
    const std::uint64_t mixed = static_cast<std::uint64_t>(handle) * 0x9e37'79b9'7f4a'7c15;
    return buckets_[mixed >> (64 - std::countr_zero(bucket_count))];
  }

  std::array<Bucket, bucket_count> buckets_;
};

}  // namespace tidemark::detail
