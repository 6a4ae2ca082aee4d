#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "tidemark/runtime.hpp"

namespace tidemark::pytorch {

/// Pinned memory for copies of blocks of any size. It takes slabs from the pinned pool and hands them out
/// in pieces, so it never fragments. All copies must be on one stream, as pieces are reused at once. Thread-safe.
class StagingMemory {
 public:
  static constexpr std::size_t page_size = 1_MiB;

  struct Piece {
    std::span<std::byte> memory;
    std::size_t slab = 0;
    std::uint64_t pages = 0;  ///< a bit for each
  };
  using Pieces = std::vector<Piece>;

  StagingMemory(Runtime& runtime, const Stream& stream, std::size_t limit);

  /// Pieces whose sizes add up to `bytes`, or none if there is no room. Pinning a new slab takes milliseconds.
  Pieces take(std::size_t bytes);
  void give_back(const Pieces& pieces) noexcept;
  /// The most that `take` could give.
  std::size_t room() const;

  /// Returns the slabs to the pinned pool's cache, where others can use them, unless any is in use or being pinned.
  void release_if_unused() noexcept;

  /// Has a thread pin slabs until there are `bytes` in all. Only the first call counts.
  void pin_ahead(std::size_t bytes);
  /// Ends that thread, and waits for it.
  void stop_pinning();

 private:
  static constexpr std::size_t slab_size = 64 * page_size;

  struct Slab {
    Allocation memory;
    std::uint64_t free_pages = ~std::uint64_t{0};
  };

  /// Adds a slab unless there are `most` already, or the host has no room. The lock is released meanwhile.
  bool add_slab(std::unique_lock<std::mutex>& lock, std::size_t most);

  Runtime& runtime_;
  const Stream stream_;
  const std::size_t most_slabs_;

  mutable std::mutex mutex_;
  std::vector<Slab> slabs_;
  std::size_t slabs_underway_ = 0;
  std::size_t taken_pages_ = 0;
  bool may_pin_ahead_ = true;
  bool is_pinning_ahead_ = false;
  std::jthread pinner_;  // last, so that it ends first
};

}  // namespace tidemark::pytorch
