#include "allocator/stitcher.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "tidemark/saturating.hpp"

#include "allocator/page_supply.hpp"

namespace tidemark::detail {
namespace {

/// A block of many holes is unlikely ever to find them all free together again.
constexpr std::size_t max_runs = 32;
/// Every large miss looks through them.
constexpr std::size_t max_aliases = 4096;

}  // namespace

std::vector<Span*> Stitcher::holes(TimelineId timeline) const {
  const Heap& heap = store_.heap(Zone::large);
  std::vector<Span*> found = heap.free_spans(no_timeline, page_);
  if (timeline != no_timeline) std::ranges::copy(heap.free_spans(timeline, page_), std::back_inserter(found));
  std::ranges::sort(found, {}, &Span::offset);
  return found;
}

PageRun Stitcher::usable_pages(PageRun stretch) const {
  const PageRun run = pages_.inside(stretch);
  return pages_.special_inside(run).empty() ? run : PageRun{run.offset};
}

Span* Stitcher::take(std::size_t size, TimelineId timeline) {
  if (table_.aliases().empty()) return nullptr;
  const std::vector<Span*> free = holes(timeline);
  PageRun places;  // the free stretch that the search is in
  std::vector<Piece> pieces;
  for (const auto& [start, alias] : table_.aliases()) {
    auto hole = std::ranges::upper_bound(free, alias.run.offset, {}, &Span::end);
    for (; hole != free.end() && (*hole)->offset < alias.run.end(); ++hole) {
      const PageRun run = usable_pages(intersection(alias.run, {(*hole)->offset, (*hole)->size}));
      if (run.size == 0) continue;
      if (const std::size_t place = start + (run.offset - alias.run.offset); place != places.end()) {
        places = {place};
        pieces.clear();
      }
      places.size += pieces.emplace_back(Piece{*hole, pages_.bottom(run, size - places.size)}).run.size;
      if (places.size >= size) return &borrow(places.offset, pieces);
    }
  }
  return nullptr;
}

Span& Stitcher::borrow(std::size_t place, std::span<const Piece> pieces) {
  std::vector<Span*>& borrowed = borrowed_[place];
  std::size_t bytes = 0;
  for (const auto& [hole, run] : pieces) {
    borrowed.push_back(&store_.heap(Zone::large).lend(*hole, run.offset, run.size));
    store_.reporter().unmapped(store_.address({Zone::large, run.offset}), run.size);
    bytes += run.size;
  }
  store_.reporter().mapped(store_.address({Zone::stitched, place}), bytes);
  Heap& heap = store_.heap(Zone::stitched);
  return heap.take_at(heap.fill(place, bytes), place, bytes);
}

std::optional<Stitcher::Plan> Stitcher::plan(std::size_t size, TimelineId timeline) const {
  const std::size_t most_rounding = PageSupply::largest_multiple * store_.largest_page();
  const std::optional<std::size_t> place = table_.room_for(size + most_rounding);
  if (!place || size > credit_ || table_.aliases().size() >= max_aliases) return std::nullopt;

  std::vector<PageRun> runs;
  for (const Span* hole : holes(timeline)) runs.push_back(usable_pages({hole->offset, hole->size}));
  std::ranges::stable_sort(runs, std::greater{}, &PageRun::size);
  runs.resize(std::min(runs.size(), max_runs));

  Plan plan{.place = *place};
  for (const PageRun run : runs) {
    if (plan.bytes >= size || run.size == 0) break;
    plan.bytes += plan.runs.emplace_back(pages_.top(run, size - plan.bytes)).size;
  }
  return plan;
}

std::size_t Stitcher::map(const Plan& plan) {
  const std::size_t pages = table_.add(plan.place, plan.runs);
  credit_ = sub_sat(credit_, plan.bytes);
  return pages;
}

void Stitcher::forget(PageRun run) {
  table_.forget(run, alias_of(run.offset));
  credit_ = std::min(credit_ + run.size, store_.heap(Zone::stitched).capacity());
}

std::vector<Span*> Stitcher::unstitch(Span& block) {
  const PageRun places{block.offset, block.size};
  Heap& heap = store_.heap(Zone::stitched);
  heap.vacate(heap.release(block, SyncPoint{}), places.offset, places.size);
  store_.reporter().unmapped(store_.address({Zone::stitched, places.offset}), places.size);
  std::vector<Span*> borrowed = std::move(borrowed_.extract(places.offset).mapped());
  for (const Span* span : borrowed) store_.reporter().mapped(store_.address({Zone::large, span->offset}), span->size);
  return borrowed;
}

std::optional<std::size_t> Stitcher::alias_of(std::size_t offset) const {
  for (const auto& [start, borrowed] : borrowed_) {
    for (std::size_t place = start; const Span* span : borrowed) {
      if (offset - span->offset < span->size) return place + (offset - span->offset);
      place += span->size;
    }
  }
  return std::nullopt;
}

PageRun Stitcher::places_of_lent(PageRun run) const {
  return {alias_of(run.offset).value(), run.size};  // NOLINT(bugprone-unchecked-optional-access): it is lent
}

}  // namespace tidemark::detail
