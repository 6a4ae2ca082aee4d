#include "analysis/reader/snapshot/lifetimes.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>

namespace tidemark::recording::snapshot {
namespace {

/// Undoes a trace entry by entry, from its last.
class Rewinder {
 public:
  explicit Rewinder(const Snapshot& snapshot)
      : trace_{snapshot.trace}, end_{(trace_.empty() ? Time{} : trace_.back().time) + Time{1}} {
    for (const Segment& segment : snapshot.segments) {
      if (segment.pool != 0) pool_segments_.emplace(std::pair{segment.device, segment.address}, segment);
    }
    // Only the pages that are used cost anything, whereas growing would copy them all.
    found_.all.reserve(snapshot.blocks.size() + trace_.size());
    found_.changes.reserve(trace_.size());
    for (const ActiveBlock& block : snapshot.blocks) {
      slots_[block.device][block.address] = {.occupant = add(block)};
    }
    final_count_ = found_.all.size();
  }

  Lifetimes run() && {
    for (std::size_t place = trace_.size(); place-- > 0;) undo(static_cast<std::uint32_t>(place));
    for (std::size_t place = final_count_; place < found_.all.size(); ++place) {
      Lifetime& life = found_.all[place];
      // All that is known of such a block is its free, whose own stack would blame the wrong line.
      if (life.born == Lifetime::before_trace && frees_repeat_stacks_ != true) {
        life.block.context.stack = life.block.context.label = 0;
      }
    }
    std::ranges::reverse(found_.changes);
    // At one time, a free makes room for an allocation.
    const auto order = [](const Change& change) { return std::pair{change.time, change.kind != Change::Kind::free}; };
    std::ranges::stable_sort(added_, {}, order);
    const auto first_added = found_.changes.insert(found_.changes.end(), added_.begin(), added_.end());
    std::ranges::inplace_merge(found_.changes, first_added, {}, order);
    return std::move(found_);
  }

 private:
  /// What is known of an address from the entries that have been undone.
  struct Slot {
    std::optional<std::uint32_t> occupant;
    std::optional<std::size_t> settling;  ///< the change that ends a pending occupant
    Time next_allocation = Time::max();
  };

  std::uint32_t add(const ActiveBlock& block) {
    found_.all.push_back({.block = block});
    return static_cast<std::uint32_t>(found_.all.size() - 1);
  }

  std::uint32_t add(const TraceEntry& entry) {
    ActiveBlock block{entry.address, entry.bytes, entry.padding, entry.context, entry.device};
    if (block.context.pool == 0) block.context.pool = pool_at(entry);
    return add(block);
  }

  /// In most versions, only segments name their pool.
  std::uint32_t pool_at(const TraceEntry& entry) const {
    const auto after = pool_segments_.upper_bound({entry.device, entry.address});
    if (after == pool_segments_.begin()) return 0;
    const Segment& segment = std::prev(after)->second;
    return segment.device == entry.device && entry.address - segment.address < segment.bytes ? segment.pool : 0;
  }

  void undo(std::uint32_t place) {
    using enum TraceEntry::Action;
    const TraceEntry& entry = trace_[place];
    if (entry.action == alloc) {
      undo_allocation(entry, slots_[entry.device][entry.address]);
    } else if (entry.action == free_requested || entry.action == free_completed) {
      undo_free(entry, slots_[entry.device][entry.address]);
    } else {
      if (entry.action == map) pool_segments_.erase({entry.device, entry.address});
      found_.changes.push_back({entry.time, place, Change::Kind::other});
    }
  }

  void undo_free(const TraceEntry& entry, Slot& slot) {
    const bool is_request = entry.action == TraceEntry::Action::free_requested;
    if (is_request && slot.occupant && found_.all[*slot.occupant].block.pending) {
      Lifetime& life = found_.all[*slot.occupant];
      life.block.pending = false;
      life.freed = entry.time;
      // A free that no stream holds up completes at once, and is one change.
      const bool is_immediate = slot.settling && *slot.settling + 1 == found_.changes.size();
      if (is_immediate) found_.changes.pop_back();
      found_.changes.push_back(
          {entry.time, *slot.occupant, is_immediate ? Change::Kind::free : Change::Kind::free_pending});
      slot.settling.reset();
      return;
    }

    if (slot.occupant) add_missing_allocation(slot, entry.time);
    slot.occupant = add(entry);
    found_.all.back().block.pending = !is_request;
    found_.all.back().freed = entry.time;
    if (!is_request) slot.settling = found_.changes.size();
    found_.changes.push_back({entry.time, *slot.occupant, is_request ? Change::Kind::free : Change::Kind::settle});
  }

  void undo_allocation(const TraceEntry& entry, Slot& slot) {
    if (slot.occupant && *slot.occupant < final_count_) {
      const ActiveBlock& last = found_.all[*slot.occupant].block;
      if (entry.bytes != last.bytes && entry.bytes != last.bytes + last.padding)
        add_missing_allocation(slot, entry.time);
    }
    if (!slot.occupant) {
      slot.occupant = add(entry);
      found_.all.back().freed = std::min(slot.next_allocation, end_);
      added_.push_back({found_.all.back().freed, *slot.occupant, Change::Kind::free});
    }

    Context& context = found_.all[*slot.occupant].block.context;
    if (*slot.occupant >= final_count_) {
      frees_repeat_stacks_ = frees_repeat_stacks_.value_or(true) && context.stack == entry.context.stack;
    }
    context.stream = entry.context.stream;
    if (entry.context.stack != 0 || *slot.occupant >= final_count_) context.stack = entry.context.stack;
    if (entry.context.label != 0 || *slot.occupant >= final_count_) context.label = entry.context.label;
    if (entry.context.category) context.category = entry.context.category;
    found_.changes.push_back({entry.time, *slot.occupant, Change::Kind::allocate});
    vacate(slot, entry.time);
  }

  /// The occupant came some time after `earlier`, when another block had its address.
  void add_missing_allocation(Slot& slot, Time earlier) {
    if (!slot.occupant) return;
    const Time latest = std::min(found_.all[*slot.occupant].freed - Time{1}, end_);
    const Time born = std::max(latest, earlier);
    added_.push_back({born, *slot.occupant, Change::Kind::allocate});
    vacate(slot, born);
  }

  void vacate(Slot& slot, Time born) {
    if (!slot.occupant) return;
    Lifetime& life = found_.all[*slot.occupant];
    life.born = born;
    // A trace can be told to leave out the requests to free.
    if (std::exchange(life.block.pending, false)) {
      if (slot.settling) {
        found_.changes[*slot.settling].kind = Change::Kind::free;
      } else {
        life.freed = end_ + Time{1};
        added_.push_back({life.freed, *slot.occupant, Change::Kind::free_pending});
      }
    }
    slot = {.next_allocation = born};
  }

  const std::vector<TraceEntry>& trace_;
  Time end_;
  Lifetimes found_;              ///< its changes are in reverse
  std::size_t final_count_ = 0;  ///< the first lifetimes are those of the snapshot's blocks
  std::vector<Change> added_;    ///< what the trace lacks
  /// Whether frees carry their allocations' stacks, as with `context="alloc"`. Nothing until a pair has shown it.
  std::optional<bool> frees_repeat_stacks_;
  std::vector<std::unordered_map<std::uint64_t, Slot>> slots_{max_devices};
  std::map<std::pair<std::uint8_t, std::uint64_t>, Segment> pool_segments_;
};

}  // namespace

Lifetimes find_lifetimes(const Snapshot& snapshot) { return Rewinder{snapshot}.run(); }

}  // namespace tidemark::recording::snapshot
