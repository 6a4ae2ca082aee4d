#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tidemark/recording/heap_model.hpp"

#include "model/packed_blocks.hpp"
#include "model/ranges.hpp"
#include "model/rules.hpp"
#include "model/slab_map.hpp"

namespace tidemark::recording {

/// Every heap's blocks and mappings, and the figures that follow from them.
class HeapTable {
 public:
  using Released = HeapModel::Released;

  void apply(const Heap& heap, std::string_view device);
  void apply(const Mapped& mapped);
  Released apply(const Allocated& allocated, Time now);
  Released apply(const Freed& freed);
  void apply(const Settled& settled);
  void apply(const HeapReset& reset);
  Released apply(const Held& held);
  Released apply(const Reassigned& reassigned);
  void apply(const Relocated& relocated);
  void apply(const Offloaded& offloaded);
  void describe(const Describe& emit) const;

  /// Its place. Throws InvalidInput unless it is defined.
  std::size_t require(HeapId heap) const {
    if (index_of(heap) >= figures_.size()) throw_undefined("heap", static_cast<std::uint32_t>(heap));
    return index_of(heap);
  }

  std::span<const HeapFigures> figures() const noexcept { return figures_; }
  /// For the caller to keep up to date, as it knows the origins. The heap must be defined.
  CategoryBytes& categories(HeapId heap) noexcept { return figures_[index_of(heap)].by_category; }
  // A heap that is not defined has none of these.
  void for_each_block(HeapId heap, const std::function<void(const Block&)>& visit) const;
  std::optional<Block> find(HeapId heap, std::uint64_t address) const noexcept;
  std::vector<Mapped> mappings(HeapId heap) const;
  std::vector<Relocated> relocations(HeapId heap) const;

  /// The heap must be defined, and be on that device.
  SiblingHeaps siblings(HeapId heap, std::string_view device) const;

  std::size_t memory_bytes() const noexcept;

 private:
  static std::uint64_t address_of(const Block& held) { return held.block.address; }

  struct Contents {
    /// Null if there is none. A packed one moves to `blocks` first, where it can be changed.
    Block* find_to_change(std::uint64_t address);

    // A block is in one of these two.
    SlabMap<Block, address_of> blocks;
    PackedBlocks packed;
    Ranges mapped;
    Ranges on_host;
    Ranges asleep;

    std::size_t range_count() const { return mapped.ends().size() + on_host.ends().size() + asleep.ends().size(); }
  };

  /// Enters a block, in place of any at its address. One that is `fresh` counts as an allocation.
  Released enter(const Block& held, bool fresh);
  void erase(std::size_t place, std::uint64_t address);
  void relocate(std::size_t place, const Relocated& relocated);
  /// Brings `reserved`, `cached` and the peaks up to date.
  void balance(std::size_t place);

  std::vector<HeapFigures> figures_;
  std::vector<Contents> contents_;      ///< in the same places
  std::vector<std::uint32_t> numbers_;  ///< in the same places; see SiblingHeaps
  struct HeapCounts {
    std::uint32_t all = 0;
    std::map<std::pair<bool, TextId>, std::uint32_t> alike;  ///< by `from_driver` and `framework`
  };
  std::map<std::pair<std::string, MemoryKind>, HeapCounts> heap_counts_;  ///< by device and kind
  std::size_t block_count_ = 0;
  std::size_t range_count_ = 0;
};

}  // namespace tidemark::recording
