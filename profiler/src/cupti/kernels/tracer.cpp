// The switch behind tidemark/kernels.hpp, and the way from CUPTI's buffers to the metrics and the recording.

#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <pthread.h>

#include "tidemark/error.hpp"
#include "tidemark/invariant.hpp"
#include "tidemark/kernels.hpp"

#include "base/locks.hpp"
#include "base/system.hpp"
#include "cupti/kernels/feed.hpp"
#include "cupti/kernels/launch_correlator.hpp"
#include "cupti/kernels/totals.hpp"
#include "metrics/kernel_figures.hpp"
#include "recorder/payloads.hpp"

namespace tidemark {

constinit std::atomic<bool> detail::kernels_traced = false;

namespace kernels {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// CUPTI's own periodic flush returns only buffers that are full.
constexpr auto flush_period = 100ms;
/// How long a stop waits for work in flight. It cannot synchronise instead: that might hang, or break a capture.
constexpr auto patience_with_work = 1s;

/// A process has at most one. It is never destroyed, and a forked child forgets its parent's.
class Tracer {
 public:
  static Tracer& of_process();
  static Tracer* if_any() noexcept { return instance_.load(); }
  static void forget_parent() noexcept;

  bool set(bool on) noexcept;
  void flush() noexcept;

 private:
  /// Nothing in a forked child that has no tracer of its own.
  static std::optional<Figures> figures_if_any();
  Figures figures();

  static void finish_at_exit() noexcept;
  static void give_way() noexcept;
  static void note_launch(Correlation correlation) noexcept;
  static void receive(std::span<const ActivityRecord> runs);

  // These need `switch_mutex_`.
  void attempt(void (Tracer::*step)()) noexcept;
  void start();
  void stop();
  void pause();
  /// Stops the feed, counts the last of its work, and gives CUPTI's activity API back.
  void drain();
  /// While paused, it tries to resume instead.
  void collect();
  void set_paused(bool paused);
  void publish(State state);

  void keep_flushing(std::uint64_t session);
  /// Needs `figures_mutex_`.
  void take_launches();

  static inline constinit std::atomic<Tracer*> instance_ = nullptr;
  /// CUPTI's threads are missing in a child, and its locks may be held.
  static inline constinit std::atomic<bool> has_used_cupti_ = false;
  const bool inherits_cupti_ = has_used_cupti_;

  /// Held around every call of the feed, and so never taken by what the feed calls.
  std::mutex switch_mutex_;
  std::condition_variable stopped_;
  std::uint64_t session_ = 0;  // rises at each stop
  bool has_exited_ = false;
  bool has_paused_ = false;

  std::mutex figures_mutex_;
  State state_ = State::off;                       // written under both mutexes
  std::optional<Clock::time_point> paused_since_;  // likewise; set while it is on, and the program has the API
  Clock::duration paused_for_{};
  LaunchCorrelator correlator_;
  Totals totals_;
  std::uint64_t dropped_ = 0;
  std::uint64_t unfinished_ = 0;

