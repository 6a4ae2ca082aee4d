#include <algorithm>
#include <functional>
#include <vector>

#include "tidemark/invariant.hpp"

#include "placement/heap.hpp"

namespace tidemark::detail {
namespace {

void validate_neighbours(const Piece& piece) {
  invariant(piece.size != 0 && (piece.offset | piece.size) % grain == 0, "pieces are whole grains");
  const Piece* before = piece.before;
  invariant(piece.offset == (before != nullptr ? before->end() : 0), "pieces cover the heap");
  if (before == nullptr) return;
  invariant(before->after == &piece, "neighbours agree");
  invariant(!piece.is_gap() || !before->is_gap(), "gaps merge");
  invariant(!piece.is_free() || !before->is_free() || piece.stamp.lane != before->stamp.lane,
            "a lane's free neighbours merge");
}

}  // namespace

void Heap::validate() const {
  std::size_t pieces = 0;
  std::size_t gaps = 0;
  std::size_t live = 0;
  std::vector<std::vector<const Piece*>> free(shelves_.size());
  for_each([&](const Piece& piece) {
    validate_neighbours(piece);
    ++pieces;
    if (piece.is_gap()) {
      ++gaps;
      invariant(gaps_.contains(piece.end()) && gaps_.at(piece.end()) == &piece, "every gap is listed");
    } else if (piece.is_free()) {
      invariant(piece.indexed == (&piece != frontier()), "only the frontier is left out of the index");
      free.at(piece.stamp.lane).push_back(&piece);
    } else if (piece.state == Piece::State::live) {
      ++live;
      invariant(find(piece.offset) == &piece, "every live block can be found");
    }
  });
  invariant(top_->is_gap() && top_->end() == capacity_ + grain, "the heap ends in a gap");
  invariant(gaps == gaps_.size() && live == live_.count(), "nothing else is listed");
  for (const Piece* spare = spare_; spare != nullptr; spare = spare->after) ++pieces;
  invariant(pieces == storage_.size(), "no piece is lost");

  for (LaneId lane = 0; lane < shelves_.size(); ++lane) {
    std::size_t bytes = 0;
    for (const Piece* piece : free[lane]) {
      bytes += piece->size;
      invariant(piece->stamp.epoch >= shelves_[lane]->oldest, "settle misses nothing");
      if (!piece->indexed) continue;
      const Piece* fit = index(lane).best_fit(piece->size);
      invariant(fit != nullptr && fit->size == piece->size && fit->offset <= piece->offset, "the index is in order");
    }
    invariant(bytes == free_bytes(lane), "a lane's free bytes add up");
    std::vector<Piece*> shelved = free_pieces(lane);
    std::ranges::sort(shelved, std::greater{}, &Piece::offset);
    invariant(std::ranges::equal(shelved, free[lane]), "a lane's shelf holds just its free pieces");
  }
}

}  // namespace tidemark::detail
