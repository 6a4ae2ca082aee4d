#include "allocator/stitcher.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "allocator/page_supply.hpp"

namespace tidemark::detail {
namespace {

/// A block of many holes is unlikely ever to find them all free together again.
constexpr std::size_t max_runs = 8;
/// An alias maps all of its block's pages, and unmaps them again if one has to move. Beyond this many of the largest
/// size, moving just those that the block lacks is cheaper.
constexpr std::size_t max_pages = 128;
/// Moving a page costs about twice as much as mapping it again. So if half a block would move, an alias is no dearer to
/// make, and a loop pays for it once: it may then be of any size, and of this many holes.
constexpr std::size_t max_runs_to_spare_a_move = 32;
/// Every large miss looks through them.
constexpr std::size_t max_aliases = 256;

/// Of `holes`, which are in order, the one that has all of `run`. Null if none does.
Span* hole_around(const std::vector<Span*>& holes, PageRun run) {
  const auto next = std::ranges::upper_bound(holes, run.offset, {}, &Span::offset);
  return next != holes.begin() && run.end() <= (*std::prev(next))->end() ? *std::prev(next) : nullptr;
}

}  // namespace

std::vector<Span*> Stitcher::holes(TimelineId timeline) const {
  const Heap& heap = store_.heap(Zone::large);
  std::vector<Span*> found = heap.free_spans(no_timeline, device_.info().page_size);
  if (timeline != no_timeline)
    std::ranges::copy(heap.free_spans(timeline, device_.info().page_size), std::back_inserter(found));
  std::ranges::sort(found, {}, &Span::offset);
  return found;
}

Span* Stitcher::take(std::size_t size, TimelineId timeline) {
  if (aliases_.empty()) return nullptr;
  const std::vector<Span*> free = holes(timeline);
  const auto is_free = [&](PageRun run) { return hole_around(free, run) != nullptr; };
  std::pair<const std::size_t, Alias>* best = nullptr;
  for (auto& entry : aliases_) {
    const Plan& plan = entry.second.plan;
    // The block borrows all of its alias, so none will do that has a page to spare.
    if (entry.second.is_changed || plan.bytes < size || plan.bytes - size >= plan.rounding) continue;
    if (best != nullptr && best->second.plan.bytes <= plan.bytes) continue;
    if (std::ranges::all_of(plan.runs, is_free)) best = &entry;
  }
  if (best == nullptr) return nullptr;

  auto& [offset, alias] = *best;
  // Lending changes the holes, so each run's is looked up first.
  for (const PageRun run : alias.plan.runs) alias.borrowed.push_back(hole_around(free, run));
  for (std::size_t next = 0; const PageRun run : alias.plan.runs) {
    Span*& span = alias.borrowed[next++];
    span = &store_.heap(Zone::large).lend(*span, run.offset, run.size);
    store_.reporter().unmapped(store_.address({Zone::large, run.offset}), run.size);
  }
  store_.reporter().mapped(store_.address({Zone::stitched, offset}), alias.plan.bytes);
  Heap& heap = store_.heap(Zone::stitched);
  return &heap.take_at(heap.fill(offset, alias.plan.bytes), offset, alias.plan.bytes);
}

std::optional<Stitcher::Plan> Stitcher::plan(std::size_t size, TimelineId timeline, std::size_t otherwise_moved) const {
  // An alias goes only when one of its pages moves, so a few huge ones could use up the stitched zone.
  const bool spares_a_move =
      otherwise_moved >= size / 2 && aliased_bytes() + size <= store_.heap(Zone::stitched).capacity() / 2;
  if (!spares_a_move && size > max_pages * store_.largest_page()) return std::nullopt;
  const std::size_t most_rounding = PageSupply::largest_multiple * store_.largest_page();
  if (aliases_.size() == max_aliases || !room_for(size + most_rounding)) return std::nullopt;
  std::vector<PageRun> runs;
  for (const Span* hole : holes(timeline)) runs.push_back(pages_.inside({hole->offset, hole->size}));
  std::erase_if(runs, [&](PageRun run) { return !pages_.special_inside(run).empty(); });
  std::ranges::stable_sort(runs, std::greater{}, &PageRun::size);
  runs.resize(std::min(runs.size(), spares_a_move ? max_runs_to_spare_a_move : max_runs));

  Plan plan{.rounding = device_.info().page_size};
  for (const PageRun run : runs) {
    if (plan.bytes >= size || run.size == 0) break;
    plan.bytes += plan.runs.emplace_back(pages_.top(run, size - plan.bytes)).size;
  }
  if (plan.bytes >= size) plan.rounding = pages_.first_page(plan.runs.back());
  return plan;
}

std::size_t Stitcher::aliased_bytes() const {
  std::size_t bytes = 0;
  for (const auto& [offset, alias] : aliases_) bytes += alias.plan.bytes;
  return bytes;
}

std::optional<std::size_t> Stitcher::room_for(std::size_t bytes) const {
  std::size_t start = 0;
  for (const auto& [offset, alias] : aliases_) {
    if (offset - start >= bytes) break;
    start = offset + alias.plan.bytes;
  }
  if (start + bytes > store_.heap(Zone::stitched).capacity()) return std::nullopt;
  return start;
}

std::size_t Stitcher::map(const Plan& plan) {
  std::vector<PoolPage> pages;
  for (const PageRun run : plan.runs) pages_.collect(run, pages);
  const std::size_t offset = room_for(plan.bytes).value();  // NOLINT(bugprone-unchecked-optional-access): as planned
  map_pages(device_, store_.address({Zone::stitched, offset}), pages);
  aliases_.emplace(offset, Alias{.plan = plan, .mapped = {{offset, plan.bytes}}});
  return pages.size();
}

std::vector<Span*> Stitcher::unstitch(Span& block) {
  const std::size_t offset = block.offset;
  Alias& alias = aliases_.at(offset);
  Heap& heap = store_.heap(Zone::stitched);
  heap.vacate(heap.release(block, SyncPoint{}), offset, alias.plan.bytes);
  store_.reporter().unmapped(store_.address({Zone::stitched, offset}), alias.plan.bytes);
  for (const PageRun run : alias.plan.runs)
    store_.reporter().mapped(store_.address({Zone::large, run.offset}), run.size);
  return std::exchange(alias.borrowed, {});
}

bool Stitcher::Alias::is_dormant_over(PageRun run) const {
  const auto meets = [&](PageRun other) { return other.offset < run.end() && run.offset < other.end(); };
  return borrowed.empty() && std::ranges::any_of(plan.runs, meets);
}

bool Stitcher::is_captured(PageRun run, const std::function<bool(TimelineId)>& is_live) const {
  return std::ranges::any_of(aliases_, [&](const auto& entry) {
    return entry.second.is_dormant_over(run) && std::ranges::any_of(entry.second.graphs, is_live);
  });
}

void Stitcher::forget(PageRun run) {
  for (auto entry = aliases_.begin(); entry != aliases_.end();) {
    entry = entry->second.is_dormant_over(run) ? unmap(entry) : std::next(entry);
  }
}

void Stitcher::forget_all() {
  while (!aliases_.empty()) unmap(aliases_.begin());
}

Stitcher::Aliases::iterator Stitcher::unmap(Aliases::iterator alias) {
  for (auto& mapped = alias->second.mapped; !mapped.empty(); mapped.erase(mapped.begin())) {
    device_.unmap(store_.address({Zone::stitched, mapped.begin()->first}), mapped.begin()->second);
  }
  return aliases_.erase(alias);
}

std::optional<std::size_t> Stitcher::alias_of(std::size_t offset) const {
  for (const auto& [start, alias] : aliases_) {
    if (alias.borrowed.empty()) continue;
    for (std::size_t place = start; const PageRun run : alias.plan.runs) {
      if (offset - run.offset < run.size) return place + (offset - run.offset);
      place += run.size;
    }
  }
  return std::nullopt;
}

std::pair<Stitcher::Alias&, std::size_t> Stitcher::borrower_of(std::size_t offset) {
  const std::size_t place = alias_of(offset).value();  // NOLINT(bugprone-unchecked-optional-access): it is lent
  return {std::prev(aliases_.upper_bound(place))->second, place};
}

void Stitcher::unmap_part(PageRun run) {
  const auto [alias, start] = borrower_of(run.offset);
  device_.unmap(store_.address({Zone::stitched, start}), run.size);
  alias.is_changed = true;

  const std::size_t end = start + run.size;
  const auto first = std::prev(alias.mapped.upper_bound(start));
  const auto past = alias.mapped.lower_bound(end);
  const PageRun below{first->first, start - first->first};
  const PageRun above{end, std::prev(past)->first + std::prev(past)->second - end};
  alias.mapped.erase(first, past);
  for (const PageRun rest : {below, above}) {
    if (rest.size != 0) alias.mapped.emplace(rest.offset, rest.size);
  }
}

void Stitcher::map_part(PageRun run, std::span<const PoolPage> pages) {
  const auto [alias, start] = borrower_of(run.offset);
  map_pages(device_, store_.address({Zone::stitched, start}), pages);
  alias.mapped.emplace(start, run.size);
}

}  // namespace tidemark::detail
