#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace tidemark::frameworks {

/// Works out how large PyTorch has made each block on one device, as its trace has only the size that was asked for.
///
/// It follows the default settings. With `roundup_power2_divisions` or `max_split_size_mb` a block may be larger than
/// this says, and the difference then counts as cached. Not thread-safe.
class BlockSizes {
 public:
  /// Only for segments of a fixed size: in an expandable one, any remainder is split off.
  void segment_added(std::uintptr_t address, std::size_t bytes);
  void segment_removed(std::uintptr_t address);

  /// Returns the block's size.
  std::size_t taken(std::uintptr_t address, std::size_t requested);
  /// What `taken` returned for a block that has not been released.
  std::size_t size_of(std::uintptr_t address, std::size_t requested);
  /// The block can be used again.
  void released(std::uintptr_t address, std::size_t requested);

 private:
  struct Block {
    std::uintptr_t address;
    std::size_t bytes;
  };
  struct Segment {
    std::uintptr_t begin;
    std::uintptr_t end;
    std::vector<Block> blocks;  ///< the large ones, in order
  };

  Segment* segment_of_large(std::uintptr_t address, std::size_t requested);

  std::vector<Segment> segments_;  ///< in order
};

}  // namespace tidemark::frameworks
