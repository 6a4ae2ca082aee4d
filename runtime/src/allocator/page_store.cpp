#include "allocator/page_store.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/invariant.hpp"
#include "tidemark/saturating.hpp"

namespace tidemark::detail {

PageStore::PageStore(Device& device, const Policy& policy, const events::HeapReporter* reporter)
    : PageStore{device, policy, std::min(policy.limit, device.free_bytes()), reporter} {}

PageStore::PageStore(Device& device, const Policy& policy, std::size_t room, const events::HeapReporter* reporter)
    : BackingStore{reporter, AddressSpace::capacities_for(device, policy.limit + policy.overflow),
                   PageSupply::large_page_for(device, room)},
      device_{device},
      overflow_{policy.overflow},
      limit_{policy.limit + overflow_},
      page_{device.info().page_size},
      supply_{device, holdings_, room, overflow_},
      addresses_{device,
                 limit_,
                 {heap(Zone::small).capacity(), heap(Zone::large).capacity(), heap(Zone::stitched).capacity()}} {
  range_ = addresses_.named_zones();
  large_zone_ = addresses_.range_of(Zone::large);
  scattered_ = false;
}

PageStore::~PageStore() {
  try {
    stitcher_.forget_all();
    UnmappedPages pages{supply_};
    for (const Zone zone : zones()) {
      while (!table(zone).empty()) unmap(zone, table(zone).first_run(), pages);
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
  limit_ = std::max(limit_, limit + overflow_);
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
  return pages_of(zone).inside({start, std::max(start, end) - start});
}

/// The fewest idle pages that hold `bytes`, or all there are. Small holes go first: they are the least likely to fit a
/// later request.
std::vector<PageStore::IdlePages> PageStore::idle_runs(std::size_t bytes, const Growth* spared) const {
  std::vector<IdlePages> runs;
  const auto add = [&](Zone zone, Span& span) {
    const PageRun run = pages_of(zone).top(idle_run(zone, span, spared), bytes);
    if (run.size != 0) runs.push_back({zone, &span, run});
    bytes = sub_sat(bytes, run.size);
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
  for (const IdlePages& idle : idle_runs(bytes, spared)) vacate(idle, into);
}

bool PageStore::is_asleep_at(Zone zone, std::size_t offset) const {
  if (!tables_.contains(zone)) return false;
  const auto page = pages_of(zone).pages().find(offset);
  return page != pages_of(zone).pages().end() && page->second.use == PageUse::asleep;
}

void PageStore::drop_idle_special() {
  UnmappedPages dropped{supply_};
  for (const Zone zone : zones()) {
    if (!table(zone).has_special()) continue;
    for (Span* hole : heap(zone).free_spans(no_timeline, page_)) {
      // What is above a vacated page stays the same span.
      for (const PageRun page : table(zone).special_inside({hole->offset, hole->size})) {
        vacate({zone, hole, page}, dropped);
        if (dropped.pages().back().on_host) ++dropped_host_pages_;
      }
    }
  }
}

void PageStore::vacate(const IdlePages& idle, UnmappedPages& into) {
  const auto& [zone, span, run] = idle;
  unmap(zone, run, into);
  reporter_->unmapped(address({zone, run.offset}), run.size);
  heap(zone).vacate(*span, run.offset, run.size);
}

/// The run is all asleep, or none of it.
void PageStore::unmap(Zone zone, PageRun run, UnmappedPages& into) {
  if (zone == Zone::large) stitcher_.forget(run);
  if (table(zone).use_at(run.offset) != PageUse::asleep) device_.unmap(address({zone, run.offset}), run.size);
  table(zone).collect(run, into.pages());
  table(zone).remove(run);
}

/// Maps all of `pages`, which are of one use, and returns the free span that has them.
Span& PageStore::fill(Zone zone, PageRun gap, UnmappedPages& pages) {
  std::byte* const start = address({zone, gap.offset});
  map_pages(device_, start, pages.pages());
  reporter_->mapped(start, gap.size);
  if (pages.pages().front().on_host) reporter_->relocated(start, gap.size, Residency::host);
  table(zone).add(gap.offset, std::exchange(pages.pages(), {}));
  return heap(zone).fill(gap.offset, gap.size);
}

/// Rounds growth at the end of the large zone up to whole pages of the credit.
std::size_t PageStore::bytes_ahead(const Growth& growth, PageRun last_gap) const {
  const std::size_t page = supply_.credited_page();
  if (page == 0 || growth.zone != Zone::large || last_gap.offset != large_zone_end()) return 0;
  const std::size_t expected = sub_sat(expected_end_, last_gap.end());
  return std::min({round_up(last_gap.size, page) - last_gap.size, expected, growth.optional});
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

  const std::size_t ahead = gaps.empty() ? 0 : bytes_ahead(growth, gaps.back());
  if (ahead != 0) gaps.back().size += ahead;
  std::size_t for_device = growth.bytes + ahead - growth.on_host;

  // New pages come first, so that nothing has been unmapped in vain if the driver refuses them.
  UnmappedPages pages{supply_};
  recycle = round_up(recycle, page_);
  pages.create(PageUse::pooled, for_device - recycle);
  const std::size_t created = pages.pages().size();
  unmap_idle(recycle, &growth, pages);
  invariant(pages.bytes() >= for_device, "the idle pages that were counted can be had");
  const std::size_t recycled = pages.pages().size() - created;

  pages.sort();
  Span* near = window.first;
  for (const PageRun gap : gaps) {
    const PageRun lower{gap.offset, std::min(gap.size, for_device)};
    const PageRun upper{lower.end(), gap.size - lower.size};
    for_device -= lower.size;
    UnmappedPages chosen{supply_};
    pages.fill(chosen, lower.size);
    if (lower.size != 0) near = &fill(growth.zone, lower, chosen);
    chosen.create(PageUse::host, upper.size);
    if (upper.size != 0) near = &fill(growth.zone, upper, chosen);
  }
  count_remapped(recycled);
  return heap(growth.zone).take_at(*near, window.offset, window.size);
}

void PageStore::shrink(std::size_t bytes) {
  drop_idle_special();
  UnmappedPages pages{supply_};
  unmap_idle(bytes, nullptr, pages);
  release_empty_zones();
}

}  // namespace tidemark::detail
