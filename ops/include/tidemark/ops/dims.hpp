#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "tidemark/api.hpp"

namespace tidemark::ops {

/// An extent, a stride, an offset or an axis. All but the last count elements.
using Index = std::int64_t;

inline constexpr std::size_t max_rank = 8;

/// Up to max_rank extents, strides or axes, held in place. Going beyond that throws InvalidInput.
class TIDEMARK_API Dims {
 public:
  constexpr Dims() = default;
  Dims(std::initializer_list<Index> values) : Dims{std::span{values}} {}
  explicit Dims(std::span<const Index> values) {
    for (const Index value : values) push_back(value);
  }

  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }

  Index* begin() noexcept { return values_.data(); }
  Index* end() noexcept { return begin() + size_; }
  const Index* begin() const noexcept { return values_.data(); }
  const Index* end() const noexcept { return begin() + size_; }
  Index& operator[](std::size_t position) noexcept { return values_[position]; }
  Index operator[](std::size_t position) const noexcept { return values_[position]; }
  Index& back() noexcept { return values_[size_ - 1]; }
  Index back() const noexcept { return values_[size_ - 1]; }

  void push_back(Index value) {
    if (size_ == max_rank) refuse_more();
    values_[size_++] = value;
  }
  void erase(std::size_t position) noexcept {
    std::shift_left(begin() + position, end(), 1);
    --size_;
  }

  bool operator==(const Dims& other) const noexcept {
    // With a predicate it is a short loop, where it would otherwise be a call of memcmp.
    return std::ranges::equal(*this, other, [](Index a, Index b) { return a == b; });
  }

 private:
  [[noreturn]] static void refuse_more();

  std::array<Index, max_rank> values_{};
  std::size_t size_ = 0;
};

/// "[2, 3]"
TIDEMARK_API std::string to_string(const Dims& dims);

}  // namespace tidemark::ops
