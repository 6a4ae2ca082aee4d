#pragma once

#include <array>
#include <cstddef>
#include <memory_resource>
#include <utility>

namespace tidemark::inject {

/// A memory resource for the small nodes that track each block, with a free list for each size. Not thread-safe, and it
/// returns no memory until it is destroyed.
///
/// A pool's user may allocate for every tensor. On the program's own heap the nodes would be scattered among its
/// objects, and miss the CPU cache at every call. The standard pool resource is no faster than that.
class FreeListResource final : public std::pmr::memory_resource {
  static constexpr std::size_t step = alignof(std::max_align_t);

  void* do_allocate(std::size_t bytes, std::size_t /*alignment, which is at most a step*/) override {
    void*& top = tops_.at(steps_in(bytes));
    return top != nullptr ? std::exchange(top, *static_cast<void**>(top)) : arena_.allocate(steps_in(bytes) * step);
  }
  void do_deallocate(void* node, std::size_t bytes, std::size_t /*alignment*/) override {
    *static_cast<void**>(node) = std::exchange(tops_[steps_in(bytes)], node);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  static std::size_t steps_in(std::size_t bytes) { return (bytes + step - 1) / step; }

  std::array<void*, 16> tops_{};  // by size; each free node starts with the address of the next
  std::pmr::monotonic_buffer_resource arena_{std::pmr::new_delete_resource()};  // the default is the program's to set
};

}  // namespace tidemark::inject
