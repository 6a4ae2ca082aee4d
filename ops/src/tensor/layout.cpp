#include "tidemark/ops/layout.hpp"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tidemark/error.hpp"

#include "tensor/bounds.hpp"
#include "tensor/loops.hpp"

namespace tidemark::ops {
namespace {

/// `axes` has the slowest first.
Layout dense_along(const Dims& extents, const auto& axes) {
  require_valid_extents(extents);
  Layout layout{extents, extents};
  Index stride = 1;
  for (const auto axis : axes | std::views::reverse) {
    layout.strides[static_cast<std::size_t>(axis)] = stride;
    stride *= std::max<Index>(extents[static_cast<std::size_t>(axis)], 1);
  }
  return layout;
}

}  // namespace

void Dims::refuse_more() { throw InvalidInput{fmt::format("a tensor has at most {} axes", max_rank)}; }

std::string to_string(const Dims& dims) { return fmt::format("[{}]", fmt::join(dims, ", ")); }

void require_valid_extents(const Dims& extents) {
  Index size = 1;
  for (const Index extent : extents) {
    if (extent < 0) throw InvalidInput{fmt::format("the extents {} have a negative one", to_string(extents))};
    if (extent > max_index / size) {
      throw InvalidInput{fmt::format("the extents {} are larger than any memory", to_string(extents))};
    }
    size *= std::max<Index>(extent, 1);
  }
}

void require_valid(const Layout& layout) {
  require_valid_extents(layout.extents);
  const auto refuse = [&](const char* why) {
    throw InvalidInput{
        fmt::format("the strides {} {} the extents {}", to_string(layout.strides), why, to_string(layout.extents))};
  };
  if (layout.strides.size() != layout.rank()) refuse("are not one for each of");
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    const Index most = max_index / std::max<Index>(layout.extents[axis] - 1, 1);
    if (layout.strides[axis] > most || layout.strides[axis] < -most) refuse("reach beyond any memory with");
  }
}

Layout Layout::dense(const Dims& extents, Order order) {
  const auto axes = std::views::iota(std::size_t{0}, extents.size());
  return order == Order::c ? dense_along(extents, axes) : dense_along(extents, axes | std::views::reverse);
}

Layout Layout::dense_like(const Layout& other) {
  // A repeated element says nothing of the order.
  return other.is_unique() ? dense_along(other.extents, memory_order(other)) : dense(other.extents);
}

std::size_t Layout::position_of(Index axis) const {
  const auto count = static_cast<Index>(rank());
  if (axis < -count || axis >= count) {
    throw InvalidInput{fmt::format("the extents {} have no axis {}", to_string(extents), axis)};
  }
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

Index Layout::lowest() const noexcept {
  if (size() == 0) return 0;
  Index offset = 0;
  for (std::size_t axis = 0; axis < rank(); ++axis) offset += std::min<Index>(strides[axis], 0) * (extents[axis] - 1);
  return offset;
}

Index Layout::highest() const noexcept {
  if (size() == 0) return -1;
  Index offset = 0;
  for (std::size_t axis = 0; axis < rank(); ++axis) offset += std::max<Index>(strides[axis], 0) * (extents[axis] - 1);
  return offset;
}

bool Layout::is_dense(Order order) const noexcept {
  Index expected = 1;
  for (std::size_t i = 0; i < rank(); ++i) {
    const std::size_t axis = order == Order::c ? rank() - 1 - i : i;
    if (extents[axis] != 1 && strides[axis] != expected) return size() == 0;
    expected *= extents[axis];
  }
  return true;
}

bool Layout::is_packed() const { return is_dense() || (lowest() == 0 && span() == size() && is_unique()); }

bool Layout::is_unique() const {
  if (is_dense()) return true;
  const Dims axes = memory_order(*this);
  Index reached = 0;
  for (const Index signed_axis : axes | std::views::reverse) {
    const auto axis = static_cast<std::size_t>(signed_axis);
    if (extents[axis] != 1 && std::abs(strides[axis]) <= reached) return false;
    reached += std::abs(strides[axis]) * (extents[axis] - 1);
  }
  return true;
}

std::optional<Layout> Layout::reshaped(const Dims& new_extents) const {
  Layout result = dense(new_extents);
  if (result.size() != size()) return std::nullopt;
  if (size() == 0) return result;

  // Each of the fewest loops has to split into whole new axes. Both lists are taken from the end.
  const Loops<1> loops = loops_in_c_order(*this);
  std::size_t loop = loops.extents.size() - 1;
  Index taken = 1;
  for (std::size_t axis = result.rank(); axis-- > 0;) {
    if (taken == loops.extents[loop] && loop > 0) {
      --loop;
      taken = 1;
    }
    result.strides[axis] = loops.strides[0][loop] * taken;
    taken *= new_extents[axis];
    if (loops.extents[loop] % taken != 0) return std::nullopt;
  }
  return result;
}

std::optional<Layout> Layout::broadcast_to(const Dims& new_extents) const {
  if (new_extents.size() < rank()) return std::nullopt;
  Layout result{new_extents, {}};
  const std::size_t added = new_extents.size() - rank();
  for (std::size_t axis = 0; axis < added; ++axis) result.strides.push_back(0);
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    const bool same = extents[axis] == new_extents[added + axis];
    if (!same && extents[axis] != 1) return std::nullopt;
    result.strides.push_back(same ? strides[axis] : 0);
  }
  return result;
}

bool Layout::operator==(const Layout& other) const noexcept {
  if (extents != other.extents) return false;
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    if (extents[axis] != 1 && strides[axis] != other.strides[axis]) return size() == 0;
  }
  return true;
}

}  // namespace tidemark::ops
