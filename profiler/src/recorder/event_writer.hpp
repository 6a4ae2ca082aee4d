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

/// One stream of events as it is written: its time, its chunks, and the state that it has led to.
class EventWriter {
 public:
  explicit EventWriter(std::function<void(recording::Chunk)> deliver) : chunk_writer_{std::move(deliver)} {}

  const recording::HeapModel& model() const { return model_; }
  recording::Time time() const { return time_; }
  recording::Time time_of(std::uint64_t ticks) const {
    return recording::Time{call_clock.nanoseconds_between(start_, ticks)};
  }
  /// Sets the time of what is added next. It always rises, though threads may read the clock out of turn.
  void advance(std::uint64_t ticks) { time_ = std::max(time_ + recording::Time{1}, time_of(ticks)); }
  /// The same, to the microsecond. What is finer is noise, which takes longer to compress than all the rest.
  void advance_roughly(std::uint64_t ticks) {
    time_ = std::max<recording::Time>(time_ + recording::Time{1},
                                      std::chrono::floor<std::chrono::microseconds>(time_of(ticks)));
  }

  /// False if the event is past a limit of the model, and has been counted as lost. A diagnostic names each limit once.
  template <class Body>
  bool add(Body body) {
    return add_event({time_, std::move(body)});
  }
  void count_lost(std::uint64_t events) { lost_ += events; }

  /// Delivers all that has been added.
  void flush();
  bool is_checkpoint_due() const { return recording::checkpoint_due(since_checkpoint_, checkpoint_size_); }
  /// One that not every reader gets does not put off the next.
  void write_checkpoint(bool for_everybody);
  /// The last chunk for a reader that leaves. Flush first.
  recording::Chunk final_chunk() { return chunk_writer_.final_chunk(time_); }

 private:
  bool add_event(const recording::Event& event);

  const std::uint64_t start_ = call_clock.now();
  recording::Time time_{};
  recording::HeapModel model_;
  recording::ChunkWriter chunk_writer_;
  std::uint64_t lost_ = 0;
  std::set<std::string> causes_of_loss_;  // that the user has been told
  std::uint64_t since_checkpoint_ = 0;
  std::uint64_t checkpoint_size_ = 0;
};

}  // namespace tidemark::events
