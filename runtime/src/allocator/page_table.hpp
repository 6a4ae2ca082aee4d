#pragma once

#include <cstddef>
#include <iterator>
#include <map>
#include <span>
#include <vector>

#include "tidemark/device.hpp"

namespace tidemark::detail {

/// A stretch of a zone's offsets.
struct PageRun {
  std::size_t offset = 0;
  std::size_t size = 0;

  std::size_t end() const { return offset + size; }
};

/// The pages that are mapped in one zone. They differ in size, and each is mapped, moved and given back only whole.
class PageTable {
 public:
  bool empty() const { return pages_.empty(); }

  void add(std::size_t offset, std::span<const Page> pages) {
    for (const Page& page : pages) {
      pages_.emplace(offset, page);
      offset += page.bytes;
    }
  }

  /// Appends the pages of a run of whole ones to `into`.
  void collect(PageRun run, std::vector<Page>& into) const {
    for (auto page = pages_.find(run.offset); page != pages_.end() && page->first < run.end(); ++page) {
      into.push_back(page->second);
    }
  }

  void remove(PageRun run) { pages_.erase(pages_.find(run.offset), pages_.lower_bound(run.end())); }

  /// The pages that lie wholly within a mapped stretch. There may be none.
  PageRun inside(PageRun stretch) const {
    if (stretch.size == 0) return stretch;
    const std::size_t start = boundary_above(stretch.offset);
    const std::size_t end = boundary_below(stretch.end());
    return {start, end > start ? end - start : 0};
  }

  /// The size of the page that starts a run.
  std::size_t first_page(PageRun run) const { return pages_.at(run.offset).bytes; }

  /// The fewest pages from the top of a run of whole ones that hold `bytes`, or all of them.
  PageRun top(PageRun run, std::size_t bytes) const {
    if (bytes >= run.size) return run;
    const std::size_t start = boundary_below(run.end() - bytes);
    return {start, run.end() - start};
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

  std::map<std::size_t, Page> pages_;  // by offset
};

}  // namespace tidemark::detail
