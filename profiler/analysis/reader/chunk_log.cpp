#include "analysis/reader/chunk_log.hpp"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>

namespace tidemark::recording {
namespace {

std::size_t memory_of(const Piece& piece) {
  std::size_t bytes = sizeof piece;
  for (const Piece::Part& part : piece.parts) bytes += sizeof part + part.chunk.bytes.size();
  return bytes;
}

}  // namespace

Piece::Part ChunkLog::store(Chunk chunk, History::Reload reload) const {
  if (reload && bytes_ + chunk.bytes.size() > max_bytes_) std::string{}.swap(chunk.bytes);
  return {std::move(chunk), std::move(reload)};
}

bool ChunkLog::add(Piece piece) {
  piece.serial = next_serial_++;
  piece.events_before = event_count_;
  event_count_ += piece.event_count;
  if (piece.role != Piece::Role::events) checkpoints_.push_back({piece.when.begin, piece.serial});
  bytes_ += memory_of(piece);
  const bool may_forget = !piece.parts.front().reload;
  pieces_.push_back(std::make_shared<const Piece>(std::move(piece)));

  const std::uint64_t oldest = pieces_.front()->serial;
  while (may_forget && bytes_ > max_bytes_ && checkpoints_.size() > 1) {
    checkpoints_.pop_front();
    for (; pieces_.front()->serial != checkpoints_.front().serial; pieces_.pop_front()) {
      bytes_ -= memory_of(*pieces_.front());
    }
  }
  return pieces_.front()->serial != oldest;
}

Interval ChunkLog::extent() const noexcept {
  return pieces_.empty() ? Interval{} : Interval{pieces_.front()->when.begin, pieces_.back()->when.end};
}

std::uint64_t ChunkLog::checkpoint_for(Time time) const noexcept {
  if (checkpoints_.empty()) return 0;
  const auto later = std::ranges::upper_bound(checkpoints_, time, {}, &Checkpoint::time);
  return (later == checkpoints_.begin() ? later : std::prev(later))->serial;
}

std::size_t ChunkLog::first_after(Time time) const noexcept {
  const auto later = std::ranges::upper_bound(pieces_, time, {}, [](const auto& piece) { return piece->when.begin; });
  return static_cast<std::size_t>(later - pieces_.begin());
}

Pieces ChunkLog::pieces(std::uint64_t from, Time until) const {
  if (pieces_.empty() || from < pieces_.front()->serial || from >= next_serial_) return {};
  const std::size_t first = from - pieces_.front()->serial;
  const std::size_t end = std::max(first + 1, first_after(until));
  return {pieces_.begin() + static_cast<std::ptrdiff_t>(first), pieces_.begin() + static_cast<std::ptrdiff_t>(end)};
}

std::uint64_t ChunkLog::events_in(Interval interval) const noexcept {
  const auto events_by = [&](Time time) {
    const std::size_t later = first_after(time);
    return later < pieces_.size() ? pieces_[later]->events_before : event_count_;
  };
  return events_by(interval.end) - events_by(interval.begin);
}

}  // namespace tidemark::recording
