// What a pool tells recordings and viewers, beyond the single calls.

#include <utility>

#include "allocator/census.hpp"
#include "allocator/pool.hpp"

namespace tidemark::detail {

events::Origin Pool::origin_of(const Tenant& tenant) const {
  const Lane& lane = stock_.lanes()[tenant.stream.lane];
  // The host's memory is taken on the lane of bare streams, so that it comes clean.
  const bool for_host = lane.kind() == Lane::Kind::anywhere && policy_.kind != MemoryKind::device;
  return {tenant.label, for_host ? Label{} : lane.name_at(tenant.stream.epoch), tenant.where, tenant.scope};
}

events::Block Pool::block_of(const void* address, const Piece& piece) const {
  return {address, piece.tenant.requested, piece.size - piece.tenant.requested, origin_of(piece.tenant)};
}

[[gnu::noinline]] void Pool::report_allocation(const void* address, const Piece& piece) const noexcept {
  reporter_.allocated(block_of(address, piece));
}

void Pool::report_refusal(std::size_t bytes, const Lane& stream, const AllocationOptions& options,
                          std::string_view explanation) const noexcept {
  reporter_.refused(bytes, origin_of(tenant_for(bytes, stream, options)), explanation);
}

void Pool::report_graph_memory(bool held) noexcept {
  if (!events::wanted()) return;
  const Lock lock{lock_};
  const auto locks = stock_.caches().lock_all();
  for (const events::Mapping& memory : std::exchange(withheld_, {})) reporter_.settled(memory.address);
  if (held) find_withheld();
  for (const events::Mapping& memory : withheld_) reporter_.withheld(memory.address, memory.bytes);
}

void Pool::find_withheld() {
  withheld_.clear();
  // A capture reuses its graph's memory with no word of it, so meanwhile that counts as cached.
  if (stock_.lanes().capturing()) return;
  for (const Stretch& stretch : find_held_by_graphs(stock_)) {
    withheld_.push_back({stock_.store().address(stretch.location), stretch.size});
  }
}

events::HeapSnapshot Pool::snapshot() {
  const Lock lock{lock_};
  const auto locks = stock_.caches().lock_all();
  events::HeapSnapshot snapshot{events::Moment::now()};
  const PoolStats totals = stats_of(count_frozen(stock_));
  snapshot.allocations = totals.allocations;
  snapshot.frees = totals.frees;
  snapshot.peak_requested = totals.peak_requested;
  snapshot.peak_reserved = totals.peak_reserved;

  const Store& store = stock_.store();
  for (const Zone zone : all_zones(store)) {
    store.heap(zone).for_each_present([&](std::size_t offset, std::size_t size) {
      snapshot.mappings.push_back({store.address({zone, offset}), size});
    });
  }
  for_each_piece(stock_, [&](Zone zone, const Piece& piece) {
    if (piece.state != Piece::State::live && piece.state != Piece::State::pending) return;
    (piece.state == Piece::State::live ? snapshot.live : snapshot.pending)
        .push_back(block_of(store.address({zone, piece.offset}), piece));
  });
  find_withheld();
  for (const auto& [address, bytes] : withheld_) snapshot.pending.push_back({address, bytes, 0, {{}, {}, {}, {}}});
  return snapshot;
}

}  // namespace tidemark::detail
