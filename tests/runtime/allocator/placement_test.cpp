#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include "tidemark/units.hpp"

#include "placement/heap.hpp"
#include "placement/window.hpp"

namespace tidemark::detail {
namespace {

constexpr std::size_t page = 8 * min_alignment;

void free_at(Heap& heap, std::size_t offset, SyncPoint sync_point) { heap.release(*heap.retire(offset), sync_point); }

/// Best fit written the obvious way: the smallest hole, the lowest first, and the end of the heap if none fits.
std::size_t naive_best_fit(const std::map<std::size_t, std::size_t>& blocks, std::size_t size) {
  std::optional<std::pair<std::size_t, std::size_t>> best;
  std::size_t end = 0;
  for (const auto& [offset, length] : blocks) {
    const std::pair hole{offset - end, end};
    if (hole.first >= size && (!best || hole < *best)) best = hole;
    end = offset + length;
  }
  return best ? best->second : end;
}

TEST(Heap, PlacesAsNaiveBestFitDoes) {
  std::mt19937_64 random{1};
  Heap heap{1024_GiB};
  heap.fill(0, 1024_GiB);
  free_at(heap, heap.take({1024_GiB}, 1)->offset, {1, 1});
  std::map<std::size_t, std::size_t> blocks;
  for (int step = 0; step < 10'000; ++step) {
    if (random() % 400 >= blocks.size()) {
      const std::size_t size = min_alignment * (1 + random() % (std::size_t{1} << random() % 20));
      const std::size_t expected = naive_best_fit(blocks, size);
      ASSERT_EQ(heap.take({size}, 1)->offset, expected) << "step " << step;
      blocks[expected] = size;
    } else {
      const auto block = std::next(blocks.begin(), static_cast<std::ptrdiff_t>(random() % blocks.size()));
      free_at(heap, block->first, {1, 1});
      blocks.erase(block);
    }
    if (step % 50 == 0) heap.validate();
  }
}

TEST(Heap, AMergedSpanKeepsTheLaterUse) {
  Heap heap{4 * page};
  heap.fill(0, 4 * page);
  for (int block = 0; block < 4; ++block) heap.take({page}, 1);
  free_at(heap, 0, {1, 7});
  free_at(heap, page, {1, 3});

  heap.reclaim_completed(1, 6);
  EXPECT_EQ(heap.take({page}, 2), nullptr);
  heap.reclaim_completed(1, 7);
  EXPECT_EQ(heap.take({2 * page}, 2)->offset, 0);
}

/// The least that any window lacks, found by trying every offset.
std::optional<std::size_t> naive_least_missing(const Heap& heap, BlockShape shape, const SearchScope& scope) {
  std::vector<const Span*> by_grain(heap.capacity() / min_alignment + 1);
  heap.for_each(
      [&](const Span& span) { std::fill_n(&by_grain[span.offset / min_alignment], span.size / min_alignment, &span); });

  std::optional<std::size_t> least;
  for (std::size_t start = 0; start + shape.size <= heap.capacity(); start += shape.alignment) {
    std::map<std::size_t, bool> gap_pages;
    bool usable = true;
    for (std::size_t offset = start; usable && offset < start + shape.size; offset += min_alignment) {
      const Span& span = *by_grain[offset / min_alignment];
      if (span.is_gap()) gap_pages[offset / page] = true;
      usable = span.is_gap() ? scope.page_size != 0
                             : span.is_free() && (span.sync_point.timeline == no_timeline ||
                                                  scope.timelines(span.sync_point.timeline));
    }
    if (usable) least = std::min(least.value_or(heap.capacity()), gap_pages.size() * page);
  }
  return least;
}

/// Live blocks, three timelines' holes, clean holes and gaps, all mixed.
void scatter(Heap& heap, std::mt19937_64& random) {
  heap.fill(0, heap.capacity());
  std::vector<std::size_t> offsets;
  while (const Span* block = heap.take({min_alignment * (1 + random() % 20)}, no_timeline))
    offsets.push_back(block->offset);
  for (const std::size_t offset : offsets) {
    const SyncPoint sync_point{static_cast<TimelineId>(random() % 4), 1};
    if (random() % 5 != 0) heap.release(*heap.retire(offset), sync_point, Heap::Merge::leave_clean);
  }
  for (Span* span : heap.free_spans(no_timeline, 2 * page)) heap.vacate(*span, round_up(span->offset, page), page);
  heap.validate();
}

TEST(Window, LacksNoMoreThanAnyOtherPlace) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937_64 random{seed};
    Heap heap{40 * page};
    scatter(heap, random);
    const BlockShape shape{min_alignment * (1 + random() % 60)};
    const SearchScope scope{.timelines = [](TimelineId timeline) { return timeline != 3; },
                            .page_size = seed % 2 * page};

