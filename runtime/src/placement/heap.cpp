#include "placement/heap.hpp"

#include <algorithm>
#include <utility>

#include "tidemark/invariant.hpp"

namespace tidemark::detail {

using State = Piece::State;

Heap::Heap(std::size_t capacity) : capacity_{capacity}, top_{&new_piece()} {
  top_->size = capacity + grain;
  gaps_.emplace(top_->end(), top_);
  add_shelf(no_lane);
}

[[gnu::noinline]] void Heap::add_shelf(LaneId lane) {
  shelves_.resize(std::max<std::size_t>(shelves_.size(), lane + 1));
  shelves_[lane] = std::make_unique<Shelf>();
}

inline void Heap::shelve(Piece& piece) {
  const LaneId lane = piece.stamp.lane;
  if (!has_shelf(lane)) [[unlikely]] {
    add_shelf(lane);
  }
  Shelf& shelf = *shelves_[lane];
  shelf.bytes += piece.size;
  shelf.oldest = std::min(shelf.oldest, piece.stamp.epoch);
  piece.state = State::free;
  piece.indexed = piece.after != top_;
  if (piece.indexed) shelf.index.insert(piece);
}

inline void Heap::unshelve(Piece& piece) {
  Shelf& shelf = *shelves_[piece.stamp.lane];
  shelf.bytes -= piece.size;
  if (piece.indexed) shelf.index.erase(piece);
}

/// For a piece that may have become, or ceased to be, the frontier.
void Heap::reshelve(Piece* piece) {
  if (piece == nullptr || !piece->is_free()) return;
  unshelve(*piece);
  shelve(*piece);
}

[[gnu::noinline]] Piece& Heap::make_piece() {
  return storage_.emplace_back(Piece{.rank = static_cast<std::uint32_t>(ranks_())});
}

inline Piece& Heap::new_piece() {
  if (spare_ == nullptr) [[unlikely]] {
    return make_piece();
  }
  return *std::exchange(spare_, spare_->after);
}

// Splitting and merging both keep the upper piece, so top_ and the keys of gaps_ stay valid.
inline Piece& Heap::split_front(Piece& piece, std::size_t size) {
  Piece& front = new_piece();
  front.offset = piece.offset;
  front.size = size;
  front.state = piece.state;
  front.stamp = piece.stamp;
  front.before = piece.before;
  front.after = &piece;
  if (piece.before != nullptr) piece.before->after = &front;
  piece.before = &front;
  piece.offset += size;
  piece.size -= size;
  return front;
}

inline void Heap::absorb_before(Piece& piece) {
  Piece& front = *piece.before;
  piece.offset = front.offset;
  piece.size += front.size;
  piece.before = front.before;
  if (piece.before != nullptr) piece.before->after = &piece;
  front.after = std::exchange(spare_, &front);
}

/// Cuts the start off a free piece. The rest stays free; the result is on no shelf.
inline Piece& Heap::carve_front(Piece& piece, std::size_t size) {
  Shelf& shelf = *shelves_[piece.stamp.lane];
  const bool indexed = piece.indexed;
  shelf.bytes -= size;
  if (indexed) shelf.index.erase(piece);
  if (size == piece.size) return piece;
  Piece& front = split_front(piece, size);
  if (indexed) shelf.index.insert(piece);
  return front;
}

/// The same for any stretch of it.
[[gnu::noinline]] Piece& Heap::carve(Piece& piece, std::size_t offset, std::size_t size) {
  if (offset != piece.offset) shelve(carve_front(piece, offset - piece.offset));
  return carve_front(piece, size);
}

/// `search` finds the best piece in an index, or null.
template <class Search>
inline Piece* Heap::best_fit(Shape shape, LaneId lane, Search search) const {
  const auto search_shelf = [&](const Shelf& shelf) {
    return shelf.bytes >= shape.size ? search(shelf.index) : nullptr;
  };
  Piece* own = lane != no_lane && has_shelf(lane) ? search_shelf(*shelves_[lane]) : nullptr;
  Piece* clean = search_shelf(*shelves_[no_lane]);
  if (own != nullptr && (clean == nullptr || precedes(*own, *clean))) return own;
  if (clean != nullptr) return clean;

  Piece* last = frontier();
  const bool usable = last != nullptr && (last->stamp.lane == lane || last->stamp.lane == no_lane);
  return usable && shape.fits(*last) ? last : nullptr;
}

[[gnu::noinline]] Piece* Heap::take_aligned(Shape shape, LaneId lane) {
  Piece* hole = best_fit(shape, lane, [&](const FreeIndex& index) {
    Piece* piece = index.best_fit(shape.size);
    return piece == nullptr || shape.fits(*piece) ? piece : index.best_fit(shape.padded_size());
  });
  return hole != nullptr ? occupy(carve(*hole, round_up(hole->offset, shape.alignment), shape.size)) : nullptr;
}

[[gnu::flatten]] Piece* Heap::take(Shape shape, LaneId lane) {
  if (shape.alignment != grain) [[unlikely]] {
    return take_aligned(shape, lane);
  }
  Piece* hole = best_fit(shape, lane, [&](const FreeIndex& index) { return index.best_fit(shape.size); });
  return hole != nullptr ? occupy(carve_front(*hole, shape.size)) : nullptr;
}

Piece& Heap::take_at(Piece& near, std::size_t offset, std::size_t size) {
  Piece* piece = &near;
  while (piece->offset > offset) piece = piece->before;
  while (piece->end() <= offset) piece = piece->after;

  const std::size_t end = offset + size;
  for (std::size_t next = offset;; piece = piece->after) {
    invariant(piece->is_free(), "a window holds only free pieces");
    piece = &carve(*piece, next, std::min(end, piece->end()) - next);
    if (next != offset) absorb_before(*piece);
    next = piece->end();
    if (next == end) break;
  }
  return *occupy(*piece);
}

Piece& Heap::lend(Piece& near, std::size_t offset, std::size_t size) {
  Piece& piece = *retire(take_at(near, offset, size).offset);
  piece.state = State::lent;
  return piece;
}

// An index by offset would cost every take and retire. Instead, a search walks down from the nearest live block that an
// earlier one passed, so no block is walked over twice.
const Piece& Heap::piece_at(std::size_t offset) {
  if (const Piece* block = find(offset)) return *block;
  if (landmarks_.size() > 2 * live_.count()) landmarks_.clear();

  auto landmark = landmarks_.upper_bound(offset);
  while (landmark != landmarks_.end() && find(*landmark) == nullptr) landmark = landmarks_.erase(landmark);
  const Piece* piece = landmark != landmarks_.end() ? find(*landmark) : top_;
  for (; piece->offset > offset; piece = piece->before) {
    if (piece->state == State::live) landmark = landmarks_.insert(landmark, piece->offset);
  }
  return *piece;
}

[[gnu::flatten]] Piece& Heap::release(Piece& piece, Stamp stamp, Merge merge) {
  const std::size_t absorbs = merge == Merge::absorb_clean ? std::max(piece.size, always_absorbed) : 0;
  const auto joins = [&](const Piece& other) {
    return other.is_free() &&
           (other.stamp.lane == stamp.lane || (other.stamp.lane == no_lane && other.size <= absorbs));
  };
  const auto inherit = [&](Piece& other) {
    unshelve(other);
    stamp.epoch = std::max(stamp.epoch, other.stamp.epoch);
  };

  Piece* merged = &piece;
  while (merged->before != nullptr && joins(*merged->before)) {
    inherit(*merged->before);
    absorb_before(*merged);
  }
  while (joins(*merged->after)) {  // the last piece is a gap
    merged = merged->after;
    inherit(*merged);
    absorb_before(*merged);
  }
  merged->stamp = stamp;
  shelve(*merged);
  return *merged;
}

void Heap::settle(LaneId lane, std::uint64_t epoch) {
  if (free_bytes(lane) == 0 || epoch < shelves_[lane]->oldest) return;
  std::uint64_t oldest = std::numeric_limits<std::uint64_t>::max();
  for (Piece* piece : free_pieces(lane)) {
    if (piece->stamp.epoch <= epoch) {
      unshelve(*piece);
      release(*piece, Stamp{});
    } else {
      oldest = std::min(oldest, piece->stamp.epoch);
    }
  }
  shelves_[lane]->oldest = oldest;
}

Piece& Heap::fill(std::size_t offset, std::size_t size) {
  invariant(offset + size <= capacity_, "memory lies within the heap");
  Piece& gap = *gaps_.upper_bound(offset)->second;
  invariant(gap.offset <= offset && offset + size <= gap.end(), "memory is put only into a gap");

  Piece* below = gap.before;
  if (offset != gap.offset) gaps_.emplace(offset, &split_front(gap, offset - gap.offset));
  Piece* piece = &gap;
  if (size == gap.size) {
    gaps_.erase(gap.end());
  } else {
    piece = &split_front(gap, size);
  }
  reshelve(below);
  return release(*piece, Stamp{});
}

void Heap::vacate(Piece& piece, std::size_t offset, std::size_t size) {
  Piece* gap = &carve(piece, offset, size);
  gap->state = State::gap;
  if (gap->before != nullptr && gap->before->is_gap()) {
    gaps_.erase(gap->offset);
    absorb_before(*gap);
  }
  if (gap->after->is_gap()) {
    gap = gap->after;
    absorb_before(*gap);
  }
  gaps_.emplace(gap->end(), gap);
  reshelve(gap->before);
}

std::vector<LaneId> Heap::lanes() const {
  std::vector<LaneId> found;
  for (LaneId lane = 0; lane < shelves_.size(); ++lane) {
    if (free_bytes(lane) != 0) found.push_back(lane);
  }
  return found;
}

std::size_t Heap::largest_free(LaneId lane) const {
  if (free_bytes(lane) == 0) return 0;
  const Piece* last = frontier();
  return std::max(index(lane).largest(), last != nullptr && last->stamp.lane == lane ? last->size : 0);
}

std::vector<Piece*> Heap::free_pieces(LaneId lane, std::size_t size) const {
  if (free_bytes(lane) == 0) return {};
  std::vector<Piece*> pieces = index(lane).collect(size);
  if (Piece* last = frontier(); last != nullptr && last->stamp.lane == lane && last->size >= size) {
    pieces.push_back(last);
  }
  return pieces;
}

}  // namespace tidemark::detail
