#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "tidemark/device.hpp"
#include "tidemark/saturating.hpp"

namespace tidemark::detail {

/// A stretch of a zone's offsets.
struct PageRun {
  std::size_t offset = 0;
  std::size_t size = 0;

  std::size_t end() const { return offset + size; }
};

/// What two runs have in common, which may be nothing.
inline PageRun intersection(PageRun a, PageRun b) {
  const std::size_t start = std::max(a.offset, b.offset);
  return {start, sub_sat(std::min(a.end(), b.end()), start)};
}

/// All but the first are *special*. A special page is destroyed once it is idle, and never remapped under a request.
enum class PageUse : std::uint8_t {
  pooled,
  dedicated,  ///< on the device and of any size, as it lies within one block and so can strand nothing
  host,
  asleep,  ///< it stands in for pages that the driver has been given back, and is not mapped
};

constexpr Residency residency_of(PageUse use) {
  if (use == PageUse::asleep) return Residency::asleep;
  return use == PageUse::host ? Residency::host : Residency::device;
}

struct PoolPage : Page {
  PageUse use = PageUse::pooled;
};

inline void map_pages(Device& device, std::byte* start, std::span<const PoolPage> pages) {
  device.map(start, std::vector<Page>{pages.begin(), pages.end()});
}

/// The pages of one zone. They differ in size, and each is mapped, moved and given back only whole.
class PageTable {
 public:
  bool empty() const { return pages_.empty(); }

  void add(std::size_t offset, std::span<const PoolPage> pages) {
    for (const PoolPage& page : pages) {
      pages_.emplace(offset, page);
      if (page.use != PageUse::pooled) special_.insert(offset);
      offset += page.bytes;
    }
  }

  /// Appends the pages of a run of whole ones to `into`.
  void collect(PageRun run, std::vector<PoolPage>& into) const {
    for (auto page = pages_.find(run.offset); page != pages_.end() && page->first < run.end(); ++page) {
      into.push_back(page->second);
    }
  }

  void remove(PageRun run) {
    pages_.erase(pages_.find(run.offset), pages_.lower_bound(run.end()));
    special_.erase(special_.lower_bound(run.offset), special_.lower_bound(run.end()));
  }

  /// By offset.
  const std::map<std::size_t, PoolPage>& pages() const { return pages_; }
  /// Of the page that has the byte at `offset`.
  PageUse use_at(std::size_t offset) const { return std::prev(pages_.upper_bound(offset))->second.use; }
  /// The lowest neighbouring pages of one use. There must be a page.
  PageRun first_run() const {
    PageRun run{pages_.begin()->first};
    for (const auto& [offset, page] : pages_) {
      if (offset != run.end() || page.use != pages_.begin()->second.use) break;
      run.size += page.bytes;
    }
    return run;
  }
  bool has_special() const { return !special_.empty(); }
  /// The special pages that lie wholly within a stretch, the lowest first.
  std::vector<PageRun> special_inside(PageRun stretch) const {
    std::vector<PageRun> found;
    for (auto next = special_.lower_bound(stretch.offset); next != special_.end(); ++next) {
      const PageRun page = page_from(*next);
      if (page.end() > stretch.end()) break;
      found.push_back(page);
    }
    return found;
  }

  /// The pages that lie wholly within a mapped stretch. There may be none.
  PageRun inside(PageRun stretch) const {
    if (stretch.size == 0) return stretch;
    const std::size_t start = boundary_above(stretch.offset);
    const std::size_t end = boundary_below(stretch.end());
    return {start, end > start ? end - start : 0};
  }

  /// The fewest pages from the top of a run of whole ones that hold `bytes`, or all of them.
  PageRun top(PageRun run, std::size_t bytes) const {
    if (bytes >= run.size) return run;
    const std::size_t start = boundary_below(run.end() - bytes);
    return {start, run.end() - start};
  }
  /// The same from its bottom.
  PageRun bottom(PageRun run, std::size_t bytes) const {
    return bytes >= run.size ? run : PageRun{run.offset, boundary_above(run.offset + bytes) - run.offset};
  }

 private:
  /// The last page that starts no later than `offset`.
  PageRun page_from(std::size_t offset) const {
    const auto& [start, page] = *std::prev(pages_.upper_bound(offset));
    return {start, page.bytes};
  }
  std::size_t boundary_above(std::size_t offset) const {
    const PageRun page = page_from(offset);
    return page.offset == offset ? offset : page.end();
  }
  std::size_t boundary_below(std::size_t offset) const {
    const PageRun page = page_from(offset);
    return page.end() == offset ? offset : page.offset;
  }

  std::map<std::size_t, PoolPage> pages_;
  std::set<std::size_t> special_;  // their offsets
};

}  // namespace tidemark::detail
