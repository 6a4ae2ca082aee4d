#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "tidemark/recording/history.hpp"

namespace tidemark::recording {

/// One chunk of events, or one whole checkpoint. It is immutable once it is in the log.
struct LogEntry {
  enum class Role : std::uint8_t {
    events,
    repeat,   ///< a checkpoint that says nothing new
    restart,  ///< the first checkpoint, or one after a gap
  };

  struct Part {
    Chunk chunk;  ///< without its bytes, if they are to be reloaded
    History::Reload reload;
  };

  Role role{};
  Interval when;
  std::vector<Part> parts;
  std::uint64_t event_count = 0;    ///< for a malformed chunk, only those before the error
  std::uint64_t serial = 0;         ///< counts every entry that was ever added, including forgotten ones
  std::uint64_t events_before = 0;  ///< in all earlier entries, including checkpoints
};

/// Shared, so that they can be played with no lock held while the log grows and forgets.
using LogEntries = std::vector<std::shared_ptr<const LogEntry>>;

/// The entries of a stream in order, beginning with a checkpoint.
class ChunkLog {
 public:
  explicit ChunkLog(std::size_t max_bytes) : max_bytes_{max_bytes} {}

  /// Drops the chunk's bytes if there is no room for them and they can be reloaded.
  LogEntry::Part store(Chunk chunk, History::Reload reload) const;
  /// Returns whether it has forgotten anything to make room.
  bool add(LogEntry entry);

  Interval extent() const noexcept;
  /// The serial number of the last checkpoint that is not after `time`, or else of the first.
  std::uint64_t checkpoint_for(Time time) const noexcept;
  /// The entry with that serial number, and the later ones that begin by `until`. None if it is not in the log.
  LogEntries entries(std::uint64_t from, Time until) const;
  /// About how many lie within the interval.
  std::uint64_t events_in(Interval interval) const noexcept;

 private:
  struct Checkpoint {
    Time time{};
    std::uint64_t serial = 0;
  };

  /// The place of the first entry that begins after `time`.
  std::size_t first_after(Time time) const noexcept;

  std::size_t max_bytes_;
  std::size_t bytes_ = 0;
  std::uint64_t next_serial_ = 0;
  std::uint64_t event_count_ = 0;
  std::deque<std::shared_ptr<const LogEntry>> entries_;
  std::deque<Checkpoint> checkpoints_;
};

}  // namespace tidemark::recording
