#include "allocator/page_store.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/invariant.hpp"
#include "tidemark/units.hpp"

namespace tidemark::detail {
namespace {

/// Large pages add up to at most this fraction of the memory that the pool can get. With the rounding of a request,
/// that keeps what is out of its reach under 2%.
constexpr std::size_t large_page_share = 64;

std::size_t choose_largest_page(const Device& device, std::size_t room) {
  return std::max(device.info().page_size, std::min(std::bit_floor(room / 2048), 32_MiB));
}

}  // namespace

/// Pages that are mapped nowhere. Those still here at the end go back to the driver, so a failure leaks none.
class PageStore::UnmappedPages {
 public:
  explicit UnmappedPages(PageStore& store) : store_{store} {}
  UnmappedPages(const UnmappedPages&) = delete;
  UnmappedPages& operator=(const UnmappedPages&) = delete;
  ~UnmappedPages() {
    for (const Page& page : pages_) destroy(page);
  }

  std::vector<Page>& pages() { return pages_; }

  void create(std::size_t bytes) {
    while (bytes != 0) bytes -= pages_.emplace_back(create_one(bytes)).bytes;
  }

  /// Prepares for `map`, which takes from the back. Pages of one size keep their order, so that a host device can map
  /// neighbours with one call.
  void sort() {
    std::ranges::reverse(pages_);
    std::ranges::stable_sort(pages_, {}, &Page::bytes);
  }

  /// Fills the run with the largest pages that fit. One that is too large is exchanged, so the total never rises.
  void map(Zone zone, PageRun run) {
    UnmappedPages chosen{store_};
    for (std::size_t left = run.size; left != 0; left -= chosen.pages_.back().bytes) {
      if (const auto larger = std::ranges::upper_bound(pages_, left, {}, &Page::bytes); larger != pages_.begin()) {
        chosen.pages_.push_back(take(std::prev(larger)));
      } else {
        if (!pages_.empty()) destroy(take(larger));
        chosen.pages_.push_back(create_one(left));
      }
    }
    std::byte* const start = store_.address({zone, run.offset});
    store_.device_.map(start, chosen.pages_);
    store_.reporter_->mapped(start, run.size);
    store_.table(zone).add(run.offset, std::exchange(chosen.pages_, {}));
  }

 private:
  Page take(std::vector<Page>::iterator place) {
    const Page page = *place;
    pages_.erase(place);
    return page;
  }

  Page create_one(std::size_t at_most) {
    const std::size_t bytes = std::min(at_most, store_.largest_page());
    const Page page = store_.device_.create_page(bytes <= store_.large_page_budget_ ? bytes : store_.page_);
    store_.reserved_ += page.bytes;
    if (page.bytes > store_.page_) store_.large_page_budget_ -= page.bytes;
    return page;
  }

  void destroy(Page page) {
    store_.device_.destroy_page(page);
    store_.reserved_ -= page.bytes;
    if (page.bytes > store_.page_) store_.large_page_budget_ += page.bytes;
  }

