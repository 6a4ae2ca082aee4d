#include "allocator/census.hpp"

#include <algorithm>
#include <functional>
#include <map>

#include "tidemark/invariant.hpp"

namespace tidemark::detail {
namespace {

/// Visits each heap's free pieces, one lane's at a time, and says whether a graph holds them.
template <class Visit>
void for_each_shelf(const Stock& stock, Visit visit) {
  const auto is_held = [&](LaneId owner) { return owner != no_lane && stock.lanes()[owner].is_held(); };
  for (const Zone zone : stock.store().zones()) {
    const Heap& heap = stock.store().heap(zone);
    for (const LaneId lane : heap.lanes()) visit(zone, heap, lane, is_held(lane));
  }
  for (const StreamCache& cache : stock.caches().all()) visit(Zone::small, cache.heap, no_lane, is_held(cache.lane));
}

}  // namespace

std::vector<Zone> all_zones(const Store& store) {
  std::vector<Zone> zones = store.zones();
  zones.push_back(Zone::stitched);
  return zones;
}

void for_each_piece(const Stock& stock, const std::function<void(Zone, const Piece&)>& visit) {
  for (const Zone zone : all_zones(stock.store())) {
    const bool of_caches = zone == Zone::small && stock.caches().enabled();
    const Piece::State elsewhere = of_caches ? Piece::State::live : Piece::State::lent;
    stock.store().heap(zone).for_each([&](const Piece& piece) {
      if (piece.state != elsewhere) visit(zone, piece);
    });
  }
  for (const StreamCache& cache : stock.caches().all()) {
    cache.heap.for_each([&](const Piece& piece) { visit(Zone::small, piece); });
  }
}

std::vector<Stretch> find_held_by_graphs(const Stock& stock) {
  std::vector<Stretch> found;
  for_each_shelf(stock, [&](Zone zone, const Heap& heap, LaneId shelf, bool held) {
    if (!held || heap.free_bytes(shelf) == 0) return;
    for (const Piece* piece : heap.free_pieces(shelf)) found.push_back({{zone, piece->offset}, piece->size});
  });
  return found;
}

Census count_frozen(const Stock& stock) {
  Census census{.small = stock.account(Zone::small), .large = stock.account(Zone::large)};
  Ledger& ledger = census.ledger;
  for_each_shelf(stock, [&](Zone /*zone*/, const Heap& heap, LaneId shelf, bool held) {
    (held ? ledger.pending : ledger.cached) += heap.free_bytes(shelf);
    if (!held) census.largest_hole = std::max(census.largest_hole, heap.largest_free(shelf));
  });
  for (const StreamCache& cache : stock.caches().all()) {
    census.small += cache.account;
    ledger.cached += cache.spares.bytes();
  }
  ledger.reserved = stock.store().reserved();
  ledger.requested = census.small.requested + census.large.requested;
  ledger.padding = census.small.padding + census.large.padding;
  ledger.pending += census.small.pending + census.large.pending;
  return census;
}

Census take_census(const Stock& stock) {
  const auto locks = stock.caches().lock_all();
  return count_frozen(stock);
}

std::vector<Owner> find_owners(const Stock& stock) {
  std::map<std::pair<std::string_view, ScopePath>, Owner> by_name;
  {
    const auto locks = stock.caches().lock_all();
    for_each_piece(stock, [&](Zone /*zone*/, const Piece& piece) {
      if (piece.state != Piece::State::live) return;
      Owner& owner = by_name[{piece.tenant.label.text(), piece.tenant.scope}];
      owner.bytes += piece.tenant.requested;
      ++owner.blocks;
    });
  }

  std::vector<Owner> owners;
  owners.reserve(by_name.size());
  for (const auto& [name, owner] : by_name) owners.push_back({name.first, name.second, owner.bytes, owner.blocks});
  std::ranges::stable_sort(owners, std::greater{}, &Owner::bytes);
  return owners;
}

void audit(const Stock& stock) {
  const auto locks = stock.caches().lock_all();
  for (const Zone zone : all_zones(stock.store())) stock.store().heap(zone).validate();
  for (const StreamCache& cache : stock.caches().all()) cache.heap.validate();

  Ledger found;
  for_each_piece(stock, [&](Zone /*zone*/, const Piece& piece) {
    if (piece.is_gap()) return;
    found.reserved += piece.size;
    if (piece.state == Piece::State::pending) found.pending += piece.size;
    if (piece.state != Piece::State::live) return;
    found.requested += piece.tenant.requested;
    found.padding += piece.size - piece.tenant.requested;
  });

  const Census census = count_frozen(stock);
  const Ledger& ledger = census.ledger;
  invariant(found.reserved == ledger.reserved, "every reserved byte is in one piece");
  invariant(found.requested == ledger.requested && found.padding == ledger.padding, "the live blocks add up");
  invariant(found.pending == census.small.pending + census.large.pending, "the pending blocks add up");
  invariant(ledger.reserved == ledger.requested + ledger.padding + ledger.pending + ledger.cached, "the ledger sums");
}

}  // namespace tidemark::detail
