#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <vector>

#include "recorder/journal.hpp"
#include "recorder/output.hpp"
#include "recorder/queues.hpp"
#include "recorder/sampler.hpp"
#include "recorder/sources.hpp"
#include "recorder/transcript.hpp"

namespace tidemark::events {

/// Events are wanted for as long as one of these lives. It takes them from the queues to the outputs, with snapshots,
/// readings and checkpoints in their places. Only the recorder's thread uses it.
class Stream {
 public:
  /// How long an event may wait for its chunk to fill. With the recorder's round, it bounds what a kill loses.
  static constexpr std::chrono::milliseconds max_chunk_age{30};

  /// `progress` is raised whenever it has got further.
  Stream(Queues& queues, Sampler& sampler, std::atomic<std::uint64_t>& progress);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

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
  bool ask(Witness& witness);
  void tend_outputs();
  void deliver(const recording::Chunk& chunk);

  Queues& queues_;
  Sampler& sampler_;
  std::atomic<std::uint64_t>& progress_;

  std::vector<std::shared_ptr<Output>> outputs_;
  std::vector<Output*> given_checkpoint_;
  Journal journal_{[this](const recording::Chunk& chunk) { deliver(chunk); }};
  Transcript transcript_{journal_};
  std::vector<std::shared_ptr<Witness>> unheard_;  // those that owe a snapshot
  bool has_begun_ = false;                         // whether the heaps have had their first
  std::chrono::steady_clock::time_point flushed_at_;
};

}  // namespace tidemark::events
