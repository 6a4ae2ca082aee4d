#include "allocator/page_store.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"

namespace tidemark::detail {
namespace {

/// Live blocks never move, so they can end up scattered over far more addresses than there is memory.
constexpr std::size_t addresses_per_byte = 8;

std::size_t whole_pages(const Device& device, std::size_t limit) {
  return round_up(std::max(limit, std::size_t{1}), device.info().page_size);
}

}  // namespace

/// Pages that are mapped nowhere. Those still here at the end go back to the driver, so a failure leaks none.
class PageStore::LoosePages {
 public:
  explicit LoosePages(PageStore& store) : store_{store} {}
  LoosePages(const LoosePages&) = delete;
  LoosePages& operator=(const LoosePages&) = delete;
  ~LoosePages() {
    for (const PageHandle page : pages_) store_.device_.destroy_page(page);
    store_.reserved_ -= bytes();
  }

  std::size_t bytes() const { return pages_.size() * store_.page_; }
  void add(std::span<const PageHandle> pages) { pages_.insert(pages_.end(), pages.begin(), pages.end()); }

  void create(std::size_t bytes) {
    for (; bytes != 0; bytes -= store_.page_) {
      pages_.push_back(store_.device_.create_page());
      store_.reserved_ += store_.page_;
    }
  }

  void map(Location location, std::size_t size) {
    const std::span<const PageHandle> pages = std::span{pages_}.last(size / store_.page_);
    store_.device_.map(store_.address(location), pages);
    store_.reporter_->mapped(store_.address(location), size);
    std::ranges::copy(pages, store_.table(location, size).begin());
    pages_.resize(pages_.size() - pages.size());
  }

 private:
  PageStore& store_;
  std::vector<PageHandle> pages_;
};

PageStore::PageStore(Device& device, std::size_t limit, const events::HeapReporter* reporter)
    : Store{reporter, whole_pages(device, limit), addresses_per_byte * whole_pages(device, limit)},
      device_{device},
      page_{device.info().page_size},
      range_size_{heap(Zone::small).capacity() + heap(Zone::large).capacity()},
      base_{device.reserve_range(range_size_)} {}

PageStore::~PageStore() {
  try {
    for (const Zone zone : zones) {
      heap(zone).for_each_filled([&](std::size_t offset, std::size_t size) {
        device_.unmap(address({zone, offset}), size);
        for (const PageHandle page : table({zone, offset}, size)) device_.destroy_page(page);
      });
    }
    device_.release_range(base_, range_size_);
  } catch (const DriverShutDown&) {
    return;
  } catch (const Error& error) {
    diagnose(fmt::format("device memory stays reserved until the process ends: {}", error.what()));
  }
}

std::optional<Location> PageStore::locate(const void* address) const {
  if (!may_hold(address)) return std::nullopt;
  const Zone zone = distance(address) < start_of(Zone::large) ? Zone::small : Zone::large;
  return Location{zone, distance(address) - start_of(zone)};
}

std::span<PageHandle> PageStore::table(Location location, std::size_t size) {
  std::vector<PageHandle>& pages = tables_[static_cast<std::size_t>(location.zone)];
  pages.resize(std::max(pages.size(), (location.offset + size) / page_));
  return std::span{pages}.subspan(location.offset / page_, size / page_);
}

std::optional<Growth> PageStore::plan(Zone zone, Shape shape, LaneId lane) const {
  const Reach reach{.lanes = [lane](LaneId other) { return other == lane; }, .page_size = page_};
  const std::optional<Window> window = find_window(heap(zone), shape, reach);
  if (!window) return std::nullopt;
  return Growth{.zone = zone, .shape = shape, .bytes = window->missing, .window = *window};
}

/// Leaves out the pages under the window of `spared`.
PageStore::IdleRun PageStore::idle_run(Zone zone, Piece& piece, const Growth* spared) const {
  std::size_t start = piece.offset;
  std::size_t end = piece.end();
  // A window that needs pages reaches into a gap, so it covers an end of a piece and never just its middle.
  if (spared != nullptr && spared->zone == zone && start < spared->window.end() && spared->window.offset < end) {
    if (start < spared->window.offset) {
      end = spared->window.offset;
    } else {
      start = spared->window.end();
    }
  }
  start = round_up(start, page_);
  return {zone, &piece, start, std::max(start, round_down(end, page_)) - start};
}

/// Just `bytes` of idle pages, or all there are. Small holes go first: they are the least likely to fit a later
/// request.
std::vector<PageStore::IdleRun> PageStore::idle_runs(std::size_t bytes, const Growth* spared) const {
  std::vector<IdleRun> runs;
  bytes = round_up(bytes, page_);
  const auto add = [&](IdleRun run) {
    const std::size_t size = std::min(run.size, bytes);
    if (size != 0) runs.push_back({run.zone, run.piece, run.offset + run.size - size, size});
    bytes -= size;
  };
  for (const Zone zone : zones) {
    if (heap(zone).free_bytes(no_lane) == 0) continue;
    const FreeIndex& holes = heap(zone).index(no_lane);
    for (Piece* hole = holes.best_fit(page_); hole != nullptr && bytes != 0;
         hole = holes.best_fit(hole->size, hole->end())) {
      add(idle_run(zone, *hole, spared));
    }
    Piece* frontier = heap(zone).frontier();
    if (frontier != nullptr && frontier->stamp.lane == no_lane) add(idle_run(zone, *frontier, spared));
  }
  return runs;
}

std::size_t PageStore::idle_bytes(const Growth& growth) const {
  std::size_t bytes = 0;
  for (const IdleRun& run : idle_runs(growth.bytes, &growth)) bytes += run.size;
  return bytes;
}

void PageStore::unmap_idle(std::size_t bytes, const Growth* spared, LoosePages& into) {
  for (const auto& [zone, piece, offset, size] : idle_runs(bytes, spared)) {
    device_.unmap(address({zone, offset}), size);
    reporter_->unmapped(address({zone, offset}), size);
    into.add(table({zone, offset}, size));
    heap(zone).vacate(*piece, offset, size);
  }
}

Piece& PageStore::grow(const Growth& growth, std::size_t recycle) {
  const Window& window = growth.window;
  std::vector<std::pair<std::size_t, std::size_t>> gaps;
  for (const Piece* piece = window.first; piece->offset < window.end(); piece = piece->after) {
    if (!piece->is_gap()) continue;
    const std::size_t start = std::max(piece->offset, round_down(window.offset, page_));
    gaps.emplace_back(start, std::min(piece->end(), round_up(window.end(), page_)) - start);
    if (piece->end() >= window.end()) break;  // the last gap has nothing after it
  }

  // New pages come first, so that nothing has been unmapped in vain if the driver refuses them.
  LoosePages pages{*this};
  recycle = round_up(recycle, page_);
  pages.create(growth.bytes - recycle);
  unmap_idle(recycle, &growth, pages);
  invariant(pages.bytes() == growth.bytes, "the idle pages that were counted can be had");

  Piece* near = window.first;
  for (const auto& [offset, size] : gaps) {
    pages.map({growth.zone, offset}, size);
    near = &heap(growth.zone).fill(offset, size);
  }
  remapped_pages_ += recycle / page_;
  return heap(growth.zone).take_at(*near, window.offset, window.size);
}

void PageStore::shrink(std::size_t bytes) {
  LoosePages pages{*this};
  unmap_idle(bytes, nullptr, pages);
}

}  // namespace tidemark::detail
