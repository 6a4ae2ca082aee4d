#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include <tsl/robin_set.h>

#include "tidemark/limit_notice.hpp"

#include "recorder/dictionary.hpp"
#include "recorder/journal.hpp"
#include "recorder/notes.hpp"
#include "recorder/queues.hpp"
#include "recorder/sampler.hpp"

namespace tidemark::events {

/// Turns notes, snapshots and readings into the events of a journal.
///
/// It follows a heap only from its opening or from a snapshot. Notes before that make no sense alone, and are left out.
class Transcript {
 public:
  explicit Transcript(Journal& journal) : journal_{journal}, names_{journal} {}

  // In transcript_heaps.cpp.
  void take(const Entry& entry, const notes::From<notes::Opened>& note);
  void take(const Entry& entry, const notes::From<notes::Closed>& note);
  void take(const Entry& entry, const notes::From<notes::Mapped>& note);
  void take(const Entry& entry, const notes::From<Block>& note);
  void take(const Entry& entry, const notes::From<notes::Freed>& note);
  void take(const Entry& entry, const notes::From<notes::Withheld>& note);
  void take(const Entry& entry, const notes::From<notes::Settled>& note);
  void take(const Entry& entry, const notes::From<notes::Refused>& note);
  /// Exactly the notes before its moment must have been taken.
  void take(std::uint32_t source, const HeapInfo& info, const HeapSnapshot& snapshot);

  // In transcript.cpp.
  void take(const Entry& entry, const notes::On<Buffer>& note);
  void take(const Entry& entry, const BufferUse& use);
  void take(const Entry& entry, const notes::Released& note);
  void take(const Entry& entry, const notes::From<notes::On<CheckTotal>>& note);
  void take(const Entry& entry, const notes::From<notes::On<BounceTotal>>& note);
  void take(const Entry& entry, const notes::Timed& note);
  void take(const Entry& entry, const kernels::Work& work);
  void take(Readings readings);

  bool knows_buffer(std::uint64_t id) const { return buffers_.contains(id); }
  /// Says that notes are missing here, so that everything needs a snapshot again.
  void lose_track();

 private:
  struct FollowedHeap {
    enum class State : std::uint8_t { unknown, followed, lost };

    State state = State::unknown;
    recording::HeapId id{};  ///< none until it has had something to show
    HeapInfo info;
  };

  struct Total {
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
  };

  FollowedHeap& heap_of(std::uint32_t source);
  /// Its id, or none if its notes are being left out. It moves the journal's time on.
  recording::HeapId follow(std::uint32_t source, std::uint64_t ticks);
  recording::Held held(recording::HeapId heap, const Block& block, bool pending);
  /// What a total has risen by since it was last reported.
  Total rise(std::uint32_t source, const Origin& origin, Label what, Total total);

  Journal& journal_;
  Dictionary names_;
  std::vector<FollowedHeap> heaps_;  // by source
  tsl::robin_set<std::uint64_t, WordHash> buffers_;
  std::map<std::tuple<std::uint32_t, std::uint64_t, std::uint64_t>, Total> totals_;
  std::map<Readings::Name, recording::SeriesId> series_;
  LimitNotice series_full_;
};

/// Before anybody watched.
inline constexpr recording::Time unknown_time{-1};

inline std::uint64_t number_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

}  // namespace tidemark::events
