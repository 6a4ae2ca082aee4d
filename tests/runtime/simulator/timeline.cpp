#include "runtime/simulator/timeline.hpp"

#include <algorithm>
#include <utility>

namespace tidemark::test {
namespace {

void merge(Clock& into, const Clock& clock) {
  for (const auto& [stream, tick] : clock) into[stream] = std::max(into[stream], tick);
}

}  // namespace

Stamp Timeline::push(StreamId stream, std::function<void()> effect) {
  Line& line = add_step(stream);
  line.last_work = line.queued;
  if (effect) line.steps.push_back({.tick = line.queued, .effect = std::move(effect)});
  return {stream, line.queued};
}

Clock Timeline::record(StreamId stream) {
  Line& line = add_step(stream);
  line.steps.push_back({.tick = line.queued, .is_marker = true});
  return steps_of(stream);
}

void Timeline::wait(StreamId stream, const Clock& clock) {
  Line& line = add_step(stream);
  line.last_work = line.queued;
  if (!has_run(clock)) line.steps.push_back({.tick = line.queued, .awaited = clock});
  merge(line.follows, clock);
  std::erase_if(line.follows, [&](const auto& entry) { return is_known({entry.first, entry.second}); });
}

Clock Timeline::work_of(StreamId stream) const { return clock_at(stream, &Line::last_work); }

Clock Timeline::steps_of(StreamId stream) const { return clock_at(stream, &Line::queued); }

Clock Timeline::steps_of(StreamId first, StreamId end) const {
  Clock clock;
  for (auto line = lines_.lower_bound(first); line != lines_.lower_bound(end); ++line)
    merge(clock, steps_of(line->first));
  return clock;
}

bool Timeline::has_run(const Clock& clock) const {
  return std::ranges::all_of(clock, [&](const auto& entry) {
    const auto line = lines_.find(entry.first);
    return line == lines_.end() || line->second.ran >= entry.second;
  });
}

// NOLINTBEGIN(misc-no-recursion): a wait follows only earlier steps, so no stream is entered twice
bool Timeline::run(const Clock& clock) {
  bool ran_work = false;
  for (const auto& [stream, tick] : clock) ran_work |= run_through({stream, tick});
  return ran_work;
}

bool Timeline::run_through(Stamp stamp) {
  const auto found = lines_.find(stamp.stream);
  if (found == lines_.end() || found->second.ran >= stamp.tick) return false;
  Line& line = found->second;

  std::uint64_t work = stamp.tick - line.ran;
  while (!line.steps.empty() && line.steps.front().tick <= stamp.tick) {
    const Step step = std::move(line.steps.front());
    line.steps.pop_front();
    line.ran = step.tick - 1;
    run(step.awaited);
    if (step.effect) step.effect();
    if (step.is_marker) --work;
  }
  line.ran = stamp.tick;
  forget_if_settled(stamp.stream);
  return work != 0;
}
// NOLINTEND(misc-no-recursion)

void Timeline::advance(StreamId stream, std::size_t steps) {
  const auto found = lines_.find(stream);
  if (found == lines_.end()) return;
  const Line& line = found->second;
  run_through({stream, line.ran + std::min<std::uint64_t>(steps, line.queued - line.ran)});
}

void Timeline::learn(const Clock& clock) {
  for (const auto& [stream, tick] : clock) {
    if (is_known({stream, tick})) continue;
    lines_.at(stream).known = tick;
    forget_if_settled(stream);
  }
}

bool Timeline::is_known(Stamp stamp) const {
  const auto line = lines_.find(stamp.stream);
  return line == lines_.end() || line->second.known >= stamp.tick;
}

bool Timeline::precedes(Stamp stamp, StreamId stream) const {
  if (stamp.stream == stream || is_known(stamp)) return true;
  const auto line = lines_.find(stream);
  if (line == lines_.end()) return false;
  const auto followed = line->second.follows.find(stamp.stream);
  return followed != line->second.follows.end() && followed->second >= stamp.tick;
}

Timeline::Line& Timeline::add_step(StreamId stream) {
  // A stream that was forgotten starts again above every tick it can have had, so its old stamps still read as known.
  Line& line = lines_.try_emplace(stream, steps_ever_).first->second;
  ++steps_ever_;
  ++line.queued;
  return line;
}

Clock Timeline::clock_at(StreamId stream, std::uint64_t Line::* tick) const {
  const auto line = lines_.find(stream);
  if (line == lines_.end()) return {};
  Clock clock = line->second.follows;
  clock[stream] = line->second.*tick;
  return clock;
}

void Timeline::forget_if_settled(StreamId stream) {
  const Line& line = lines_.at(stream);
  if (line.ran == line.queued && line.known >= line.last_work) lines_.erase(stream);
}

}  // namespace tidemark::test
