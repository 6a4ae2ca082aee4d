#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include <tsl/robin_set.h>

#include "tidemark/limit_notice.hpp"

#include "recorder/event_queues.hpp"
#include "recorder/event_writer.hpp"
#include "recorder/intern_table.hpp"
#include "recorder/payloads.hpp"
#include "recorder/sampler.hpp"

namespace tidemark::events {

/// Turns notes, snapshots and readings into the events of a journal.
///
/// It follows a heap only from its opening or from a snapshot. Notes before that make no sense alone, and are left out.
class EventEncoder {
 public:
  explicit EventEncoder(EventWriter& writer) : writer_{writer}, interned_{writer} {}

  // In event_encoder_heaps.cpp.
  void encode(const QueueEntry& entry, const payloads::From<payloads::Opened>& payload);
  void encode(const QueueEntry& entry, const payloads::From<payloads::Closed>& payload);
  void encode(const QueueEntry& entry, const payloads::From<payloads::Mapped>& payload);
  void encode(const QueueEntry& entry, const payloads::From<Block>& payload);
  void encode(const QueueEntry& entry, const payloads::From<payloads::Freed>& payload);
  void encode(const QueueEntry& entry, const payloads::From<payloads::Withheld>& payload);
  void encode(const QueueEntry& entry, const payloads::From<payloads::Settled>& payload);
  void encode(const QueueEntry& entry, const payloads::From<payloads::Refused>& payload);
  /// Exactly the notes before its moment must have been taken.
  void encode(std::uint32_t source, const HeapInfo& info, const HeapSnapshot& snapshot);

  // In event_encoder.cpp.
  void encode(const QueueEntry& entry, const payloads::On<Buffer>& payload);
  void encode(const QueueEntry& entry, const BufferUse& use);
  void encode(const QueueEntry& entry, const payloads::Released& payload);
  void encode(const QueueEntry& entry, const payloads::From<payloads::On<CheckTotal>>& payload);
  void encode(const QueueEntry& entry, const payloads::From<payloads::On<BounceTotal>>& payload);
  void encode(const QueueEntry& entry, const payloads::Timed& payload);
  void encode(const QueueEntry& entry, const kernels::Work& work);
  void encode(Readings readings);

  bool knows_buffer(std::uint64_t id) const { return buffers_.contains(id); }
  /// Says that notes are missing here, so that everything needs a snapshot again.
  void mark_gap();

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

  EventWriter& writer_;
  InternTable interned_;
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
