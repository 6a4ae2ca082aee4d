#include "analysis/report/device_trace.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "analysis/findings/heap_changes.hpp"

namespace tidemark::command {

using namespace recording;

namespace {

using AddressRange = std::pair<std::uint64_t, std::uint64_t>;

/// The parts of an address range that are in `ranges`, or else those that are not.
std::vector<AddressRange> parts_of(AddressRange whole, const Ranges& ranges, bool inside) {
  auto [at, end] = whole;
  std::vector<AddressRange> parts;
  const auto move_to = [&at = at, end = end, inside, &parts](std::uint64_t next, bool is_inside) {
    next = std::clamp(next, at, end);
    if (is_inside == inside && next > at) parts.emplace_back(at, next);
    at = next;
  };
  auto range = ranges.ends().upper_bound(at);
  if (range != ranges.ends().begin()) --range;
  for (; range != ranges.ends().end() && at < end; ++range) {
    move_to(range->first, false);
    move_to(range->second, true);
  }
  move_to(end, false);
  return parts;
}

/// JavaScript's numbers are exact up to 2⁵³. So the addresses that Tidemark makes up, for memory that has none, move to
/// below that and above all real ones.
std::uint64_t viewer_address(const Heap& heap, std::uint64_t address) {
  constexpr std::uint64_t real_end = std::uint64_t{1} << 48;
  if (address < real_end && heap.role != Heap::Role::sampled_cache) return address;
  return ((1 + (static_cast<std::uint64_t>(heap.id) % 16)) * real_end) + (address % real_end);
}

std::uint64_t end_of(const Allocated& block) { return block.address + block.bytes + block.padding; }

}  // namespace

DeviceTrace::Blocks::iterator DeviceTrace::find(const Heap& heap, std::uint64_t address) {
  const auto place = blocks_.find(viewer_address(heap, address));
  return place != blocks_.end() && place->second.block.heap == heap.id ? place : blocks_.end();
}

void DeviceTrace::change_block(const Heap& heap, const Event::Body& body) {
  if (const auto* freed = std::get_if<Freed>(&body)) {
    const auto place = find(heap, freed->address);
    if (place == blocks_.end() || place->second.pending) return;
    request_free(place->second);
    if (!freed->pending) release(place);
  } else if (const auto* settled = std::get_if<Settled>(&body)) {
    if (const auto place = find(heap, settled->address); place != blocks_.end() && place->second.pending)
      release(place);
  } else if (const auto* reassigned = std::get_if<Reassigned>(&body)) {
    const auto place = find(heap, reassigned->address);
    if (place == blocks_.end() || place->second.pending) return;
    place->second.block.origin = reassigned->origin;
    if (const std::optional<std::size_t> entry = place->second.entry) entries_[*entry].subject = place->second.block;
  }
}

void DeviceTrace::add(const Event& event, const HeapModel& before) {
  const auto number = static_cast<std::size_t>(heap_of(event));
  if (number == 0 || number > before.heaps().size()) return;
  const Heap& heap = before.heaps()[number - 1].heap;
  const auto moved = [&](auto body) {
    body.address = viewer_address(heap, body.address);
    return body;
  };
  const auto change_mapping = [&](const Mapped& mapped, bool present) {
    const std::uint64_t begin = viewer_address(heap, mapped.address);
    present ? map(begin, begin + mapped.bytes) : unmap(begin, begin + mapped.bytes);
  };
  now_ = event.time;
  is_opening_ = is_opening_ && now_ <= start_ && !std::holds_alternative<Allocated>(event.body);

  if (const auto* allocated = std::get_if<Allocated>(&event.body)) {
    allocate(moved(*allocated));
  } else if (const auto* held = std::get_if<Held>(&event.body)) {
    allocate(moved(held->block));
    if (held->pending) change_block(heap, Freed{heap.id, held->block.address, true});
  } else if (const auto* mapped = std::get_if<Mapped>(&event.body)) {
    change_mapping(*mapped, mapped->present);
  } else if (const auto* refused = std::get_if<Refused>(&event.body)) {
    entries_.push_back({now_, {.bytes = refused->bytes, .origin = refused->origin}, Action::oom});
  } else if (std::holds_alternative<HeapReset>(event.body)) {
    before.for_each_block(heap.id, [&](const Block& old) {
      if (const auto place = find(heap, old.block.address); place != blocks_.end()) release(place);
    });
    for (const Mapped& old : before.mappings(heap.id)) change_mapping(old, false);
  } else {
    change_block(heap, event.body);
  }
}

std::map<std::uint64_t, std::uint64_t> DeviceTrace::segments() const {
  if (!is_expandable_) return whole_segments_;
  Ranges all = mapped_;
  for (const auto& [begin, end] : occupied_.ends()) all.add(begin, end);
  return all.ends();
}

void DeviceTrace::note(Action action, const Allocated& subject) {
  if (!is_opening_) entries_.push_back({now_, subject, action});
}

void DeviceTrace::allocate(const Allocated& block) {
  const std::uint64_t end = end_of(block);
  if (end == block.address) return;
  auto place = blocks_.lower_bound(block.address);
  if (place != blocks_.begin() && end_of(std::prev(place)->second.block) > block.address) --place;
  while (place != blocks_.end() && place->first < end) place = release(place);

  add_segments(block.address, end);
  occupied_.add(block.address, end);
  is_expandable_ = is_expandable_ || std::prev(whole_segments_.upper_bound(block.address))->second < end;
  const std::optional<std::size_t> entry = is_opening_ ? std::nullopt : std::optional{entries_.size()};
  blocks_.emplace_hint(place, block.address, LiveBlock{.block = block, .entry = entry});
  note(Action::alloc, block);
}

void DeviceTrace::request_free(LiveBlock& live) {
  if (!std::exchange(live.pending, true)) note(Action::free_requested, live.block);
}

DeviceTrace::Blocks::iterator DeviceTrace::release(Blocks::iterator place) {
  const Allocated& block = place->second.block;
  request_free(place->second);
  note(Action::free_completed, block);
  occupied_.remove(block.address, end_of(block));
  remove_segments(block.address, end_of(block));
  return blocks_.erase(place);
}

void DeviceTrace::map(std::uint64_t begin, std::uint64_t end) {
  add_segments(begin, end);
  mapped_.add(begin, end);
}

void DeviceTrace::unmap(std::uint64_t begin, std::uint64_t end) {
  const std::vector<AddressRange> parts = parts_of({begin, end}, mapped_, true);
  mapped_.remove(begin, end);
  for (const auto& [first, last] : parts) remove_segments(first, last);
}

/// For the parts that are about to be covered.
void DeviceTrace::add_segments(std::uint64_t begin, std::uint64_t end) {
  for (const AddressRange& unmapped : parts_of({begin, end}, mapped_, false)) {
    for (const auto& [first, last] : parts_of(unmapped, occupied_, false)) {
      whole_segments_[first] = last;
      note(Action::map, {.address = first, .bytes = last - first});
    }
  }
}

/// For the parts that have just been uncovered.
void DeviceTrace::remove_segments(std::uint64_t begin, std::uint64_t end) {
  for (const AddressRange& unmapped : parts_of({begin, end}, mapped_, false)) {
    for (const auto& [first, last] : parts_of(unmapped, occupied_, false)) {
      const auto whole = whole_segments_.extract(first);
      is_expandable_ = is_expandable_ || !whole || whole.mapped() != last;
      note(Action::unmap, {.address = first, .bytes = last - first});
    }
  }
}

}  // namespace tidemark::command
