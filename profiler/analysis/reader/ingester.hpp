#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "tidemark/recording/history.hpp"

#include "analysis/reader/chunk_log.hpp"
#include "analysis/reader/growth_track.hpp"
#include "analysis/reader/tracks.hpp"

namespace tidemark::recording {

/// Makes the single pass over chunks as they arrive. It detects gaps in their sequence, and keeps the latest model, the
/// rollup and the log up to date.
class Ingester {
 public:
  explicit Ingester(std::size_t max_bytes) : log_{max_bytes} {}

  // As History's.
  void expect_bytes(std::uint64_t count) noexcept { limit_.note_input_size(count); }
  void append(Chunk chunk, History::Reload reload);
  void note_gap();

  const HeapModel& latest() const noexcept { return *latest_; }
  const Tracks& tracks() const noexcept { return tracks_; }
  const GrowthTrack& growth() const noexcept { return growth_; }
  const ReadLimit& limit() const noexcept { return limit_; }
  const ChunkLog& log() const noexcept { return log_; }
  const std::vector<Interval>& gaps() const noexcept { return gaps_; }
  // These two need no lock. The revision rises with each entry in the log.
  std::uint64_t revision() const noexcept { return revision_; }
  std::uint64_t event_count() const noexcept { return event_count_; }

 private:
  /// A checkpoint whose remaining chunks have not arrived yet.
  struct Arriving {
    LogEntry entry;
    std::unique_ptr<HeapModel> model;  ///< null for a repeat, which is not even decoded
  };

  bool follows_on(const Chunk& chunk) const noexcept { return chunk.sequence == next_sequence_; }
  /// Opens a gap, or lengthens the open one.
  void lose_until(Time time);
  void take_events(Chunk chunk, History::Reload reload);
  void take_checkpoint(Chunk chunk, History::Reload reload);
  void keep(LogEntry entry);

  std::unique_ptr<HeapModel> latest_ = std::make_unique<HeapModel>();
  Tracks tracks_;
  GrowthTrack growth_;
  ChunkLog log_;
  std::vector<Interval> gaps_;
  ReadLimit limit_;
  std::uint64_t input_bytes_ = 0;
  std::atomic<std::uint64_t> revision_ = 0;
  std::atomic<std::uint64_t> event_count_ = 0;

  std::optional<std::uint64_t> next_sequence_;  ///< nothing while a checkpoint is needed
  bool in_gap_ = false;
  std::optional<Arriving> arriving_;
};

}  // namespace tidemark::recording
