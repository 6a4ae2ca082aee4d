#include "runtime/simulator/scheduler.hpp"

#include <algorithm>
#include <utility>

namespace tidemark::test {
namespace {

void merge(Clock& into, const Clock& clock) {
  for (const auto& [stream, tick] : clock) into[stream] = std::max(into[stream], tick);
}

}  // namespace

StepId Scheduler::push(StreamId stream, std::function<void()> effect) {
  Line& line = add_step(stream);
  line.last_work = line.queued;
  if (effect) line.steps.push_back({.tick = line.queued, .effect = std::move(effect)});
  return {stream, line.queued};
}

Clock Scheduler::record(StreamId stream) {
  Line& line = add_step(stream);
  line.steps.push_back({.tick = line.queued, .is_marker = true});
  return steps_of(stream);
}

void Scheduler::wait(StreamId stream, const Clock& clock) {
  Line& line = add_step(stream);
  line.last_work = line.queued;
  if (!has_run(clock)) line.steps.push_back({.tick = line.queued, .awaited = clock});
  merge(line.follows, clock);
  std::erase_if(line.follows, [&](const auto& entry) { return is_known({entry.first, entry.second}); });
}

Clock Scheduler::work_of(StreamId stream) const { return clock_at(stream, &Line::last_work); }

Clock Scheduler::steps_of(StreamId stream) const { return clock_at(stream, &Line::queued); }

Clock Scheduler::steps_of(StreamId first, StreamId end) const {
  Clock clock;
  for (auto line = lines_.lower_bound(first); line != lines_.lower_bound(end); ++line)
    merge(clock, steps_of(line->first));
  return clock;
}

bool Scheduler::has_run(const Clock& clock) const {
  return std::ranges::all_of(clock, [&](const auto& entry) {
    const auto line = lines_.find(entry.first);
    return line == lines_.end() || line->second.ran >= entry.second;
  });
}

// NOLINTBEGIN(misc-no-recursion): a wait follows only earlier steps, so no stream is entered twice
bool Scheduler::run(const Clock& clock) {
  bool ran_work = false;
  for (const auto& [stream, tick] : clock) ran_work |= run_through({stream, tick});
  return ran_work;
}

bool Scheduler::run_through(StepId step_id) {
  const auto found = lines_.find(step_id.stream);
  if (found == lines_.end() || found->second.ran >= step_id.tick) return false;
  Line& line = found->second;

  std::uint64_t work = step_id.tick - line.ran;
  while (!line.steps.empty() && line.steps.front().tick <= step_id.tick) {
    const Step step = std::move(line.steps.front());
    line.steps.pop_front();
    line.ran = step.tick - 1;
    run(step.awaited);
    if (step.effect) step.effect();
    if (step.is_marker) --work;
  }
  line.ran = step_id.tick;
  forget_if_settled(step_id.stream);
  return work != 0;
}
// NOLINTEND(misc-no-recursion)

void Scheduler::advance(StreamId stream, std::size_t steps) {
  const auto found = lines_.find(stream);
  if (found == lines_.end()) return;
  const Line& line = found->second;
  run_through({stream, line.ran + std::min<std::uint64_t>(steps, line.queued - line.ran)});
}

void Scheduler::learn(const Clock& clock) {
  for (const auto& [stream, tick] : clock) {
    if (is_known({stream, tick})) continue;
    lines_.at(stream).known = tick;
    forget_if_settled(stream);
  }
}

bool Scheduler::is_known(StepId step_id) const {
  const auto line = lines_.find(step_id.stream);
  return line == lines_.end() || line->second.known >= step_id.tick;
}

bool Scheduler::precedes(StepId step_id, StreamId stream) const {
  if (step_id.stream == stream || is_known(step_id)) return true;
  const auto line = lines_.find(stream);
  if (line == lines_.end()) return false;
  const auto followed = line->second.follows.find(step_id.stream);
  return followed != line->second.follows.end() && followed->second >= step_id.tick;
}

Scheduler::Line& Scheduler::add_step(StreamId stream) {
  // A stream that was forgotten starts again above every tick it can have had, so its old step ids still read as known.
  Line& line = lines_.try_emplace(stream, steps_ever_).first->second;
  ++steps_ever_;
  ++line.queued;
  return line;
}

Clock Scheduler::clock_at(StreamId stream, std::uint64_t Line::* tick) const {
  const auto line = lines_.find(stream);
  if (line == lines_.end()) return {};
  Clock clock = line->second.follows;
  clock[stream] = line->second.*tick;
  return clock;
}

void Scheduler::forget_if_settled(StreamId stream) {
  const Line& line = lines_.at(stream);
  if (line.ran == line.queued && line.known >= line.last_work) lines_.erase(stream);
}

}  // namespace tidemark::test