    const std::optional<Window> window = find_window(heap, shape, scope);
    ASSERT_EQ(window ? std::optional{window->missing} : std::nullopt, naive_least_missing(heap, shape, scope))
        << "seed " << seed;
    if (window && window->missing == 0) {
      EXPECT_EQ(heap.take_at(*window->first, window->offset, window->size).size, shape.size);
      heap.validate();
    }
  }
}

/// 1,000 gaps of one page between live blocks. The 900th is the start of a stretch that has a free min_alignment too.
void leave_many_gaps(Heap& heap) {
  heap.fill(0, 2000 * page);
  for (std::size_t gap = 0; gap < 1000; ++gap) {
    for (const std::size_t size : {page, min_alignment, page - min_alignment}) heap.take({size}, no_timeline);
  }
  for (std::size_t offset = 0; offset < 2000 * page; offset += 2 * page) {
    heap.vacate(heap.release(*heap.retire(offset), SyncPoint{}), offset, page);
  }
  free_at(heap, 1799 * page, SyncPoint{});
}

TEST(Window, AQuickSearchOfManyGapsMakesDoWithTheLowestOrTheLast) {
  Heap heap{2010 * page};
  leave_many_gaps(heap);
  const auto offset_for = [&](std::size_t size, Effort effort) {
    const SearchScope scope{.timelines = [](TimelineId) { return true; }, .page_size = page, .effort = effort};
    return find_window(heap, {size}, scope).value_or(Window{.offset = 1}).offset;
  };
  EXPECT_EQ(offset_for(page, Effort::quick), 0);
  EXPECT_EQ(offset_for(page + min_alignment, Effort::quick), 2000 * page);
  EXPECT_EQ(offset_for(page + min_alignment, Effort::thorough), 1798 * page);

  // With no room at the end, it goes on.
  heap.take_at(heap.fill(2000 * page, 10 * page), 2000 * page, 10 * page);
  EXPECT_EQ(offset_for(page + min_alignment, Effort::quick), 1798 * page);
}

/// The most spans that a search can visit among equal holes, whose root is listed first.
std::size_t deepest_search(const std::vector<Span*>& holes) {
  std::size_t depth = 0;
  std::vector<const Span*> level{holes.front()};
  for (; !level.empty(); ++depth) {
    std::vector<const Span*> next;
    for (const Span* span : level) next.insert(next.end(), {span->left, span->right});
    std::erase(next, nullptr);
    level = std::move(next);
  }
  return depth;
}

TEST(Heap, WorkBarelyGrowsWithTheNumberOfHoles) {
  constexpr std::size_t holes = 65'536;
  Heap heap{4 * holes * page};
  heap.fill(0, 2 * holes * page);
  for (std::size_t block = 0; block < 2 * holes; ++block) heap.take({page}, 1);
  // Equal holes, freed in order, are the worst case for both the bins and the trees.
  for (std::size_t hole = 0; hole < holes; ++hole) free_at(heap, 2 * hole * page, {1, 1});

  EXPECT_LE(deepest_search(heap.free_spans(1)), 48);
  EXPECT_EQ(heap.take({page}, 1)->offset, 0);
  EXPECT_EQ(heap.take({2 * page}, 1), nullptr);
}

}  // namespace
}  // namespace tidemark::detail
