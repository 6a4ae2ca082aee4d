#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "allocator/alias_table.hpp"
#include "allocator/backing_store.hpp"
#include "allocator/page_table.hpp"

namespace tidemark::detail {

/// Makes one block out of several holes, by mapping their pages a second time, side by side, in the stitched zone.
///
/// Nothing is unmapped, so the holes may still be in use by the timeline's earlier work. They are lent to the block
/// while it lives and return to the large zone with its sync point. The second mappings, or aliases, stay, and any
/// stretch of them whose pages are free can be a later block, of any size. The lowest such stretch is taken, which is
/// mostly the oldest: a program that repeats itself therefore gets the same blocks again, with no driver call.
///
/// A program that never repeats itself gains nothing from aliases, and a new one maps all of its block where a move
/// maps only what the block lacks. So aliases are paid for from a *credit*, which starts at the size of the stitched
/// zone and is refilled only by the pages that are moved or trimmed. Beyond the first credit, stitching therefore costs
/// no more than moving does.
///
/// The pool's lock guards it.
class Stitcher {
 public:
  /// Holes to make a block of.
  struct Plan {
    std::vector<PageRun> runs;  ///< whole pages
    std::size_t bytes = 0;
    std::size_t place = 0;  ///< in the stitched zone, with room for all of the block
  };

  /// `pages` is the large zone's.
  Stitcher(Device& device, BackingStore& store, const PageTable& pages)
      : store_{store}, pages_{pages}, page_{device.info().page_size}, table_{device, store, pages} {}

  /// A live block from aliases whose pages are all clean or `timeline`'s own, or null. `timeline` may be no_timeline.
  Span* take(std::size_t size, TimelineId timeline);

  /// Picks the largest holes that are clean or `timeline`'s own. They may add up to less than `size`. Nothing if the
  /// stitched zone has no room, or the credit is spent.
  std::optional<Plan> plan(std::size_t size, TimelineId timeline) const;
  /// Adds aliases for `take` to find, and returns how many pages they have.
  std::size_t map(const Plan& plan);

  /// Ends a pending block, and returns the spans that it had borrowed, for the caller to free.
  std::vector<Span*> unstitch(Span& block);
  /// Unmaps the aliases of the pages in `run`, except where a block is now. No work may be using them, as none is if
  /// the run is clean. If any of the run is lent, then all of it must be, in one span.
  void forget(PageRun run);
  /// Unmaps every alias, for the store's end.
  void forget_all() { table_.forget_all(); }

  /// Notes that a graph has captured a block from `take`. It goes on using the addresses after the block is freed.
  void note_capture(const Span& block, TimelineId graph) { table_.note_capture({block.offset, block.size}, graph); }
  /// Whether `forget` would unmap an alias that a graph for which `is_live` holds has captured.
  bool is_captured(PageRun run, const std::function<bool(TimelineId)>& is_live) const {
    return table_.is_captured(run, alias_of(run.offset), is_live);
  }

  /// The place in the stitched zone of an offset that is lent, and nothing for any other.
  std::optional<std::size_t> alias_of(std::size_t offset) const;
  /// These two change the alias of a run that lies within one lent span.
  void unmap_part(PageRun run) { table_.unmap(places_of_lent(run)); }
  void map_part(PageRun run, std::span<const PoolPage> pages) { table_.map(places_of_lent(run), pages); }

 private:
  /// Whole pages of one hole.
  struct Piece {
    Span* hole;
    PageRun run;
  };

  /// By offset.
  std::vector<Span*> holes(TimelineId timeline) const;
  /// The whole pages within a free stretch, or none if any of them is special.
  PageRun usable_pages(PageRun stretch) const;
  Span& borrow(std::size_t place, std::span<const Piece> pieces);
  PageRun places_of_lent(PageRun run) const;

  BackingStore& store_;
  const PageTable& pages_;
  std::size_t page_;  // the smallest
  AliasTable table_;
  std::size_t credit_ = store_.heap(Zone::stitched).capacity();
  std::map<std::size_t, std::vector<Span*>> borrowed_;  // by the place of each block, in the order of its addresses
};

}  // namespace tidemark::detail
