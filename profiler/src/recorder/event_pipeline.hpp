#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <vector>

#include "recorder/event_encoder.hpp"
#include "recorder/event_queues.hpp"
#include "recorder/event_writer.hpp"
#include "recorder/output.hpp"
#include "recorder/sampler.hpp"
#include "recorder/sources.hpp"

namespace tidemark::events {

/// Events are wanted for as long as one of these lives. It takes them from the queues to the outputs, with snapshots,
/// readings and checkpoints in their places. Only the recorder's thread uses it.
class EventPipeline {
 public:
  /// How long an event may wait for its chunk to fill. With the recorder's round, it bounds what a kill loses.
  static constexpr std::chrono::milliseconds max_chunk_age{30};

  /// `progress` is raised whenever it has got further.
  EventPipeline(EventQueues& queues, Sampler& sampler, std::atomic<std::uint64_t>& progress);
  EventPipeline(const EventPipeline&) = delete;
  EventPipeline& operator=(const EventPipeline&) = delete;
  ~EventPipeline();

  /// It gets a checkpoint at the next `work`, and is let go once it is closed.
  void add(std::shared_ptr<Output> output);
  /// Gives it everything so far, and its last event.
  void finish(Output& output);

  /// Deals with all that has happened so far.
  void work();
  /// The same, and holds nothing back.
  void flush();

 private:
  void read_until(std::uint64_t end);
  void take_snapshots();
  /// False if it has to be asked again.
  bool take_snapshot(SnapshotProvider& provider);
  void update_outputs();
  void deliver(const recording::Chunk& chunk);

  EventQueues& queues_;
  Sampler& sampler_;
  std::atomic<std::uint64_t>& progress_;

  std::vector<std::shared_ptr<Output>> outputs_;
  std::vector<Output*> given_checkpoint_;
  EventWriter writer_{[this](const recording::Chunk& chunk) { deliver(chunk); }};
  EventEncoder encoder_{writer_};
  std::vector<std::shared_ptr<SnapshotProvider>> awaiting_snapshot_;  // those that owe a snapshot
  bool has_begun_ = false;                                            // whether the heaps have had their first
  std::chrono::steady_clock::time_point flushed_at_;
};

}  // namespace tidemark::events
