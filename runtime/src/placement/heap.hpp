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
#include "placement/piece.hpp"

namespace tidemark::detail {

/// Decides where blocks go. It is arithmetic on offsets: no addresses, no locks and no driver.
///
/// Free neighbours merge only if one lane may use both, so each free piece has one stamp and a stream's own memory
/// never picks up another's dependency. A request that needs several lanes' pieces finds them with find_window.
///
/// The free piece below the last gap, the frontier, is used only when no hole fits. Its size reflects how far the heap
/// once grew, so leaving it out of best fit makes placement depend on the live blocks alone: a program that repeats
/// itself gets the same offsets and never grows the heap again.
///
/// A pointer to a live or pending piece stays valid. One to any other is valid until the next change.
class Heap {
 public:
  /// What a free piece does about clean neighbours. It never absorbs one that is larger than both itself and
  /// `always_absorbed`: a small block would then keep a great deal of idle memory from the other lanes.
  enum class Merge : std::uint8_t { absorb_clean, leave_clean };
  static constexpr std::size_t always_absorbed = std::size_t{2} << 20;

  /// Starts as one gap.
  explicit Heap(std::size_t capacity);
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;

  /// The best fit, lowest offset first, among the pieces that are clean or `lane`'s own. Null if there is none.
  Piece* take(Shape shape, LaneId lane);
  /// Makes a block of a stretch that is all free, whatever its stamps. `near` is any piece close to it.
  Piece& take_at(Piece& near, std::size_t offset, std::size_t size);
  /// The same, but the piece is no block here. It is freed as a pending one is.
  Piece& lend(Piece& near, std::size_t offset, std::size_t size);
  /// The live block that starts at `offset`, or null.
  Piece* find(std::size_t offset) const { return live_.find(offset); }
  /// The same, and makes it pending.
  Piece* retire(std::size_t offset) {
    Piece* block = live_.extract(offset);
    if (block != nullptr) block->state = Piece::State::pending;
    return block;
  }
  /// Makes a block again of a piece that was retired.
  Piece* occupy(Piece& block) {
    block.state = Piece::State::live;
    live_.insert(block);
    return &block;
  }
  /// The piece that has the byte at `offset`, which is below the capacity. It takes amortised logarithmic time.
  const Piece& piece_at(std::size_t offset);
  /// Frees a pending piece, and returns what it has merged into.
  Piece& release(Piece& piece, Stamp stamp, Merge merge = Merge::absorb_clean);
  /// Makes clean those of `lane`'s pieces that are stamped no later than `epoch`.
  void settle(LaneId lane, std::uint64_t epoch);

  /// Makes part of a gap free and clean, and returns what it has merged into.
  Piece& fill(std::size_t offset, std::size_t size);
  /// Makes part of a free piece a gap. Pointers to other free pieces stay valid.
  void vacate(Piece& piece, std::size_t offset, std::size_t size);

  std::size_t capacity() const { return capacity_; }
  /// The lanes that have free pieces, no_lane first if any is clean.
  std::vector<LaneId> lanes() const;
  std::size_t free_bytes(LaneId lane) const { return has_shelf(lane) ? shelves_[lane]->bytes : 0; }
  std::size_t largest_free(LaneId lane) const;
  /// `lane`'s free pieces of at least `size`, in no particular order.
  std::vector<Piece*> free_pieces(LaneId lane, std::size_t size = 0) const;
  /// Leaves out the frontier. `lane` must be one of lanes().
  const FreeIndex& index(LaneId lane) const { return shelves_[lane]->index; }
  Piece* frontier() const { return top_->before != nullptr && top_->before->is_free() ? top_->before : nullptr; }
  /// Whether nothing but the frontier lies between a block and the last gap.
  bool is_last(const Piece& block) const { return block.after == top_ || block.after == frontier(); }
  /// By the offset at which they end.
  const std::map<std::size_t, Piece*>& gaps() const { return gaps_; }

  /// Visits every piece, from the highest offset down.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const Piece* piece = top_; piece != nullptr; piece = piece->before) visit(*piece);
  }

  /// Visits the offset and size of each stretch between gaps.
  template <class Visit>
  void for_each_filled(Visit visit) const {
    std::size_t offset = 0;
    for (const auto& [end, gap] : gaps_) {
      if (gap->offset != offset) visit(offset, gap->offset - offset);
      offset = end;
    }
  }

  /// The same without the lent pieces, from the highest offset down. It walks over every piece.
  template <class Visit>
  void for_each_present(Visit visit) const {
    std::size_t end = top_->offset;
    for_each([&](const Piece& piece) {
      if (!piece.is_gap() && piece.state != Piece::State::lent) return;
      if (piece.end() < end) visit(piece.end(), end - piece.end());
      end = piece.offset;
    });
    if (end != 0) visit(0, end);
  }

  /// Recounts everything, and aborts on any inconsistency.
  void validate() const;

 private:
  /// One lane's free pieces.
  struct Shelf {
    std::size_t bytes = 0;
    /// None is stamped earlier, which spares settle a search that would find nothing.
    std::uint64_t oldest = std::numeric_limits<std::uint64_t>::max();
    FreeIndex index;
  };

  template <class Search>
  Piece* best_fit(Shape shape, LaneId lane, Search search) const;
  Piece* take_aligned(Shape shape, LaneId lane);
  bool has_shelf(LaneId lane) const { return lane == no_lane || (lane < shelves_.size() && shelves_[lane] != nullptr); }
  void add_shelf(LaneId lane);
  void shelve(Piece& piece);
  void unshelve(Piece& piece);
  void reshelve(Piece* piece);
  Piece& carve_front(Piece& piece, std::size_t size);
  Piece& carve(Piece& piece, std::size_t offset, std::size_t size);
  Piece& split_front(Piece& piece, std::size_t size);
  void absorb_before(Piece& piece);
  Piece& new_piece();
  Piece& make_piece();

  std::size_t capacity_;
  std::minstd_rand ranks_;
  std::deque<Piece> storage_;
  Piece* spare_ = nullptr;                       // linked through `after`
  Piece* top_;                                   // the last gap; it reaches past the capacity, so it always exists
  std::vector<std::unique_ptr<Shelf>> shelves_;  // by lane; that of no_lane always exists
  std::map<std::size_t, Piece*> gaps_;
  BlockTable live_;
  std::set<std::size_t> landmarks_;  // where piece_at has seen live blocks, which may have gone since
};

}  // namespace tidemark::detail
