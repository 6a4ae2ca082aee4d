#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include <tsl/robin_map.h>
#include <tsl/robin_set.h>

#include "tidemark/events/annotations.hpp"
#include "tidemark/limit_notice.hpp"

#include "recorder/event_queues.hpp"
#include "recorder/event_writer.hpp"
#include "recorder/intern_table.hpp"
#include "recorder/payloads.hpp"
#include "recorder/sampler.hpp"

namespace tidemark::events {

/// Turns queued payloads, heap snapshots and metric readings into the events of the recording format, and adds those to
/// an EventWriter.
///
/// A heap is followed from its creation or from a snapshot of it. Earlier payloads for that heap are discarded, since
/// the state that they change is unknown.
class EventEncoder {
 public:
  explicit EventEncoder(EventWriter& writer) : writer_{writer}, interned_{writer} {}

  // In event_encoder_heaps.cpp.
  void encode(const QueueEntry& entry, const payloads::From<payloads::Opened>& payload);
  void encode(const QueueEntry& entry, const payloads::From<payloads::Closed>& payload);
  void encode(const QueueEntry& entry, const payloads::From<payloads::Mapped>& payload);
  void encode(const QueueEntry& entry, const payloads::From<payloads::Relocated>& payload);
  void encode(const QueueEntry& entry, const payloads::From<payloads::Offloaded>& payload);
  void encode(const QueueEntry& entry, const payloads::From<Move>& payload);
  void encode(const QueueEntry& entry, const payloads::From<payloads::LimitChanged>& payload);
  void encode(const QueueEntry& entry, const payloads::From<Block>& payload);
  void encode(const QueueEntry& entry, const payloads::From<payloads::Freed>& payload);
  void encode(const QueueEntry& entry, const payloads::From<payloads::Withheld>& payload);
  void encode(const QueueEntry& entry, const payloads::From<payloads::Settled>& payload);
  void encode(const QueueEntry& entry, const payloads::From<payloads::Refused>& payload);
  /// Encodes a snapshot. All the payloads queued before `snapshot.moment`, and no later ones, must have been encoded.
  void encode(std::uint32_t source, const HeapInfo& info, const HeapSnapshot& snapshot);

  // In event_encoder_annotations.cpp.
  void encode(const QueueEntry& entry, const payloads::StepEnded& payload);
  void encode(const QueueEntry& entry, const payloads::ExitBegan& payload);
  void encode(const QueueEntry& entry, const payloads::Classified& payload);
  void encode(recording::HoldersFound::Occasion occasion, const std::vector<HeldBlocks>& holders);
  std::vector<LiveBlock> live_blocks() const;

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
  /// Records that events were dropped at this point. Every heap and buffer then needs a new snapshot.
  void mark_gap();

 private:
  struct FollowedHeap {
    enum class State : std::uint8_t { unknown, followed, lost };

    State state = State::unknown;
    recording::HeapId id{};  ///< 0 until the heap has something to record
    HeapInfo info;
  };

  struct Total {
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    recording::Time duration{};
  };

  struct SizeAtOrigin {
    recording::OriginId origin;
    std::uint64_t bytes;

    bool operator==(const SizeAtOrigin&) const = default;
  };

  struct SizeHash {
    std::size_t operator()(const SizeAtOrigin& key) const noexcept { return hash_of(key.origin, key.bytes); }
  };

  FollowedHeap& heap_of(std::uint32_t source);
  /// Advances the writer's time to `ticks`, and returns the id of the source's heap, or 0 if that heap is not being
  /// followed.
  recording::HeapId follow(std::uint32_t source, std::uint64_t ticks);
  /// Gives the heap an id if it has none.
  void define(FollowedHeap& heap, recording::HeapId parent);
  /// Defines the heap again if its limit is another.
  void set_limit(recording::HeapId heap, std::uint64_t limit);
  /// The driver's heap that a framework's cache has its memory from, or 0.
  recording::HeapId parent_of(const HeapInfo& cache);
  /// With the category that blocks of this size from this origin have turned out to have.
  recording::OriginId as_classified(recording::OriginId origin, std::uint64_t bytes) const;
  recording::Held held(recording::HeapId heap, const Block& block, bool pending);
  /// How much a cumulative total has grown since it was last reported.
  Total rise(std::uint32_t source, const Origin& origin, Label what, Total total);

  EventWriter& writer_;
  InternTable interned_;
  std::vector<FollowedHeap> heaps_;  // by source
  tsl::robin_map<SizeAtOrigin, recording::OriginId, SizeHash> classified_;
  tsl::robin_set<std::uint64_t, WordHash> buffers_;
  std::map<std::tuple<std::uint32_t, std::uint64_t, std::uint64_t>, Total> totals_;
  std::map<Readings::Name, recording::SeriesId> series_;
  LimitNotice series_full_;
};

/// The time given to what happened before the recording began.
inline constexpr recording::Time unknown_time{-1};

inline std::uint64_t number_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

}  // namespace tidemark::events
