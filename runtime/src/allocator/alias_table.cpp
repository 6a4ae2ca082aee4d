#include "allocator/alias_table.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace tidemark::detail {

std::optional<std::size_t> AliasTable::room_for(std::size_t bytes) const {
  const std::size_t apart = device_.info().page_size;
  std::size_t start = 0;
  for (const auto& [place, alias] : aliases_) {
    if (start + bytes + apart <= place) break;
    start = place + alias.run.size + apart;
  }
  if (start + bytes > store_.heap(Zone::stitched).capacity()) return std::nullopt;
  return start;
}

std::size_t AliasTable::add(std::size_t place, std::span<const PageRun> runs) {
  std::vector<PoolPage> pages;
  for (const PageRun run : runs) pages_.collect(run, pages);
  map_pages(device_, store_.address({Zone::stitched, place}), pages);
  for (const PageRun run : runs) aliases_.emplace(std::exchange(place, place + run.size), Alias{run});
  return pages.size();
}

std::vector<PageRun> AliasTable::places_of(PageRun run, std::optional<std::size_t> kept) const {
  std::vector<PageRun> found;
  for (const auto& [start, alias] : aliases_) {
    const PageRun common = intersection(alias.run, run);
    const std::size_t place = start + (common.offset - alias.run.offset);
    if (common.size != 0 && place - (common.offset - run.offset) != kept) found.push_back({place, common.size});
  }
  return found;
}

AliasTable::Aliases::iterator AliasTable::split_at(std::size_t place) {
  const auto next = aliases_.lower_bound(place);
  if (next == aliases_.begin()) return next;
  auto& [start, lower] = *std::prev(next);
  const std::size_t below = place - start;
  if (below >= lower.run.size) return next;
  const auto upper = aliases_.emplace_hint(next, place, lower);
  upper->second.run = {lower.run.offset + below, lower.run.size - below};
  lower.run.size = below;
  return upper;
}

std::ranges::subrange<AliasTable::Aliases::iterator> AliasTable::isolate(PageRun places) {
  return {split_at(places.offset), split_at(places.end())};
}

Alias& AliasTable::join(PageRun places) {
  const auto [first, end] = isolate(places);
  Alias& joined = first->second;
  for (auto next = std::next(first); next != end; next = aliases_.erase(next)) joined.graphs.merge(next->second.graphs);
  joined.run.size = places.size;
  return joined;
}

void AliasTable::forget(PageRun run, std::optional<std::size_t> kept) {
  for (const PageRun places : places_of(run, kept)) {
    const auto alias = isolate(places).begin();
    if (alias->second.is_mapped) unmap(places);
    aliases_.erase(alias);
  }
}

void AliasTable::forget_all() { forget({0, store_.heap(Zone::large).capacity()}, std::nullopt); }

void AliasTable::unmap(PageRun places) {
  Alias& alias = join(places);
  device_.unmap(store_.address({Zone::stitched, places.offset}), places.size);
  alias.is_mapped = false;
}

void AliasTable::map(PageRun places, std::span<const PoolPage> pages) {
  Alias& alias = join(places);
  map_pages(device_, store_.address({Zone::stitched, places.offset}), pages);
  alias.is_mapped = true;
}

void AliasTable::note_capture(PageRun places, TimelineId graph) {
  for (auto& [place, alias] : isolate(places)) alias.graphs.insert(graph);
}

bool AliasTable::is_captured(PageRun run, std::optional<std::size_t> kept,
                             const std::function<bool(TimelineId)>& is_live) const {
  return std::ranges::any_of(places_of(run, kept), [&](PageRun places) {
    return std::ranges::any_of(std::prev(aliases_.upper_bound(places.offset))->second.graphs, is_live);
  });
}

}  // namespace tidemark::detail
