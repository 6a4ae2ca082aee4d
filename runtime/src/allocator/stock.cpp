#include "allocator/stock.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "tidemark/units.hpp"

#include "allocator/stitcher.hpp"

namespace tidemark::detail {
namespace {

constexpr std::size_t quarantine_bytes = 256_MiB;

}  // namespace

void Stock::Queue::push(PendingBlock pending) {
  bytes += pending.block.piece->size;
  blocks.push_back(std::move(pending));
}

PendingBlock Stock::Queue::pop() {
  PendingBlock pending = std::move(blocks.front());
  blocks.pop_front();
  bytes -= pending.block.piece->size;
  return pending;
}

Stock::Stock(Lanes& lanes, std::unique_ptr<Store> store, bool with_caches)
    : lanes_{lanes},
      store_{std::move(store)},
      page_{lanes.device().info().page_size},
      caches_{with_caches ? store_->address({Zone::small, 0}) : nullptr,
              with_caches ? store_->heap(Zone::small).capacity() : 0, page_} {}

void Stock::release_stitched(Piece& block, Stamp stamp, Heap::Merge merge) const {
  for (Piece* piece : store_->stitcher()->unstitch(block)) store_->heap(Zone::large).release(*piece, stamp, merge);
}

void Stock::park(PendingBlock pending) {
  while (!pending.waits.empty() && lanes_.passed(pending.waits.back())) pending.waits.pop_back();
  const Block& block = pending.block;
  if (!pending.waits.empty()) {
    const LaneId lane = pending.waits.back().lane;
    pending_[lane].push(std::move(pending));
    return;
  }

  const auto lock = block.lock_cache();
  account(block).pending -= block.piece->size;
  if (events::wanted()) [[unlikely]] {
    store_->reporter().settled(store_->address({block.zone, block.piece->offset}));
  }
  if (block.cache != nullptr) {
    block.cache->heap.release(*block.piece, Stamp{});
  } else {
    release(block.zone, *block.piece, pending.home);
  }
}

void Stock::quarantine(PendingBlock pending) {
  quarantined_.push(std::move(pending));
  const auto freed_since_oldest = [&] { return quarantined_.bytes - quarantined_.blocks.front().block.piece->size; };
  while (freed_since_oldest() >= quarantine_bytes) park(quarantined_.pop());
}

void Stock::collect_pending() {
  // A block moves on only to lanes with higher ids, so one pass takes it as far as it can go.
  for (auto entry = pending_.begin(); entry != pending_.end();) {
    auto& [lane, queue] = *entry;
    if (!queue.blocks.empty()) lanes_[lane].poll();
    while (!queue.blocks.empty() && lanes_.passed(queue.blocks.front().waits.back())) park(queue.pop());
    entry = queue.blocks.empty() ? pending_.erase(entry) : std::next(entry);
  }
}

bool Stock::adopt_pending(Lane& lane, Zone zone) {
  const auto wait_for = [&](Stamp stamp) {
    const std::optional<Fences> fences = lanes_[stamp.lane].fences_for(stamp.epoch);
    if (fences) lane.wait(*fences);
    return fences.has_value();
  };
  for (auto& [other, queue] : pending_) {
    if (lanes_[other].is_held()) continue;
    const auto found = std::ranges::find_if(queue.blocks, [&](const PendingBlock& pending) {
      return pending.home.lane == lane.id() && (pending.block.zone == Zone::small) == (zone == Zone::small) &&
             std::ranges::all_of(pending.waits, wait_for);
    });
    if (found == queue.blocks.end()) continue;

    const Block block = found->block;
    queue.bytes -= block.piece->size;
    queue.blocks.erase(found);
    // Stamped after the waits, so whoever follows this lane follows them too.
    park({.block = block, .home = lane.stamp()});
    return true;
  }
  return false;
}

void Stock::drain(StreamCache& cache, std::size_t keep, bool clean) {
  const std::scoped_lock lock{cache.lock};
  const Stamp stamp = clean ? Stamp{} : lanes_[cache.lane].stamp();
  for (const std::size_t offset : caches_.remove_empty_pages(cache, keep)) {
    release(Zone::small, *store_->heap(Zone::small).retire(offset), stamp);
  }
}

void Stock::drain_caches(std::size_t keep) {
  for (StreamCache& cache : caches_.all()) {
    const Lane& lane = lanes_[cache.lane];
    // A bare stream's blocks are pending until they are clean.
    if (!lane.is_held()) drain(cache, lane.is_open() ? keep : 0, lane.kind() == Lane::Kind::anywhere);
  }
}

void Stock::settle(LaneId lane, std::uint64_t completed) const {
  for (const Zone zone : store_->zones()) store_->heap(zone).settle(lane, completed);
}

void Stock::settle(LaneId lane) const {
  if (lane != no_lane && lanes_[lane].kind() != Lane::Kind::framework) settle(lane, lanes_[lane].poll());
}

std::vector<LaneId> Stock::framework_lanes() const {
  std::vector<LaneId> found;
  for (const Zone zone : store_->zones()) {
    std::ranges::copy_if(store_->heap(zone).lanes(), std::back_inserter(found),
                         [&](LaneId lane) { return lane != no_lane && lanes_[lane].kind() == Lane::Kind::framework; });
  }
  return found;
}

void Stock::settle_frameworks() const {
  const std::vector<LaneId> frameworks = framework_lanes();
  if (frameworks.empty()) return;
  const std::uint64_t completed = lanes_.anywhere().poll();
  for (const LaneId lane : frameworks) settle(lane, completed);
}

void Stock::reclaim_all() {
  while (!quarantined_.blocks.empty()) park(quarantined_.pop());
  collect_pending();
  drain_caches(0);
  settle_frameworks();
  for (const Zone zone : store_->zones()) {
    for (const LaneId lane : store_->heap(zone).lanes()) settle(lane);
  }
}

std::vector<Stamp> Stock::outstanding() const {
  std::map<LaneId, std::size_t> bytes;
  for (const auto& [lane, queue] : pending_) {
    if (!queue.blocks.empty()) bytes[lane] += queue.bytes;
  }
  for (const Zone zone : store_->zones()) {
    for (const LaneId lane : store_->heap(zone).lanes()) bytes[lane] += store_->heap(zone).free_bytes(lane);
  }

  std::vector<Stamp> stamps;
  for (const auto& [lane, size] : bytes) {
    if (lane != no_lane && !lanes_[lane].is_held()) stamps.push_back(lanes_[lane].stamp());
  }
  std::ranges::stable_sort(stamps, std::greater{}, [&](Stamp stamp) { return bytes.at(stamp.lane); });
  return stamps;
}

std::optional<Stamp> Stock::oldest_pending(LaneId lane) const {
  const auto entry = pending_.find(lane);
  if (entry == pending_.end() || entry->second.blocks.empty()) return std::nullopt;
  return entry->second.blocks.front().waits.back();
}

}  // namespace tidemark::detail
