#include "allocator/segment_store.hpp"

#include <algorithm>
#include <bit>
#include <iterator>
#include <set>
#include <utility>

namespace tidemark::detail {
namespace {

/// Offsets are never reused. Asking the driver for 100 GiB a second would take a year to use these up.
constexpr std::size_t offset_space = std::size_t{1} << 62;

constexpr std::size_t host_page = 4096;
/// A pinned segment may waste this fraction of itself.
constexpr std::size_t tolerated_tail_share = 128;

std::uintptr_t number(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

}  // namespace

SegmentStore::SegmentStore(Device& device, MemoryKind kind, const events::HeapReporter* reporter,
                           SanitizerAnnotations* annotations)
    : BackingStore{reporter, {offset_space, offset_space, 0}, device.info().page_size},
      device_{device},
      annotations_{annotations},
      kind_{kind},
      page_{device.info().page_size} {}

SegmentStore::~SegmentStore() {
  for (const auto& [offset, start] : addresses_) free_segment(start);
}

void SegmentStore::free_segment(std::byte* start) noexcept {
  if (annotations_ != nullptr) annotations_->remove_segment(start);
  device_.free(kind_, start);
}

std::byte* SegmentStore::address(Location location) const {
  const auto& [offset, start] = *std::prev(addresses_.upper_bound(location.offset));
  return start + (location.offset - offset);
}

std::optional<Location> SegmentStore::locate(const void* address) const {
  const auto next = segments_.upper_bound(number(address));
  if (next == segments_.begin()) return std::nullopt;
  const auto& [start, segment] = *std::prev(next);
  const std::size_t offset = number(address) - start;
  if (offset >= segment.size) return std::nullopt;
  return Location{segment.location.zone, segment.location.offset + offset};
}

/// Whether two idle segments of different sizes each fall a little short of `bytes`.
bool SegmentStore::is_outgrowing(std::size_t bytes) const {
  std::set<std::size_t> sizes;
  for (const Span* segment : idle_segments()) {
    if (segment->size > bytes / 2 && segment->size < bytes) sizes.insert(segment->size);
  }
  return sizes.size() >= 2;
}

/// Pinned memory is locked RAM, so a segment ends where blocks of this size would leave off. But requests that keep
/// growing would then each need a new one, and get the next power of two, unless memory is short.
std::size_t SegmentStore::segment_size(std::size_t block, Effort effort) const {
  const std::size_t whole_pages = round_up(block, page_);
  if (kind_ != MemoryKind::pinned || annotations_ != nullptr) return whole_pages;
  if (effort == Effort::quick && is_outgrowing(block)) return std::bit_ceil(whole_pages);
  const std::size_t tail = whole_pages % block;
  return tail > whole_pages / tolerated_tail_share ? round_up(whole_pages - tail, host_page) : whole_pages;
}

std::optional<Growth> SegmentStore::plan(Zone zone, BlockShape shape, TimelineId /*timeline*/, Effort effort) const {
  const std::size_t bytes = segment_size(shape.padded_size(), effort);
  if (next_offset_ + bytes + page_ > offset_space) return std::nullopt;
  return Growth{.zone = zone, .shape = shape, .bytes = bytes};
}

std::vector<Span*> SegmentStore::idle_segments() const {
  std::vector<Span*> idle;
  for (const Zone zone : zones()) {
    for (Span* span : heap(zone).free_spans(no_timeline, page_ / 2)) {
      if ((span->before == nullptr || span->before->is_gap()) && span->after->is_gap()) idle.push_back(span);
    }
  }
  return idle;
}

std::size_t SegmentStore::idle_bytes(const Growth& /*growth*/) const {
  std::size_t bytes = 0;
  for (const Span* span : idle_segments()) bytes += span->size;
  return bytes;
}

Span& SegmentStore::grow(const Growth& growth, std::size_t recycle) {
  shrink(recycle);
  std::byte* start = device_.allocate(kind_, growth.bytes);
  // An offset that is aligned then means an address that is.
  const std::size_t offset = next_offset_ + number(start) % page_;
  next_offset_ += round_up(growth.bytes, page_) + 2 * page_;
  addresses_.emplace(offset, start);
  segments_.emplace(number(start), Segment{{growth.zone, offset}, growth.bytes});
  holdings_.reserved += growth.bytes;
  reporter_->mapped(start, growth.bytes);
  if (annotations_ != nullptr) annotations_->add_segment(start, growth.bytes);

  Heap& target = heap(growth.zone);
  return target.take_at(target.fill(offset, growth.bytes), round_up(offset, growth.shape.alignment), growth.shape.size);
}

void SegmentStore::shrink(std::size_t bytes) {
  if (bytes == 0) return;
  std::vector<Span*> idle = idle_segments();
  std::ranges::sort(idle, [](const Span* a, const Span* b) { return precedes(*a, *b); });
  const std::size_t before = holdings_.reserved;
  for (Span* span : idle) {
    if (before - holdings_.reserved >= bytes) break;
    std::byte* start = addresses_.extract(span->offset).mapped();
    const Segment segment = segments_.extract(number(start)).mapped();
    heap(segment.location.zone).vacate(*span, segment.location.offset, segment.size);
    free_segment(start);
    holdings_.reserved -= segment.size;
    reporter_->unmapped(start, segment.size);
  }
}

}  // namespace tidemark::detail
