#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <utility>

#include "tidemark/calls/clock.hpp"
#include "tidemark/recording/format.hpp"
#include "tidemark/recording/heap_model.hpp"

namespace tidemark::events {

/// Timestamps events and packs them into chunks. It also applies each event to a HeapModel, from which it writes
/// checkpoints: descriptions of the whole state, at which a reader can start.
class EventWriter {
 public:
  explicit EventWriter(std::function<void(recording::Chunk)> deliver) : chunk_writer_{std::move(deliver)} {}

  const recording::HeapModel& model() const { return model_; }
  recording::Time time() const { return time_; }
  recording::Time time_of(std::uint64_t ticks) const {
    return recording::Time{call_clock.nanoseconds_between(start_, ticks)};
  }
  /// Sets the timestamp of the next event. Timestamps strictly increase, even if threads read the clock out of order.
  void advance(std::uint64_t ticks) { time_ = std::max(time_ + recording::Time{1}, time_of(ticks)); }
  /// As `advance`, rounded down to a microsecond. The finer digits are noise, and take longer to compress than the rest
  /// of the event.
  void advance_roughly(std::uint64_t ticks) {
    time_ = std::max<recording::Time>(time_ + recording::Time{1},
                                      std::chrono::floor<std::chrono::microseconds>(time_of(ticks)));
  }

  /// Adds an event. Returns false, and counts the event as lost, if it would exceed a limit of the model. A diagnostic
  /// names each limit once.
  template <class Body>
  bool add(Body body) {
    return add_event({time_, std::move(body)});
  }
  void count_lost(std::uint64_t events) { lost_ += events; }

  /// Delivers the partly filled chunk.
  void flush();
  bool is_checkpoint_due() const { return recording::checkpoint_due(since_checkpoint_, checkpoint_size_); }
  /// Writes a checkpoint. Only one that goes to every output (`for_everybody`) postpones the next periodic checkpoint.
  void write_checkpoint(bool for_everybody);
  /// The closing chunk for an output that is being detached. Call `flush` first.
  recording::Chunk final_chunk() { return chunk_writer_.final_chunk(time_); }

 private:
  bool add_event(const recording::Event& event);

  const std::uint64_t start_ = call_clock.now();
  recording::Time time_{};
  recording::HeapModel model_;
  recording::ChunkWriter chunk_writer_;
  std::uint64_t lost_ = 0;
  std::set<std::string> causes_of_loss_;  // those already reported in a diagnostic
  std::uint64_t since_checkpoint_ = 0;
  std::uint64_t checkpoint_size_ = 0;
};

}  // namespace tidemark::events