  PageStore& store_;
  std::vector<Page> pages_;
};

PageStore::PageStore(Device& device, const Policy& policy, const events::HeapReporter* reporter)
    : PageStore{device, policy.limit, std::min(policy.limit, device.free_bytes()), reporter} {}

PageStore::PageStore(Device& device, std::size_t limit, std::size_t room, const events::HeapReporter* reporter)
    : BackingStore{reporter, AddressSpace::capacities_for(device, limit), choose_largest_page(device, room)},
      device_{device},
      limit_{limit},
      page_{device.info().page_size},
      large_page_budget_{room / large_page_share},
      addresses_{device,
                 limit,
                 {heap(Zone::small).capacity(), heap(Zone::large).capacity(), heap(Zone::stitched).capacity()}} {
  range_ = addresses_.named_zones();
  large_zone_ = addresses_.range_of(Zone::large);
  scattered_ = false;
}

PageStore::~PageStore() {
  try {
    UnmappedPages pages{*this};
    for (const Zone zone : zones()) {
      heap(zone).for_each_filled([&](std::size_t offset, std::size_t size) { unmap(zone, {offset, size}, pages); });
    }
    addresses_.release_all();
  } catch (const DriverShutDown&) {
    return;
  } catch (const Error& error) {
    diagnose(fmt::format("device memory stays reserved until the process ends: {}", error.what()));
  }
}

std::vector<Zone> PageStore::zones_for(Zone zone, BlockShape shape) const {
  return zone == Zone::small ? std::vector{zone} : addresses_.zones_for(shape.size);
}

std::optional<Growth> PageStore::plan(Zone zone, BlockShape shape, TimelineId timeline, Effort effort) const {
  const SearchScope scope{
      .timelines = [timeline](TimelineId other) { return other == timeline; }, .page_size = page_, .effort = effort};
  std::optional<Growth> best;
  for (const Zone candidate : zones_for(zone, shape)) {
    const std::optional<Window> window = find_window(heap(candidate), shape, scope);
    if (window && (!best || window->missing < best->bytes)) {
      best = Growth{.zone = candidate, .shape = shape, .bytes = window->missing, .window = *window};
    }
  }
  return best;
}

bool PageStore::add_addresses(Zone zone, BlockShape shape) {
  if (zone == Zone::small) return false;
  release_empty_zones();
  const std::optional<Zone> added = addresses_.add_zone(shape.size);
  if (!added) return false;
  add_zone(*added, addresses_.range_of(*added).size());
  tables_.try_emplace(*added);
  return true;
}

void PageStore::allow(std::size_t limit) {
  limit_ = std::max(limit_, limit);
  addresses_.set_limit(limit_);
}

bool PageStore::small_zone_is_full() const {
  const Heap& small = heap(Zone::small);
  return small.capacity() < limit_ && small.gaps().begin()->second->offset == small.capacity();
}

void PageStore::release_empty_zones() {
  for (const Zone zone : std::vector{zones()}) {
    if (zone <= Zone::stitched || !table(zone).empty()) continue;
    addresses_.release_zone(zone);
    remove_zone(zone);
    tables_.erase(zone);
  }
}

/// Leaves out the pages under the window of `spared`.
PageRun PageStore::idle_run(Zone zone, const Span& span, const Growth* spared) const {
  std::size_t start = span.offset;
  std::size_t end = span.end();
  // A window that needs pages reaches into a gap, so it covers an end of a span and never just its middle.
  if (spared != nullptr && spared->zone == zone && start < spared->window.end() && spared->window.offset < end) {
    if (start < spared->window.offset) {
      end = spared->window.offset;
    } else {
      start = spared->window.end();
    }
  }
  return table(zone).inside({start, std::max(start, end) - start});
}

/// The fewest idle pages that hold `bytes`, or all there are. Small holes go first: they are the least likely to fit a
/// later request.
std::vector<PageStore::IdlePages> PageStore::idle_runs(std::size_t bytes, const Growth* spared) const {
  std::vector<IdlePages> runs;
  const auto add = [&](Zone zone, Span& span) {
    const PageRun run = table(zone).top(idle_run(zone, span, spared), bytes);
    if (run.size != 0) runs.push_back({zone, &span, run});
    bytes -= std::min(run.size, bytes);
  };
  for (const Zone zone : zones()) {
    if (heap(zone).free_bytes(no_timeline) == 0) continue;
    const FreeIndex& holes = heap(zone).index(no_timeline);
    for (Span* hole = holes.best_fit(page_); hole != nullptr && bytes != 0;
         hole = holes.best_fit(hole->size, hole->end())) {
      add(zone, *hole);
    }
    Span* frontier = heap(zone).frontier();
    if (frontier != nullptr && frontier->sync_point.timeline == no_timeline) add(zone, *frontier);
  }
  return runs;
}

std::size_t PageStore::idle_bytes(const Growth& growth) const {
  std::size_t bytes = 0;
  for (const IdlePages& idle : idle_runs(growth.bytes, &growth)) bytes += idle.run.size;
  return bytes;
}

void PageStore::unmap_idle(std::size_t bytes, const Growth* spared, UnmappedPages& into) {
  for (const auto& [zone, span, run] : idle_runs(bytes, spared)) {
    unmap(zone, run, into);
    reporter_->unmapped(address({zone, run.offset}), run.size);
    heap(zone).vacate(*span, run.offset, run.size);
  }
}

void PageStore::unmap(Zone zone, PageRun run, UnmappedPages& into) {
  if (zone == Zone::large) stitcher_.forget(run);
  device_.unmap(address({zone, run.offset}), run.size);
  table(zone).collect(run, into.pages());
  table(zone).remove(run);
}

Span& PageStore::grow(const Growth& growth, std::size_t recycle) {
  const Window& window = growth.window;
  std::vector<PageRun> gaps;
  for (const Span* span = window.first; span->offset < window.end(); span = span->after) {
    if (!span->is_gap()) continue;
    const std::size_t start = std::max(span->offset, round_down(window.offset, page_));
    gaps.push_back({start, std::min(span->end(), round_up(window.end(), page_)) - start});
    if (span->end() >= window.end()) break;  // the last gap has nothing after it
  }

  // New pages come first, so that nothing has been unmapped in vain if the driver refuses them.
  UnmappedPages pages{*this};
  recycle = round_up(recycle, page_);
  pages.create(growth.bytes - recycle);
  const std::size_t created = pages.pages().size();
  unmap_idle(recycle, &growth, pages);
  invariant(total_bytes(pages.pages()) >= growth.bytes, "the idle pages that were counted can be had");
  const std::size_t recycled = pages.pages().size() - created;

  pages.sort();
  Span* near = window.first;
  for (const PageRun gap : gaps) {
    pages.map(growth.zone, gap);
    near = &heap(growth.zone).fill(gap.offset, gap.size);
  }
  count_remapped(recycled);
  return heap(growth.zone).take_at(*near, window.offset, window.size);
}

void PageStore::shrink(std::size_t bytes) {
  UnmappedPages pages{*this};
  unmap_idle(bytes, nullptr, pages);
  release_empty_zones();
}

}  // namespace tidemark::detail
