#include "tidemark/recording/owners.hpp"

#include <algorithm>
#include <map>

#include "analysis/reader/numbers.hpp"

namespace tidemark::recording {
namespace {

struct Holding {
  std::uint64_t bytes = 0;
  std::int64_t blocks = 0;
};

/// Indexed by origin. There may be millions of blocks, so no text is touched here.
std::vector<Holding> holdings_by_origin(const HeapModel& model, std::span<const HeapId> heaps) {
  std::vector<Holding> holdings;
  for (const HeapId heap : heaps) {
    model.for_each_block(heap, [&holdings](const Block& held) {
      if (held.pending) return;
      const auto index = static_cast<std::size_t>(held.block.origin);
      if (index >= holdings.size()) holdings.resize(index + 1);
      add_to(holdings[index].bytes, held.block.bytes);
      ++holdings[index].blocks;
    });
  }
  return holdings;
}

/// Ties stay in the order of their sites, so that a table does not flicker.
std::vector<Owner> most_bytes_first(std::vector<Owner> owners) {
  std::ranges::stable_sort(owners, std::greater{}, &Owner::bytes);
  return owners;
}

}  // namespace

std::vector<Owner> owners(const HeapModel& model, std::optional<HeapId> heap) {
  if (heap) return owners_in(model, {&*heap, 1});
  std::vector<HeapId> all;
  for (const HeapFigures& figures : model.heaps()) all.push_back(figures.heap.id);
  return owners_in(model, all);
}

std::vector<Owner> owners_in(const HeapModel& model, std::span<const HeapId> heaps) {
  struct Sum {
    Holding all;
    std::size_t largest = 0;  ///< the origin with the most
  };
  const std::vector<Holding> holdings = holdings_by_origin(model, heaps);
  std::map<Site, Sum> by_site;
  for (std::size_t origin = 0; origin < holdings.size(); ++origin) {
    const Holding& holding = holdings[origin];
    if (holding.blocks == 0) continue;
    Sum& sum = by_site[site_of(model, static_cast<OriginId>(origin))];
    if (sum.all.blocks == 0 || holding.bytes > holdings[sum.largest].bytes) sum.largest = origin;
    add_to(sum.all.bytes, holding.bytes);
    sum.all.blocks += holding.blocks;
  }

  std::vector<Owner> found;
  found.reserve(by_site.size());
  for (const auto& [site, sum] : by_site) {
    found.push_back(
        {site, static_cast<OriginId>(sum.largest), static_cast<std::int64_t>(sum.all.bytes), sum.all.blocks});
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
