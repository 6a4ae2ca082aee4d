#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "allocator/backing_store.hpp"
#include "allocator/page_table.hpp"

namespace tidemark::detail {

/// Makes one block out of several holes, by mapping their pages a second time, side by side, in the stitched zone.
///
/// Nothing is unmapped, so the holes may still be in use by the timeline's earlier work. They are lent to the block
/// while it lives and return to the large zone with its sync point. The second mapping, an alias, stays: a program that
/// repeats itself leaves the same holes again, and gets the same block with no driver call.
///
/// The pool's lock guards it.
class Stitcher {
 public:
  /// Holes to make a block of.
  struct Plan {
    std::vector<PageRun> runs;  ///< whole pages
    std::size_t bytes = 0;
    /// The block is smaller than `bytes` by less than this. It is the size of one of the pages, so stitching wastes no
    /// more than a large page does.
    std::size_t rounding = 0;
  };

  /// `pages` is the large zone's.
  Stitcher(Device& device, BackingStore& store, const PageTable& pages)
      : device_{device}, store_{store}, pages_{pages} {}

  /// A live block from an alias whose holes are all clean or `timeline`'s own, or null. `timeline` may be no_timeline.
  Span* take(std::size_t size, TimelineId timeline);

  /// Picks the largest holes that are clean or `timeline`'s own. They may add up to less than `size`. Nothing if there
  /// is no room for another alias, or if it would cost too much compared with remapping `otherwise_moved` bytes.
  std::optional<Plan> plan(std::size_t size, TimelineId timeline, std::size_t otherwise_moved) const;
  /// Adds an alias for `take` to find, and returns how many pages it has.
  std::size_t map(const Plan& plan);

  /// Ends a pending block, and returns the spans that it had borrowed, for the caller to free.
  std::vector<Span*> unstitch(Span& block);
  /// Unmaps the aliases of any page in `run`, unless they are blocks now. Their last blocks' work must be done, as it
  /// is if the run is clean.
  void forget(PageRun run);
  /// Unmaps every alias, for the store's end.
  void forget_all();

  /// Notes that a graph has captured a block from `take`. It goes on using the alias after the block is freed.
  void note_capture(const Span& block, TimelineId graph) { aliases_.at(block.offset).graphs.insert(graph); }
  /// Whether `forget` would unmap an alias that a graph for which `is_live` holds has captured.
  bool is_captured(PageRun run, const std::function<bool(TimelineId)>& is_live) const;

  /// The place in the stitched zone of an offset that is lent, and nothing for any other.
  std::optional<std::size_t> alias_of(std::size_t offset) const;
  /// These two change the alias of a run that lies within one lent span.
  void unmap_part(PageRun run);
  void map_part(PageRun run, std::span<const PoolPage> pages);

 private:
  struct Alias {
    Plan plan;
    std::vector<Span*> borrowed;  ///< empty unless it is a block now
    /// The sizes of its stretches that are mapped, by offset in the stitched zone. They are all of it unless it sleeps.
    std::map<std::size_t, std::size_t> mapped;
    bool is_changed = false;  ///< if so, it is not used for another block
    std::set<TimelineId> graphs;

    /// Whether it is no block now, and has any of the pages.
    bool is_dormant_over(PageRun run) const;
  };
  using Aliases = std::map<std::size_t, Alias>;  // by offset in the stitched zone

  Aliases::iterator unmap(Aliases::iterator alias);
  /// The alias that a lent offset is in, and its place there.
  std::pair<Alias&, std::size_t> borrower_of(std::size_t offset);

  /// By offset.
  std::vector<Span*> holes(TimelineId timeline) const;
  std::size_t aliased_bytes() const;
  std::optional<std::size_t> room_for(std::size_t bytes) const;

  Device& device_;
  BackingStore& store_;
  const PageTable& pages_;
  Aliases aliases_;
};

}  // namespace tidemark::detail
