// What happens to heaps.

#include <algorithm>
#include <string>
#include <tuple>
#include <utility>

#include "recorder/transcript.hpp"

namespace tidemark::events {

inline Transcript::FollowedHeap& Transcript::heap_of(std::uint32_t source) {
  if (source >= heaps_.size()) heaps_.resize(source + 1);
  return heaps_[source];
}

inline recording::HeapId Transcript::follow(std::uint32_t source, std::uint64_t ticks) {
  FollowedHeap& heap = heap_of(source);
  if (heap.state != FollowedHeap::State::followed) [[unlikely]] {
    if (heap.state == FollowedHeap::State::lost) journal_.count_lost(1);
    return {};
  }
  journal_.advance_roughly(ticks);
  if (heap.id == recording::HeapId{}) [[unlikely]] {
    const recording::HeapId id{static_cast<std::uint32_t>(journal_.model().heaps().size() + 1)};
    const auto& [device, kind, limit, from_driver, held_at_exit] = heap.info;
    if (journal_.add(recording::Heap{id, names_.text(device), kind, limit, from_driver, held_at_exit})) heap.id = id;
  }
  return heap.id;
}

void Transcript::take(const Entry& /*entry*/, const notes::From<notes::Opened>& note) {
  FollowedHeap& heap = heap_of(note.source);
  if (heap.state == FollowedHeap::State::unknown) heap = {FollowedHeap::State::followed, {}, note.what.info};
}

/// All that stays is what was never freed, and the memory under just that.
void Transcript::take(const Entry& entry, const notes::From<notes::Closed>& note) {
  if (heap_of(note.source).id == recording::HeapId{}) return;
  const recording::HeapId heap = follow(note.source, entry.ticks);
  std::vector<recording::Held> blocks;
  journal_.model().for_each_block(heap, [&](const recording::Held& block) { blocks.push_back(block); });
  std::ranges::sort(blocks, {}, [](const recording::Held& one) { return one.block.address; });
  for (const recording::Held& one : blocks) {
    if (one.pending) journal_.add(recording::Settled{heap, one.block.address});
  }
  std::erase_if(blocks, [](const recording::Held& one) { return one.pending; });

  const auto unmap = [&](std::uint64_t begin, std::uint64_t end) {
    if (begin < end) journal_.add(recording::Mapped{heap, begin, end - begin, false});
  };
  auto leak = blocks.begin();
  for (const recording::Mapped& mapping : journal_.model().mappings(heap)) {
    const std::uint64_t end = mapping.address + mapping.bytes;
    std::uint64_t begin = mapping.address;
    for (; leak != blocks.end() && leak->block.address < end; ++leak) {
      unmap(begin, leak->block.address);
      begin = std::max(begin, leak->block.address + leak->block.bytes + leak->block.padding);
    }
    unmap(begin, end);
  }
}

void Transcript::take(const Entry& entry, const notes::From<notes::Mapped>& note) {
  const auto& [mapping, present] = note.what;
  if (const auto heap = follow(note.source, entry.ticks); heap != recording::HeapId{}) {
    journal_.add(recording::Mapped{heap, number_of(mapping.address), mapping.bytes, present});
  }
}

void Transcript::take(const Entry& entry, const notes::From<Block>& note) {
  const Block& block = note.what;
  if (const auto heap = follow(note.source, entry.ticks); heap != recording::HeapId{}) {
    journal_.add(recording::Allocated{heap, number_of(block.address), block.bytes, block.padding,
                                      names_.origin(block.origin, entry.thread, entry.stack())});
  }
}

void Transcript::take(const Entry& entry, const notes::From<notes::Freed>& note) {
  if (const auto heap = follow(note.source, entry.ticks); heap != recording::HeapId{}) {
    journal_.add(recording::Freed{heap, number_of(note.what.address), note.what.pending});
  }
}

void Transcript::take(const Entry& entry, const notes::From<notes::Withheld>& note) {
  const Mapping& memory = note.what.memory;
  if (const auto heap = follow(note.source, entry.ticks); heap != recording::HeapId{}) {
    journal_.add(recording::Held{{heap, number_of(memory.address), memory.bytes}, journal_.time(), true});
  }
}

void Transcript::take(const Entry& entry, const notes::From<notes::Settled>& note) {
  if (const auto heap = follow(note.source, entry.ticks); heap != recording::HeapId{}) {
    journal_.add(recording::Settled{heap, number_of(note.what.address)});
  }
}

void Transcript::take(const Entry& entry, const notes::From<notes::Refused>& note) {
  const notes::Refused& refused = note.what;
  if (const auto heap = follow(note.source, entry.ticks); heap != recording::HeapId{}) {
    journal_.add(recording::Refused{heap, refused.bytes, names_.origin(refused.origin, entry.thread, entry.stack()),
                                    std::string{refused.explanation.data(), refused.length}});
  }
}

/// A block that the model has already keeps its age, thread and stack, which a snapshot does not know.
recording::Held Transcript::held(recording::HeapId heap, const Block& block, bool pending) {
  const recording::HeapModel& model = journal_.model();
  const auto owner = [&](const recording::Allocated& one) {
    const recording::Origin& origin = model.origin(one.origin);
    return std::tuple{one.bytes, origin.label, origin.scope, origin.file, origin.line};
  };
  const recording::Allocated found{heap, number_of(block.address), block.bytes, block.padding,
                                   names_.origin(block.origin)};
  const std::optional<recording::Held> known = model.find_block(heap, found.address);
  if (known && owner(known->block) == owner(found) && known->block.padding == found.padding) {
    return {known->block, known->born, pending};
  }
  return {found, journal_.time(), pending};
}

void Transcript::take(std::uint32_t source, const HeapInfo& info, const HeapSnapshot& snapshot) {
  FollowedHeap& followed = heap_of(source);
  const bool is_new = followed.state == FollowedHeap::State::unknown;
  followed = {FollowedHeap::State::followed, followed.id, info};
  const bool has_nothing = snapshot.mappings.empty() && snapshot.live.empty() && snapshot.allocations == 0;
  if (followed.id == recording::HeapId{} && has_nothing) return;
  const recording::HeapId heap = follow(source, snapshot.moment.ticks);
  if (heap == recording::HeapId{}) return;

  std::vector<recording::Held> blocks;
  blocks.reserve(snapshot.live.size() + snapshot.pending.size());
  for (const Block& block : snapshot.live) blocks.push_back(held(heap, block, false));
  for (const Block& block : snapshot.pending) blocks.push_back(held(heap, block, true));

  // The allocator's peaks may have been reset, and the recording's are of its whole length.
  const recording::HeapFigures before = journal_.model().heaps()[static_cast<std::size_t>(heap) - 1];
  journal_.add(
      recording::HeapReset{.heap = heap,
                           .allocations = snapshot.allocations,
                           .frees = snapshot.frees,
                           .unmatched = before.unmatched,
                           .peak_requested = std::max<std::uint64_t>(before.peak_requested, snapshot.peak_requested),
                           .peak_reserved = std::max<std::uint64_t>(before.peak_reserved, snapshot.peak_reserved)});
  for (const Mapping& mapping : snapshot.mappings) {
    journal_.add(recording::Mapped{heap, number_of(mapping.address), mapping.bytes});
  }
  for (recording::Held& block : blocks) {
    if (is_new) block.born = unknown_time;
    journal_.add(block);
  }
}

}  // namespace tidemark::events
