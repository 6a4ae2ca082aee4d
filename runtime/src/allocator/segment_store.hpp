#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "tidemark/device.hpp"

#include "allocator/backing_store.hpp"
#include "allocator/sanitizer_annotations.hpp"

namespace tidemark::detail {

/// Memory in separate allocations from the driver, each larger than half a page and given back only whole.
///
/// Segments lie in the heaps at made-up offsets with gaps between, since no block may span two, even where their
/// addresses touch.
class SegmentStore final : public BackingStore {
 public:
  /// `annotations` may be null, and outlives this.
  SegmentStore(Device& device, MemoryKind kind, const events::HeapReporter* reporter,
               SanitizerAnnotations* annotations);
  ~SegmentStore() override;

  std::byte* address(Location location) const override;
  std::optional<Location> locate(const void* address) const override;
  std::optional<Growth> plan(Zone zone, BlockShape shape, TimelineId timeline, Effort effort) const override;
  std::size_t idle_bytes(const Growth& growth) const override;
  Span& grow(const Growth& growth, std::size_t recycle) override;
  void shrink(std::size_t bytes) override;

 private:
  struct Segment {
    Location location;
    std::size_t size;
  };

  bool is_outgrowing(std::size_t bytes) const;
  std::size_t segment_size(std::size_t block, Effort effort) const;
  std::vector<Span*> idle_segments() const;
  void free_segment(std::byte* start) noexcept;

  Device& device_;
  SanitizerAnnotations* annotations_;
  MemoryKind kind_;
  std::size_t page_;
  std::size_t next_offset_ = 0;  // shared by the zones, so an offset alone names a segment
  std::map<std::size_t, std::byte*> addresses_;
  std::map<std::uintptr_t, Segment> segments_;
};

}  // namespace tidemark::detail
