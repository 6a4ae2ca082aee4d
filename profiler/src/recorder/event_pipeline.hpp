#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <vector>

#include "recorder/category_gauges.hpp"
#include "recorder/event_encoder.hpp"
#include "recorder/event_queues.hpp"
#include "recorder/event_writer.hpp"
#include "recorder/output.hpp"
#include "recorder/sampler.hpp"
#include "recorder/sources.hpp"

namespace tidemark::events {

/// Moves events from the threads' queues to the outputs, and inserts snapshots, metric readings and checkpoints at the
/// right positions. The program's threads queue events only while a pipeline exists. Only the recorder's thread uses
/// it.
class EventPipeline {
 public:
  /// How long an event may wait for its chunk to fill. Together with Dispatcher::round, this bounds what is lost if the
  /// process is killed.
  static constexpr std::chrono::milliseconds max_chunk_age{30};

  /// The pipeline increments `progress` as it works, so that a waiting caller can tell a slow thread from a stuck one.
  EventPipeline(EventQueues& queues, Sampler& sampler, std::atomic<std::uint64_t>& progress);
  EventPipeline(const EventPipeline&) = delete;
  EventPipeline& operator=(const EventPipeline&) = delete;
  ~EventPipeline();

  /// Adds an output, which gets a checkpoint at the next `work`. The pipeline drops an output once it is closed.
  void add(std::shared_ptr<Output> output);
  /// Writes all events so far to `output`, and then its final chunk.
  void finish(Output& output);

  /// Encodes all the events queued so far. The last of them may stay in a partly filled chunk.
  void work();
  /// As `work`, and delivers the partly filled chunk too.
  void flush();
  EventEncoder& encoder() { return encoder_; }

 private:
  void read_until(Moment end);
  void take_snapshots();
  /// Returns false if the snapshot is incomplete, and the provider must be asked again.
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
  CategoryGauges category_gauges_;
  std::vector<std::shared_ptr<SnapshotProvider>> awaiting_snapshot_;  // no complete snapshot of these yet
  bool has_begun_ = false;                                            // whether the first snapshots have been taken
  std::chrono::steady_clock::time_point flushed_at_;
};

}  // namespace tidemark::events
