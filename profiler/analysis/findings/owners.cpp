#include "tidemark/recording/owners.hpp"

#include <algorithm>
#include <map>

#include "analysis/reader/numbers.hpp"

namespace tidemark::recording {
namespace {

/// Ties stay in the order of their sites, so that a table does not flicker.
std::vector<Owner> most_bytes_first(std::vector<Owner> owners) {
  std::ranges::stable_sort(owners, std::greater{}, &Owner::bytes);
  return owners;
}

}  // namespace

std::vector<Holding> holdings_in(const HeapModel& model, std::span<const HeapId> heaps) {
  std::vector<Holding> holdings;
  for (const HeapId heap : heaps) {
    model.for_each_block(heap, [&holdings](const Block& held) {
      if (held.pending) return;
      const auto index = static_cast<std::size_t>(held.block.origin);
      if (index >= holdings.size()) holdings.resize(index + 1);
      holdings[index].origin = held.block.origin;
      add_to(holdings[index].bytes, held.block.bytes);
      ++holdings[index].blocks;
    });
  }
  std::erase_if(holdings, [](const Holding& holding) { return holding.blocks == 0; });
  return holdings;
}

std::vector<Owner> owners(const HeapModel& model, std::optional<HeapId> heap) {
  if (heap) return owners_in(model, {&*heap, 1});
  std::vector<HeapId> all;
  for (const HeapFigures& figures : model.heaps()) all.push_back(figures.heap.id);
  return owners_in(model, all);
}

std::vector<Owner> owners_in(const HeapModel& model, std::span<const HeapId> heaps) {
  struct Sum {
    Holding all;
    Holding largest;
  };
  std::map<Site, Sum> by_site;
  for (const Holding& holding : holdings_in(model, heaps)) {
    Sum& sum = by_site[site_of(model, holding.origin)];
    if (sum.all.blocks == 0 || holding.bytes > sum.largest.bytes) sum.largest = holding;
    add_to(sum.all.bytes, holding.bytes);
    sum.all.blocks += holding.blocks;
  }

  std::vector<Owner> found;
  found.reserve(by_site.size());
  for (const auto& [site, sum] : by_site) {
    found.push_back({site, sum.largest.origin, static_cast<std::int64_t>(sum.all.bytes),
                     static_cast<std::int64_t>(sum.all.blocks)});
  }
  return most_bytes_first(std::move(found));
}

std::vector<Owner> growth(const std::vector<Owner>& before, const std::vector<Owner>& after) {
  std::map<Site, Owner> by_site;
  for (const Owner& owner : after) by_site.emplace(owner.site, owner);
  for (const Owner& owner : before) {
    Owner& change = by_site.try_emplace(owner.site, Owner{.site = owner.site}).first->second;
    change.bytes -= owner.bytes;
    change.blocks -= owner.blocks;
  }

  std::vector<Owner> changes;
  for (auto& [site, change] : by_site) {
    if (change.bytes != 0 || change.blocks != 0) changes.push_back(std::move(change));
  }
  return most_bytes_first(std::move(changes));
}

}  // namespace tidemark::recording