  /// The program's threads take only this one, which is never held for long.
  std::mutex launches_mutex_;
  std::vector<std::pair<Correlation, Launch>> launches_;
};

[[gnu::constructor]] void forget_tracer_in_children() {
  invariant(pthread_atfork(nullptr, nullptr, Tracer::forget_parent) == 0, "fork handlers are installed");
}

Tracer& Tracer::of_process() {
  const std::scoped_lock lock{table_mutex};
  if (if_any() == nullptr) {
    set_figures_callback(figures_if_any);
    instance_.store(new Tracer);
  }
  return *if_any();
}

void Tracer::forget_parent() noexcept {
  detail::kernels_traced.store(false);
  instance_.store(nullptr);
}

void Tracer::finish_at_exit() noexcept {
  Tracer* tracer = if_any();
  if (tracer == nullptr) return;
  const std::scoped_lock lock{tracer->switch_mutex_};
  if (tracer->state_ == State::on) tracer->attempt(&Tracer::stop);
  tracer->has_exited_ = true;
}

void Tracer::give_way() noexcept {
  Tracer& tracer = *if_any();
  const std::scoped_lock lock{tracer.switch_mutex_};
  if (tracer.state_ == State::on && !tracer.paused_since_) tracer.attempt(&Tracer::pause);
}

bool Tracer::set(bool on) noexcept {
  const std::scoped_lock lock{switch_mutex_};
  if (!has_exited_ && state_ == (on ? State::off : State::on)) attempt(on ? &Tracer::start : &Tracer::stop);
  return state_ == State::on;
}

void Tracer::flush() noexcept {
  const std::scoped_lock lock{switch_mutex_};
  if (state_ == State::on) attempt(&Tracer::collect);
}

/// After a failure nothing is known of CUPTI's state, so tracing ends for good.
void Tracer::attempt(void (Tracer::*step)()) noexcept {
  try {
    (this->*step)();
  } catch (const std::exception& error) {
    diagnose(std::string{"kernels are not traced: "} + error.what());
    publish(State::unavailable);
    if (inherits_cupti_) return;
    for (void (*const undo)() : {feed::stop, feed::release}) {
      try {
        undo();
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the first failure has been reported
      }
    }
  }
}

void Tracer::start() {
  if (inherits_cupti_) throw SystemError{"this process was forked from one that had traced them"};
  has_used_cupti_ = true;
  if (!feed::open({note_launch, receive, give_way, finish_at_exit})) return publish(State::unavailable);
  set_paused(!feed::try_start());
  events::start_thread("tidemark-kernel", [this, session = session_] { keep_flushing(session); });
  publish(State::on);
}

void Tracer::stop() {
  if (!paused_since_) drain();
  publish(State::off);
}

void Tracer::pause() {
  drain();
  set_paused(true);
}

void Tracer::drain() {
  feed::stop();
  const auto deadline = Clock::now() + patience_with_work;
  while (!feed::flush(false) && Clock::now() < deadline) std::this_thread::sleep_for(5ms);
  feed::flush(true);
  collect();
  feed::release();
}

void Tracer::collect() {
  if (paused_since_) return set_paused(!feed::try_start());
  feed::flush(false);
  const std::uint64_t dropped = feed::take_dropped();
  const std::scoped_lock lock{figures_mutex_};
  dropped_ += dropped;
  take_launches();  // those that a capture has swallowed bring no buffer
}

void Tracer::set_paused(bool paused) {
  if (paused && !std::exchange(has_paused_, true)) {
    diagnose("the program's own profiler has CUPTI's activity records, so Tidemark traces no kernels meanwhile");
  }
  const std::scoped_lock lock{figures_mutex_};
  const Clock::time_point now = Clock::now();
  paused_for_ += now - paused_since_.value_or(now);
  paused_since_ = paused ? std::optional{now} : std::nullopt;
}

void Tracer::publish(State state) {
  detail::kernels_traced.store(state == State::on);
  if (state != State::on) {
    ++session_;
    set_paused(false);
  }
  stopped_.notify_all();
  const std::scoped_lock lock{figures_mutex_};
  state_ = state;
}

void Tracer::keep_flushing(std::uint64_t session) {
  std::unique_lock lock{switch_mutex_};
  while (!stopped_.wait_for(lock, flush_period, [&] { return session_ != session; })) attempt(&Tracer::collect);
}

void Tracer::note_launch(Correlation correlation) noexcept {
  Tracer* tracer = if_any();
  if (tracer == nullptr) return;
  const Launch launch = current_launch();
  const std::scoped_lock lock{tracer->launches_mutex_};
  try {
    if (tracer->launches_.size() < LaunchCorrelator::max_launches) {
      tracer->launches_.emplace_back(correlation, launch);
    } else {
      LaunchCorrelator::report_lost_launch();
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): its work is still counted, with no owner
  }
}

void Tracer::take_launches() {
  const auto taken = [this] {
    const std::scoped_lock lock{launches_mutex_};
    return std::exchange(launches_, {});
  }();
  for (const auto& [correlation, launch] : taken) correlator_.note(correlation, launch);
}

void Tracer::receive(std::span<const ActivityRecord> runs) {
  Tracer* tracer = if_any();
  if (tracer == nullptr) return;
  const std::scoped_lock lock{tracer->figures_mutex_};
  tracer->take_launches();
  for (const ActivityRecord& run : runs) {
    if (const std::optional<Work> work = tracer->correlator_.correlate(run)) {
      tracer->totals_.add(*work);
      events::report(*work);
    } else {
      ++tracer->unfinished_;
    }
  }
}

std::optional<Figures> Tracer::figures_if_any() {
  Tracer* tracer = if_any();
  return tracer != nullptr ? std::optional{tracer->figures()} : std::nullopt;
}

Figures Tracer::figures() {
  const std::scoped_lock lock{figures_mutex_};
  const Clock::time_point now = Clock::now();
  return {state_,
          dropped_,
          unfinished_,
          paused_for_ + (now - paused_since_.value_or(now)),
          totals_.by_name(),
          totals_.by_owner()};
}

}  // namespace
}  // namespace kernels

bool trace_kernels(bool on) noexcept {
  try {
    return kernels::Tracer::of_process().set(on);
  } catch (const std::exception& /*which there may be no memory to describe*/) {
    diagnose("kernels are not traced: there is no memory for that");
    return false;
  }
}

void flush_kernels() noexcept {
  if (tracing_kernels()) kernels::Tracer::if_any()->flush();
}

}  // namespace tidemark
