#include "model/heap_table.hpp"

#include <algorithm>

#include "model/definitions.hpp"

namespace tidemark::recording {
namespace {

std::uint64_t taken_by_blocks(const Ledger& bytes) { return bytes.requested + bytes.padding + bytes.pending; }

std::uint64_t span_of(const Block& held) { return held.block.bytes + held.block.padding; }

void require_heap_size(std::uint64_t bytes) { require_at_most(bytes, max_heap_bytes, "bytes in a heap"); }

void require_no_wrap(std::uint64_t address, std::uint64_t bytes) {
  if (address + bytes < address) throw_out_of_range("address");
}

void credit(HeapFigures& figures, const Block& held) {
  if (held.pending) {
    figures.bytes.pending += span_of(held);
  } else {
    figures.bytes.requested += held.block.bytes;
    figures.bytes.padding += held.block.padding;
    ++figures.live_blocks;
  }
}

/// Takes back exactly what `credit` gave for the block, so no figure can fall below 0.
HeapModel::Released debit(HeapFigures& figures, const Block& held) {
  if (held.pending) {
    figures.bytes.pending -= span_of(held);
    return {};
  }
  figures.bytes.requested -= held.block.bytes;
  figures.bytes.padding -= held.block.padding;
  --figures.live_blocks;
  return {.origin = held.block.origin, .bytes = held.block.bytes, .born = held.born};
}

void note_overflow(HeapFigures& figures) {
  figures.peak_overflow = std::max(figures.peak_overflow, figures.off_device.overflowed + figures.off_device.offloaded);
}

}  // namespace

inline Block* HeapTable::Contents::find_to_change(std::uint64_t address) {
  if (Block* const found = blocks.find(address); found != nullptr || packed.size() == 0) return found;
  if (const std::optional<Block> unpacked = packed.take(address)) blocks.add(*unpacked);
  return blocks.find(address);
}

inline void HeapTable::balance(std::size_t place) {
  HeapFigures& figures = figures_[place];
  Ledger& bytes = figures.bytes;
  bytes.reserved = std::max(contents_[place].mapped.bytes(), taken_by_blocks(bytes));
  bytes.cached = bytes.reserved - taken_by_blocks(bytes);
  figures.peak_requested = std::max(figures.peak_requested, bytes.requested);
  figures.peak_reserved = std::max(figures.peak_reserved, bytes.reserved);
}

HeapTable::Released HeapTable::enter(const Block& held, bool fresh) {
  const std::size_t place = require(held.block.heap);
  HeapFigures& figures = figures_[place];
  Contents& contents = contents_[place];
  Block* const old = contents.find_to_change(held.block.address);

  require_heap_size(std::max(held.block.bytes, held.block.padding));
  require_heap_size(taken_by_blocks(figures.bytes) + span_of(held) - (old != nullptr ? span_of(*old) : 0));
  require_no_wrap(held.block.address, span_of(held));

  Released released;
  if (old == nullptr) {
    require_at_most(block_count_ + 1, max_blocks, "blocks");
    if (fresh || !contents.packed.try_add(held)) contents.blocks.add(held);
    ++block_count_;
  } else {
    if (fresh && !old->pending) count_up(figures.unmatched);
    released = debit(figures, *old);
    *old = held;
  }
  if (fresh) count_up(figures.allocations);
  credit(figures, held);
  balance(place);
  return released;
}

void HeapTable::erase(std::size_t place, std::uint64_t address) {
  contents_[place].blocks.erase(address);
  --block_count_;
}

void HeapTable::apply(const Heap& heap, std::string_view device) {
  if (heap.kind > MemoryKind::pageable) throw_out_of_range("kind of memory");
  if (heap.role > Heap::Role::sampled_cache) throw_out_of_range("role of a heap");
  if (is_next_id(static_cast<std::uint32_t>(heap.id), figures_.size(), max_heaps, "heaps")) {
    contents_.emplace_back();
    HeapCounts& counts = heap_counts_[{std::string{device}, heap.kind}];
    ++counts.all;
    numbers_.push_back(++counts.alike[{heap.from_driver, heap.framework}]);
    figures_.push_back({.heap = heap});
  } else {
    figures_[index_of(heap.id)].heap.limit = heap.limit;
  }
}

void HeapTable::apply(const Mapped& mapped) {
  const std::size_t place = require(mapped.heap);
  Ranges& ranges = contents_[place].mapped;
  require_heap_size(mapped.bytes);
  require_no_wrap(mapped.address, mapped.bytes);
  if (mapped.present) require_heap_size(ranges.bytes() + mapped.bytes);
  require_at_most(range_count_ + 1, max_entries, "mappings");  // removing the middle of one also makes another

  range_count_ -= ranges.ends().size();
  if (mapped.present) {
    ranges.add(mapped.address, mapped.address + mapped.bytes);
  } else {
    ranges.remove(mapped.address, mapped.address + mapped.bytes);
  }
  range_count_ += ranges.ends().size();
  balance(place);
  if (!mapped.present) relocate(place, {mapped.heap, mapped.address, mapped.bytes, Residency::device});
}

void HeapTable::apply(const Relocated& relocated) {
  const std::size_t place = require(relocated.heap);
  if (relocated.to > Residency::asleep) throw_out_of_range("residency");
  require_heap_size(relocated.bytes);
  require_heap_size(figures_[place].off_device.overflowed + figures_[place].off_device.asleep + relocated.bytes);
  require_no_wrap(relocated.address, relocated.bytes);
  require_at_most(range_count_ + 2, max_entries, "mappings");
  relocate(place, relocated);
}

void HeapTable::relocate(std::size_t place, const Relocated& relocated) {
  using enum Residency;
  Contents& contents = contents_[place];
  const std::uint64_t end = relocated.address + relocated.bytes;
  range_count_ -= contents.range_count();
  contents.on_host.remove(relocated.address, end);
  contents.asleep.remove(relocated.address, end);
  if (relocated.to != device) (relocated.to == host ? contents.on_host : contents.asleep).add(relocated.address, end);
  range_count_ += contents.range_count();
  figures_[place].off_device.overflowed = contents.on_host.bytes();
  figures_[place].off_device.asleep = contents.asleep.bytes();
  note_overflow(figures_[place]);
}

void HeapTable::apply(const Offloaded& offloaded) {
  HeapFigures& figures = figures_[require(offloaded.heap)];
  require_heap_size(offloaded.bytes);
  figures.off_device.offloaded = offloaded.bytes;
  note_overflow(figures);
}

HeapTable::Released HeapTable::apply(const Reassigned& reassigned) {
  Block* const held = contents_[require(reassigned.heap)].find_to_change(reassigned.address);
  if (held == nullptr || held->pending) return {};
  return {
      .origin = std::exchange(held->block.origin, reassigned.origin), .bytes = held->block.bytes, .born = held->born};
}

HeapTable::Released HeapTable::apply(const Allocated& allocated, Time now) {
  return enter({.block = allocated, .born = now}, true);
}

HeapTable::Released HeapTable::apply(const Held& held) {
  if (held.born < -max_time || held.born > max_time) throw_out_of_range("time of birth");
  return enter(held, false);
}

HeapTable::Released HeapTable::apply(const Freed& freed) {
  const std::size_t place = require(freed.heap);
  HeapFigures& figures = figures_[place];
  Block* const held = contents_[place].find_to_change(freed.address);
  if (held == nullptr || held->pending) {
    count_up(figures.unmatched);
    return {};
  }

  count_up(figures.frees);
  const Released released = debit(figures, *held);
  if (freed.pending) {
    held->pending = true;
    credit(figures, *held);
  } else {
    erase(place, freed.address);
  }
  balance(place);
  return released;
}

void HeapTable::apply(const Settled& settled) {
  const std::size_t place = require(settled.heap);
  const Block* const held = contents_[place].find_to_change(settled.address);
  if (held == nullptr || !held->pending) return;
  debit(figures_[place], *held);
  erase(place, settled.address);
  balance(place);
}

void HeapTable::apply(const HeapReset& reset) {
  const std::size_t place = require(reset.heap);
  block_count_ -= contents_[place].blocks.size() + contents_[place].packed.size();
  range_count_ -= contents_[place].range_count();
  contents_[place] = {};
  figures_[place] = {.heap = figures_[place].heap,
                     .allocations = reset.allocations,
                     .frees = reset.frees,
                     .unmatched = reset.unmatched,
                     .peak_requested = reset.peak_requested,
                     .peak_reserved = reset.peak_reserved,
                     .peak_overflow = reset.peak_overflow};
}

void HeapTable::describe(const Describe& emit) const {
  for (const HeapFigures& figures : figures_) {
    const HeapId heap = figures.heap.id;
    emit(figures.heap);
    emit(HeapReset{.heap = heap,
                   .allocations = figures.allocations,
                   .frees = figures.frees,
                   .unmatched = figures.unmatched,
                   .peak_requested = figures.peak_requested,
                   .peak_reserved = figures.peak_reserved,
                   .peak_overflow = figures.peak_overflow});
    for (const Mapped& mapped : mappings(heap)) emit(mapped);
    for (const Relocated& relocated : relocations(heap)) emit(relocated);
    if (figures.off_device.offloaded != 0) emit(Offloaded{heap, figures.off_device.offloaded});

    const Contents& contents = contents_[index_of(heap)];
    const auto others = contents.blocks.in_order();
    auto other = others.begin();
    contents.packed.for_each([&](const Block& held) {
      for (; other != others.end() && other->first < held.block.address; ++other) emit(*other->second);
      emit(held);
    });
    for (; other != others.end(); ++other) emit(*other->second);
  }
}

void HeapTable::for_each_block(HeapId heap, const std::function<void(const Block&)>& visit) const {
  if (index_of(heap) >= contents_.size()) return;
  contents_[index_of(heap)].packed.for_each(visit);
  contents_[index_of(heap)].blocks.for_each(visit);
}

std::optional<Block> HeapTable::find(HeapId heap, std::uint64_t address) const noexcept {
  if (index_of(heap) >= contents_.size()) return std::nullopt;
  const Contents& contents = contents_[index_of(heap)];
  const Block* const found = contents.blocks.find(address);
  return found != nullptr ? *found : contents.packed.find(address);
}

SiblingHeaps HeapTable::siblings(HeapId heap, std::string_view device) const {
  const Heap& own = figures_[index_of(heap)].heap;
  const HeapCounts& counts = heap_counts_.at({std::string{device}, own.kind});
  return {.all = counts.all,
          .alike = counts.alike.at({own.from_driver, own.framework}),
          .number = numbers_[index_of(heap)]};
}

std::size_t HeapTable::memory_bytes() const noexcept {
  std::size_t bytes = range_count_ * map_node_bytes;
  for (const Contents& contents : contents_) bytes += contents.blocks.memory_bytes() + contents.packed.memory_bytes();
  for (const auto& [name, counts] : heap_counts_) bytes += map_node_bytes + name.first.size();
  return bytes;
}

std::vector<Mapped> HeapTable::mappings(HeapId heap) const {
  std::vector<Mapped> result;
  if (index_of(heap) >= contents_.size()) return result;
  for (const auto& [begin, end] : contents_[index_of(heap)].mapped.ends()) {
    result.push_back({.heap = heap, .address = begin, .bytes = end - begin});
  }
  return result;
}

std::vector<Relocated> HeapTable::relocations(HeapId heap) const {
  std::vector<Relocated> result;
  if (index_of(heap) >= contents_.size()) return result;
  const Contents& contents = contents_[index_of(heap)];
  for (const auto& [ranges, residency] :
       {std::pair{&contents.on_host, Residency::host}, {&contents.asleep, Residency::asleep}}) {
    for (const auto& [begin, end] : ranges->ends()) result.push_back({heap, begin, end - begin, residency});
  }
  return result;
}

}  // namespace tidemark::recording
