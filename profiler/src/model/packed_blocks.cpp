#include "model/packed_blocks.hpp"

#include <iterator>
#include <limits>
#include <span>
#include <utility>

#include "tidemark/units.hpp"

#include "model/rules.hpp"

namespace tidemark::recording {
namespace {

/// A search walks one run.
constexpr std::size_t max_run_length = 128;
/// A wider gap ends a run, as it may hold blocks that are still to come.
constexpr std::uint64_t max_step = 1_MiB;

}  // namespace

std::size_t PackedBlocks::memory_bytes() const noexcept {
  return std::span{shapes_}.size_bytes() + std::span{shape_numbers_}.size_bytes() + (is_erased_.size() / 8) +
         ((number_of_shape_.size() + runs_.size()) * map_node_bytes);
}

bool PackedBlocks::try_add(const Block& held) {
  const auto& [heap, address, bytes, padding, origin] = held.block;
  if (std::exchange(last_born_, held.born) != held.born) return false;
  const auto after = runs_.upper_bound(address);
  Run* const before = after == runs_.begin() ? nullptr : &std::prev(after)->second;
  if (before != nullptr && address <= before->last_address) return false;

  const std::size_t place = shape_numbers_.size();
  const bool extends = before != nullptr && before->end == place && place - before->begin < max_run_length &&
                       address - before->last_address <= max_step;
  const Shape shape{extends ? address - before->last_address : 0, bytes, padding, held.born, origin, held.pending};
  auto known = number_of_shape_.find(shape);
  if (known == number_of_shape_.end()) {
    if (shapes_.size() > std::numeric_limits<ShapeNumber>::max()) return false;
    shapes_.push_back(shape);
    known = number_of_shape_.emplace(shape, static_cast<ShapeNumber>(shapes_.size() - 1)).first;
  }
  is_erased_.push_back(false);
  shape_numbers_.push_back(known->second);
  Run& run = extends ? *before : runs_.emplace_hint(after, address, Run{.begin = place})->second;
  run.last_address = address;
  run.end = place + 1;
  heap_ = heap;
  ++size_;
  return true;
}

std::optional<std::size_t> PackedBlocks::place_at(std::uint64_t address) const noexcept {
  const auto after = runs_.upper_bound(address);
  if (after == runs_.begin()) return std::nullopt;
  const auto& [first_address, run] = *std::prev(after);
  if (address > run.last_address) return std::nullopt;
  std::size_t place = run.begin;
  std::uint64_t reached = first_address;
  while (reached < address) reached += shape_at(++place).step;
  return reached == address && !is_erased_[place] ? std::optional{place} : std::nullopt;
}

Block PackedBlocks::block_at(std::size_t place, std::uint64_t address) const noexcept {
  const Shape& shape = shape_at(place);
  return {{heap_, address, shape.bytes, shape.padding, shape.origin}, shape.born, shape.pending};
}

std::optional<Block> PackedBlocks::find(std::uint64_t address) const noexcept {
  const std::optional<std::size_t> place = place_at(address);
  return place ? std::optional{block_at(*place, address)} : std::nullopt;
}

std::optional<Block> PackedBlocks::take(std::uint64_t address) noexcept {
  const std::optional<std::size_t> place = place_at(address);
  if (!place) return std::nullopt;
  is_erased_[*place] = true;
  --size_;
  return block_at(*place, address);
}

void PackedBlocks::for_each(const std::function<void(const Block&)>& visit) const {
  for (const auto& [first_address, run] : runs_) {
    std::uint64_t address = first_address;
    for (std::size_t place = run.begin; place < run.end; ++place) {
      address += shape_at(place).step;
      if (!is_erased_[place]) visit(block_at(place, address));
    }
  }
}

}  // namespace tidemark::recording
