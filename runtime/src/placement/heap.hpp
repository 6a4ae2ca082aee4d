#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <vector>

#include "placement/block_table.hpp"
#include "placement/free_index.hpp"
#include "placement/span.hpp"

namespace tidemark::detail {

/// A best-fit allocator of offsets. It knows nothing of addresses, locks or the driver.
///
/// Each timeline has its own free list, and there is one for clean spans. Free neighbours merge only if one timeline
/// may use both, so a stream's memory never comes to depend on another stream's work. A request that needs the spans of
/// several timelines finds them with find_window.
///
/// The free span at the end of the mapped memory is the *frontier*, which dlmalloc calls the wilderness. It is used
/// only when no hole fits. Its size reflects how far the heap once grew, so leaving it out of best fit makes placement
/// depend on the live blocks alone: a program that repeats itself gets the same offsets and never grows the heap again.
///
/// A pointer to a live or pending span stays valid. A pointer to any other span is valid until the heap next changes.
class Heap {
 public:
  /// Whether a freed span merges with clean neighbours, which then take its sync point. It never absorbs a neighbour
  /// that is larger than both itself and `always_absorbed`, or a small block could keep much idle memory from other
  /// streams.
  enum class Merge : std::uint8_t { absorb_clean, leave_clean };
  static constexpr std::size_t always_absorbed = std::size_t{2} << 20;

  /// Starts as one gap.
  explicit Heap(std::size_t capacity);
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;

  /// The best fit, lowest offset first, among the spans that are clean or `timeline`'s own. Null if there is none.
  Span* take(BlockShape shape, TimelineId timeline);
  /// Makes a block of a range that is entirely free, whatever its sync points. The search starts from `near`.
  Span& take_at(Span& near, std::size_t offset, std::size_t size);
  /// As take_at, but marks the span as lent to a stitched block. Free it with `release`.
  Span& lend(Span& near, std::size_t offset, std::size_t size);
  /// The live block that starts at `offset`, or null.
  Span* find(std::size_t offset) const { return live_.find(offset); }
  /// As find, and marks the block as pending. `release` completes the free.
  Span* retire(std::size_t offset) {
    Span* block = live_.extract(offset);
    if (block != nullptr) block->state = Span::State::pending;
    return block;
  }
  /// Makes a block again of a span that was retired.
  Span* occupy(Span& block) {
    block.state = Span::State::live;
    live_.insert(block);
    return &block;
  }
  /// The span that has the byte at `offset`, which is below the capacity. It takes amortised logarithmic time.
  Span& span_at(std::size_t offset);
  /// Frees a pending span, and returns what it has merged into.
  Span& release(Span& span, SyncPoint sync_point, Merge merge = Merge::absorb_clean);
  /// Makes clean those of `timeline`'s spans that are marked no later than `epoch`.
  void reclaim_completed(TimelineId timeline, std::uint64_t epoch);

  /// Makes part of a gap free and clean, and returns what it has merged into.
  Span& fill(std::size_t offset, std::size_t size);
  /// Makes part of a free span a gap. Pointers to other free spans stay valid.
  void vacate(Span& span, std::size_t offset, std::size_t size);

  std::size_t capacity() const { return capacity_; }
  /// The timelines that have free spans, no_timeline first if any is clean.
  std::vector<TimelineId> timelines() const;
  std::size_t free_bytes(TimelineId timeline) const {
    return has_free_list(timeline) ? free_lists_[timeline]->bytes : 0;
  }
  std::size_t largest_free(TimelineId timeline) const;
  /// `timeline`'s free spans of at least `size`, in no particular order.
  std::vector<Span*> free_spans(TimelineId timeline, std::size_t size = 0) const;
  /// Leaves out the frontier. `timeline` must be one of timelines().
  const FreeIndex& index(TimelineId timeline) const { return free_lists_[timeline]->index; }
  Span* frontier() const { return top_->before != nullptr && top_->before->is_free() ? top_->before : nullptr; }
  /// Whether nothing but the frontier lies between a block and the last gap.
  bool is_last(const Span& block) const { return block.after == top_ || block.after == frontier(); }
  /// By the offset at which they end.
  const std::map<std::size_t, Span*>& gaps() const { return gaps_; }

  /// Visits every span, from the highest offset down.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const Span* span = top_; span != nullptr; span = span->before) visit(*span);
  }

  /// Visits the offset and size of each stretch between gaps and lent spans, from the highest offset down. It walks
  /// over every span.
  template <class Visit>
  void for_each_present(Visit visit) const {
    std::size_t end = top_->offset;
    for_each([&](const Span& span) {
      if (!span.is_gap() && span.state != Span::State::lent) return;
      if (span.end() < end) visit(span.end(), end - span.end());
      end = span.offset;
    });
    if (end != 0) visit(0, end);
  }

  /// Recounts everything, and aborts on any inconsistency.
  void validate() const;

 private:
  /// One timeline's free spans.
  struct FreeList {
    std::size_t bytes = 0;
    /// No span here has an earlier epoch, so reclaim_completed can often skip its search.
    std::uint64_t oldest = std::numeric_limits<std::uint64_t>::max();
    FreeIndex index;
  };

  template <class Search>
  Span* best_fit(BlockShape shape, TimelineId timeline, Search search) const;
  Span* take_aligned(BlockShape shape, TimelineId timeline);
  bool has_free_list(TimelineId timeline) const {
    return timeline == no_timeline || (timeline < free_lists_.size() && free_lists_[timeline] != nullptr);
  }
  void add_free_list(TimelineId timeline);
  void enlist(Span& span);
  void unlist(Span& span);
  void relist(Span* span);
  Span& carve_front(Span& span, std::size_t size);
  Span& carve(Span& span, std::size_t offset, std::size_t size);
  Span& split_front(Span& span, std::size_t size);
  void absorb_before(Span& span);
  Span& new_span();
  Span& make_span();

  std::size_t capacity_;
  std::minstd_rand ranks_;
  std::deque<Span> storage_;
  Span* unused_spans_ = nullptr;  // linked through `after`
  Span* top_;                     // the last gap; it reaches past the capacity, so it always exists
  std::vector<std::unique_ptr<FreeList>> free_lists_;  // by timeline; that of no_timeline always exists
  std::map<std::size_t, Span*> gaps_;
  BlockTable live_;
  std::set<std::size_t> landmarks_;  // where span_at has seen live blocks, which may have gone since
};

}  // namespace tidemark::detail
