#pragma once

#include <cstddef>
#include <memory>
#include <source_location>
#include <utility>

#include "tidemark/api.hpp"
#include "tidemark/label.hpp"
#include "tidemark/memory_stats.hpp"

// The default argument for options that have a `where`. It means the same as `{}`, on which nvcc 13.1 aborts.
#define TIDEMARK_DETAIL_HERE {.label = {}, .where = std::source_location::current()}

namespace tidemark {

namespace detail {
class Allocator;
}

struct AllocationOptions {
  static constexpr std::size_t largest_granularity = std::size_t{1} << 36;

  /// Names the owner in an out-of-memory error.
  Label label;
  MemoryKind kind = MemoryKind::device;
  /// A power of two, up to the page size. Every block is aligned to at least 512 bytes.
  std::size_t alignment = 512;
  /// The line that recordings name. Left alone, it is where the braces of these options are, or else the call.
  std::source_location where = std::source_location::current();
  /// A power of two, up to `largest_granularity`. The block is padded to a multiple of it, so that requests of nearly
  /// one size can take each other's place.
  std::size_t granularity = 512;
};

/// Owns one block, whose address never changes, and frees it in the order of the stream it was allocated on: work
/// queued there before the free may still use it. It may outlive its Stream and its Runtime.
class TIDEMARK_API Allocation {
 public:
  Allocation() = default;
  Allocation(Allocation&& other) noexcept { swap(other); }
  Allocation& operator=(Allocation&& other) noexcept {
    Allocation{std::move(other)}.swap(*this);
    return *this;
  }
  ~Allocation() { reset(); }

  /// Null if the size is 0.
  void* data() const noexcept { return data_; }
  template <class T>
  T* as() const noexcept {
    return static_cast<T*>(data_);
  }
  std::size_t size() const noexcept { return size_; }

  /// Frees the block now, without waiting for its work.
  void reset() noexcept;

 private:
  friend class Runtime;
  Allocation(std::shared_ptr<detail::Allocator> allocator, void* data, std::size_t size)
      : allocator_{std::move(allocator)}, data_{data}, size_{size} {}

  void swap(Allocation& other) noexcept {
    allocator_.swap(other.allocator_);
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
  }

  std::shared_ptr<detail::Allocator> allocator_;
  void* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace tidemark
