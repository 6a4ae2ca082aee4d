#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <span>
#include <vector>

#include "allocator/backing_store.hpp"
#include "allocator/page_table.hpp"

namespace tidemark::detail {

/// Pages of the large zone that are mapped a second time, in the stitched zone.
struct Alias {
  PageRun run;                  ///< whole pages, by their offsets in the large zone
  bool is_mapped = true;        ///< false while the pages are replaced, or sleep
  std::set<TimelineId> graphs;  ///< those that have captured its addresses
};

/// The mappings of the stitched zone. A *place* is an offset there.
///
/// Aliases that lie side by side were added by one call, and so have no page in common: any stretch of them can be one
/// block. The pool's lock guards the table.
class AliasTable {
 public:
  using Aliases = std::map<std::size_t, Alias>;  ///< by place

  /// `pages` is the large zone's.
  AliasTable(Device& device, const BackingStore& store, const PageTable& pages)
      : device_{device}, store_{store}, pages_{pages} {}

  const Aliases& aliases() const { return aliases_; }

  /// The lowest place where `bytes` would touch no other alias.
  std::optional<std::size_t> room_for(std::size_t bytes) const;
  /// Maps runs that do not overlap, side by side from a place that `room_for` has given. Returns the number of pages.
  std::size_t add(std::size_t place, std::span<const PageRun> runs);
  /// Unmaps and removes the aliases of the pages in `run`, apart from the one in which `run` starts at `kept`. No work
  /// may be using them.
  void forget(PageRun run, std::optional<std::size_t> kept);
  void forget_all();

  /// These two change what lies behind a stretch of places that maps one run of pages. The places stay taken.
  void unmap(PageRun places);
  void map(PageRun places, std::span<const PoolPage> pages);

  void note_capture(PageRun places, TimelineId graph);
  /// Whether `forget` would unmap an alias that a graph for which `is_live` holds has captured.
  bool is_captured(PageRun run, std::optional<std::size_t> kept, const std::function<bool(TimelineId)>& is_live) const;

 private:
  /// The places at which `forget` finds `run`.
  std::vector<PageRun> places_of(PageRun run, std::optional<std::size_t> kept) const;
  /// Divides the alias that has a place, so that one starts there. Returns the first alias from that place on.
  Aliases::iterator split_at(std::size_t place);
  /// The aliases that make up a stretch of places exactly.
  std::ranges::subrange<Aliases::iterator> isolate(PageRun places);
  /// Makes one alias of a stretch whose pages are about to be replaced. The new ones may be larger, and no alias may
  /// end inside a page, as only whole ones can be unmapped.
  Alias& join(PageRun places);

  Device& device_;
  const BackingStore& store_;
  const PageTable& pages_;
  Aliases aliases_;
};

}  // namespace tidemark::detail
