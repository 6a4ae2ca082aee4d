#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "tidemark/recording/heap_model.hpp"

namespace tidemark::recording {

/// One heap's blocks from a snapshot, in about three bytes each.
///
/// Blocks whose allocation was not recorded share one time of birth and mostly come in order of address, so millions
/// that are alike take almost nothing of a file. Here they take little memory too, so that file is within its
/// ReadLimit.
class PackedBlocks {
 public:
  std::size_t size() const noexcept { return size_; }
  std::size_t memory_bytes() const noexcept;

  /// False unless it was born with the block that was offered before it, lies inside no run, and has a shape that is
  /// known or can still be numbered.
  bool try_add(const Block& held);
  std::optional<Block> find(std::uint64_t address) const noexcept;
  /// Finds and erases.
  std::optional<Block> take(std::uint64_t address) noexcept;
  /// In order of address.
  void for_each(const std::function<void(const Block&)>& visit) const;

 private:
  /// All that there is to a block, given the address of the one before it in its run.
  struct Shape {
    std::uint64_t step = 0;
    std::uint64_t bytes = 0;
    std::uint64_t padding = 0;
    Time born{};
    OriginId origin{};
    bool pending = false;

    auto operator<=>(const Shape&) const = default;
  };
  using ShapeNumber = std::uint16_t;

  /// Blocks that were added one after another at rising addresses. Runs do not overlap.
  struct Run {
    std::uint64_t last_address = 0;
    std::size_t begin = 0;  ///< places in `shape_numbers_`
    std::size_t end = 0;
  };

  std::optional<std::size_t> place_at(std::uint64_t address) const noexcept;
  const Shape& shape_at(std::size_t place) const noexcept { return shapes_[shape_numbers_[place]]; }
  Block block_at(std::size_t place, std::uint64_t address) const noexcept;

  std::vector<Shape> shapes_;
  std::map<Shape, ShapeNumber> number_of_shape_;
  // An erased block keeps its place, as the addresses after it follow from its step.
  std::vector<ShapeNumber> shape_numbers_;
  std::vector<bool> is_erased_;
  std::map<std::uint64_t, Run> runs_;  ///< by first address
  Time last_born_{};
  HeapId heap_{};
  std::size_t size_ = 0;
};

}  // namespace tidemark::recording
