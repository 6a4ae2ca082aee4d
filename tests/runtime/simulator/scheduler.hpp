#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>

namespace tidemark::test {

/// A stream's identity. Unlike its handle, it is never reused.
enum class StreamId : std::uint64_t {};

/// One step of one stream. A stream's ticks rise by one a step.
struct StepId {
  StreamId stream{};
  std::uint64_t tick = 0;

  bool operator==(const StepId&) const = default;
};

/// A vector clock: for each stream, the last of its steps that are meant. With any step, it includes all that the step
/// follows, unless the host knows them to be finished.
using Clock = std::map<StreamId, std::uint64_t>;

/// Keeps three things apart: which steps are ordered, which have run, and which the host knows to have run.
///
/// A stream whose work the host knows to be finished takes no room, so memory follows the work in flight.
class Scheduler {
 public:
  /// Queues work. `effect`, if any, is called when it runs.
  StepId push(StreamId stream, std::function<void()> effect = {});
  /// Queues a marker, which is a step but is not work, and returns the clock just after it.
  Clock record(StreamId stream);
  /// Queues a wait, which counts as work.
  void wait(StreamId stream, const Clock& clock);

  /// The stream's steps up to its last work.
  Clock work_of(StreamId stream) const;
  Clock steps_of(StreamId stream) const;
  /// The steps of the streams with ids from `first` up to `end`.
  Clock steps_of(StreamId first, StreamId end) const;

  bool has_run(const Clock& clock) const;
  /// Returns whether there was any work left to run.
  bool run(const Clock& clock);
  void advance(StreamId stream, std::size_t steps);

  /// The host now knows that these steps, which have run, are finished.
  void learn(const Clock& clock);
  bool is_known(StepId step_id) const;
  /// Whether the step is ordered before whatever `stream` gets next.
  bool precedes(StepId step_id, StreamId stream) const;

 private:
  struct Step {
    std::uint64_t tick = 0;
    bool is_marker = false;
    Clock awaited;
    std::function<void()> effect;
  };

  struct Line {
    explicit Line(std::uint64_t tick) : queued{tick}, last_work{tick}, ran{tick}, known{tick} {}

    std::uint64_t queued;
    std::uint64_t last_work;
    std::uint64_t ran;
    std::uint64_t known;
    Clock follows;
    std::deque<Step> steps;  ///< those not yet run, except work with no effect, which is only counted
  };

  Line& add_step(StreamId stream);
  Clock clock_at(StreamId stream, std::uint64_t Line::* tick) const;
  bool run_through(StepId step_id);
  void forget_if_settled(StreamId stream);

  std::map<StreamId, Line> lines_;
  std::uint64_t steps_ever_ = 0;
};

}  // namespace tidemark::test
