// The events of heaps: mappings, moves, allocations, frees, OOMs and snapshots.

#include <algorithm>
#include <string>
#include <tuple>
#include <utility>

#include "recorder/event_encoder.hpp"

namespace tidemark::events {

inline EventEncoder::FollowedHeap& EventEncoder::heap_of(std::uint32_t source) {
  if (source >= heaps_.size()) heaps_.resize(source + 1);
  return heaps_[source];
}

inline recording::HeapId EventEncoder::follow(std::uint32_t source, std::uint64_t ticks) {
  FollowedHeap& heap = heap_of(source);
  if (heap.state != FollowedHeap::State::followed) [[unlikely]] {
    if (heap.state == FollowedHeap::State::lost) writer_.count_lost(1);
    return {};
  }
  writer_.advance_roughly(ticks);
  if (heap.id == recording::HeapId{}) [[unlikely]] {
    define(heap, heap.info.framework != Label{} ? parent_of(heap.info) : recording::HeapId{});
  }
  return heap.id;
}

void EventEncoder::define(FollowedHeap& heap, recording::HeapId parent) {
  using Role = recording::Heap::Role;
  if (heap.id != recording::HeapId{}) return;
  const HeapInfo& info = heap.info;
  const Role cache = info.is_sampled ? Role::sampled_cache : Role::cache;
  const recording::Heap definition{
      .id = recording::HeapId{static_cast<std::uint32_t>(writer_.model().heaps().size() + 1)},
      .device = interned_.text(info.device),
      .kind = info.kind,
      .limit = info.limit,
      .from_driver = info.from_driver,
      .held_at_exit = info.held_at_exit,
      .role = info.framework != Label{} ? cache : Role::allocator,
      .parent = parent,
      .framework = interned_.text(info.framework),
      .library = interned_.text(info.library)};
  if (writer_.add(definition)) heap.id = definition.id;
}

void EventEncoder::set_limit(recording::HeapId heap, std::uint64_t limit) {
  recording::Heap definition = writer_.model().heaps()[static_cast<std::size_t>(heap) - 1].heap;
  if (std::exchange(definition.limit, limit) != limit) writer_.add(definition);
}

recording::HeapId EventEncoder::parent_of(const HeapInfo& cache) {
  const auto parent = std::ranges::find_if(heaps_, [&](const FollowedHeap& heap) {
    return heap.info.from_driver && heap.info.device == cache.device && heap.info.kind == cache.kind;
  });
  if (parent == heaps_.end()) return {};
  define(*parent, {});
  return parent->id;
}

inline recording::OriginId EventEncoder::as_classified(recording::OriginId origin, std::uint64_t bytes) const {
  if (classified_.empty()) return origin;
  const auto known = classified_.find({origin, bytes});
  return known != classified_.end() ? known->second : origin;
}

void EventEncoder::encode(const QueueEntry& /*entry*/, const payloads::From<payloads::Opened>& payload) {
  FollowedHeap& heap = heap_of(payload.source);
  if (heap.state == FollowedHeap::State::unknown) heap = {FollowedHeap::State::followed, {}, payload.what.info};
}

/// A closed heap keeps only the blocks that were never freed, and the memory under those blocks.
void EventEncoder::encode(const QueueEntry& entry, const payloads::From<payloads::Closed>& payload) {
  if (heap_of(payload.source).id == recording::HeapId{}) return;
  const recording::HeapId heap = follow(payload.source, entry.ticks);
  std::vector<recording::Held> blocks;
  writer_.model().for_each_block(heap, [&](const recording::Held& block) { blocks.push_back(block); });
  std::ranges::sort(blocks, {}, [](const recording::Held& one) { return one.block.address; });
  for (const recording::Held& one : blocks) {
    if (one.pending) writer_.add(recording::Settled{heap, one.block.address});
  }
  std::erase_if(blocks, [](const recording::Held& one) { return one.pending; });

  const auto unmap = [&](std::uint64_t begin, std::uint64_t end) {
    if (begin < end) writer_.add(recording::Mapped{heap, begin, end - begin, false});
  };
  auto leak = blocks.begin();
  for (const recording::Mapped& mapping : writer_.model().mappings(heap)) {
    const std::uint64_t end = mapping.address + mapping.bytes;
    std::uint64_t begin = mapping.address;
    for (; leak != blocks.end() && leak->block.address < end; ++leak) {
      unmap(begin, leak->block.address);
      begin = std::max(begin, leak->block.address + leak->block.bytes + leak->block.padding);
    }
    unmap(begin, end);
  }
}

void EventEncoder::encode(const QueueEntry& entry, const payloads::From<payloads::Mapped>& payload) {
  const auto& [mapping, present] = payload.what;
  if (const auto heap = follow(payload.source, entry.ticks); heap != recording::HeapId{}) {
    writer_.add(recording::Mapped{heap, number_of(mapping.address), mapping.bytes, present});
  }
}

void EventEncoder::encode(const QueueEntry& entry, const payloads::From<payloads::Relocated>& payload) {
  const auto& [memory, to] = payload.what;
  if (const auto heap = follow(payload.source, entry.ticks); heap != recording::HeapId{}) {
    writer_.add(recording::Relocated{heap, number_of(memory.address), memory.bytes, to});
  }
}

void EventEncoder::encode(const QueueEntry& entry, const payloads::From<payloads::Offloaded>& payload) {
  if (const auto heap = follow(payload.source, entry.ticks); heap != recording::HeapId{}) {
    writer_.add(recording::Offloaded{heap, payload.what.total});
  }
}

void EventEncoder::encode(const QueueEntry& entry, const payloads::From<Move>& payload) {
  const Move& move = payload.what;
  if (const auto heap = follow(payload.source, entry.ticks); heap != recording::HeapId{}) {
    writer_.add(recording::Moved{.heap = heap,
                                 .kind = move.kind,
                                 .owner = interned_.origin(move.owner),
                                 .cause = interned_.origin(move.cause),
                                 .bytes = move.bytes,
                                 .stalled = move.stalled});
  }
}

void EventEncoder::encode(const QueueEntry& entry, const payloads::From<payloads::LimitChanged>& payload) {
  if (const auto heap = follow(payload.source, entry.ticks); heap != recording::HeapId{}) {
    set_limit(heap, payload.what.bytes);
  }
}

void EventEncoder::encode(const QueueEntry& entry, const payloads::From<Block>& payload) {
  const Block& block = payload.what;
  if (const auto heap = follow(payload.source, entry.ticks); heap != recording::HeapId{}) {
    const recording::OriginId origin = interned_.origin(block.origin, entry.thread, entry.stack());
    writer_.add(recording::Allocated{heap, number_of(block.address), block.bytes, block.padding,
                                     as_classified(origin, block.bytes)});
  }
}

void EventEncoder::encode(const QueueEntry& entry, const payloads::From<payloads::Freed>& payload) {
  if (const auto heap = follow(payload.source, entry.ticks); heap != recording::HeapId{}) {
    const std::uint64_t address = number_of(payload.what.address);
    // A framework also frees what it had allocated before it was watched.
    if (heap_of(payload.source).info.framework != Label{} && !writer_.model().find_block(heap, address)) return;
    writer_.add(recording::Freed{heap, address, payload.what.pending});
  }
}

void EventEncoder::encode(const QueueEntry& entry, const payloads::From<payloads::Withheld>& payload) {
  const Mapping& memory = payload.what.memory;
  if (const auto heap = follow(payload.source, entry.ticks); heap != recording::HeapId{}) {
    writer_.add(recording::Held{{heap, number_of(memory.address), memory.bytes}, writer_.time(), true});
  }
}

void EventEncoder::encode(const QueueEntry& entry, const payloads::From<payloads::Settled>& payload) {
  if (const auto heap = follow(payload.source, entry.ticks); heap != recording::HeapId{}) {
    writer_.add(recording::Settled{heap, number_of(payload.what.address)});
  }
}

void EventEncoder::encode(const QueueEntry& entry, const payloads::From<payloads::Refused>& payload) {
  const payloads::Refused& refused = payload.what;
  if (const auto heap = follow(payload.source, entry.ticks); heap != recording::HeapId{}) {
    writer_.add(recording::Refused{heap, refused.bytes, interned_.origin(refused.origin, entry.thread, entry.stack()),
                                   std::string{refused.explanation.data(), refused.length}});
  }
}

/// A block that the model has already keeps its age, thread, stack and category, which a snapshot does not know.
recording::Held EventEncoder::held(recording::HeapId heap, const Block& block, bool pending) {
  const recording::HeapModel& model = writer_.model();
  const auto owner = [&](const recording::Allocated& one) {
    const recording::Origin& origin = model.origin(one.origin);
    return std::tuple{one.bytes, origin.label, origin.scope, origin.file, origin.line};
  };
  const recording::Allocated found{heap, number_of(block.address), block.bytes, block.padding,
                                   as_classified(interned_.origin(block.origin), block.bytes)};
  const std::optional<recording::Held> known = model.find_block(heap, found.address);
  if (known && owner(known->block) == owner(found) && known->block.padding == found.padding) {
    return {known->block, known->born, pending};
  }
  return {found, writer_.time(), pending};
}

void EventEncoder::encode(std::uint32_t source, const HeapInfo& info, const HeapSnapshot& snapshot) {
  FollowedHeap& followed = heap_of(source);
  const bool is_new = followed.state == FollowedHeap::State::unknown;
  followed = {FollowedHeap::State::followed, followed.id, info};
  const bool has_nothing = snapshot.mappings.empty() && snapshot.live.empty() && snapshot.allocations == 0;
  if (followed.id == recording::HeapId{} && has_nothing) return;
  const recording::HeapId heap = follow(source, snapshot.moment.ticks);
  if (heap == recording::HeapId{}) return;
  set_limit(heap, info.limit);

  std::vector<recording::Held> blocks;
  blocks.reserve(snapshot.live.size() + snapshot.pending.size());
  for (const Block& block : snapshot.live) blocks.push_back(held(heap, block, false));
  for (const Block& block : snapshot.pending) blocks.push_back(held(heap, block, true));

  // The allocator's peaks may have been reset, and the recording's are of its whole length.
  const recording::HeapFigures before = writer_.model().heaps()[static_cast<std::size_t>(heap) - 1];
  writer_.add(
      recording::HeapReset{.heap = heap,
                           .allocations = snapshot.allocations,
                           .frees = snapshot.frees,
                           .unmatched = before.unmatched,
                           .peak_requested = std::max<std::uint64_t>(before.peak_requested, snapshot.peak_requested),
                           .peak_reserved = std::max<std::uint64_t>(before.peak_reserved, snapshot.peak_reserved),
                           .peak_overflow = before.peak_overflow});
  for (const Mapping& mapping : snapshot.mappings) {
    writer_.add(recording::Mapped{heap, number_of(mapping.address), mapping.bytes});
  }
  for (const auto& [ranges, to] :
       {std::pair{&snapshot.on_host, Residency::host}, {&snapshot.asleep, Residency::asleep}}) {
    for (const Mapping& range : *ranges)
      writer_.add(recording::Relocated{heap, number_of(range.address), range.bytes, to});
  }
  if (snapshot.offloaded != 0) writer_.add(recording::Offloaded{heap, snapshot.offloaded});
  for (recording::Held& block : blocks) {
    if (is_new) block.born = unknown_time;
    writer_.add(block);
  }
}

}  // namespace tidemark::events
