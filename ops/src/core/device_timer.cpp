#include "core/device_timer.hpp"

#include <string>

namespace tidemark::ops {

DeviceTimer::EventPair::EventPair(Device& owner) : device{owner}, start{owner.create_timing_event()} {
  try {
    stop = owner.create_timing_event();
  } catch (...) {
    owner.destroy_event(start);
    throw;
  }
}

DeviceTimer::EventPair::~EventPair() {
  device.destroy_event(start);
  device.destroy_event(stop);
}

DeviceTimer::Measurement::Measurement(DeviceTimer& timer, const OpName& op, StreamHandle stream)
    : timer_{timer}, stream_{stream} {
  {
    const std::scoped_lock lock{timer.mutex_};
    // Only as many are read as it takes to get one back, so that no call pays for a whole backlog.
    if (timer.spare_.empty() && !timer.pending_.empty()) timer.resolve(timer.pending_.begin());
    if (timer.pending_.size() >= max_pending) {
      ++timer.dropped_;
      // The oldest may be on a stream that is stuck, and must not hold up the others for good.
      timer.pending_.splice(timer.pending_.end(), timer.pending_, timer.pending_.begin());
      return;
    }
    if (!timer.spare_.empty()) pair_.splice(pair_.end(), timer.spare_, timer.spare_.begin());
  }
  if (pair_.empty()) pair_.emplace_back(timer.device_);
  pair_.front().op = op.label.text();
  restart();
}

void DeviceTimer::Measurement::restart() {
  if (!pair_.empty()) timer_.device_.record(pair_.front().start, stream_);
}

void DeviceTimer::Measurement::stop() {
  if (pair_.empty()) return;
  timer_.device_.record(pair_.front().stop, stream_);
  const std::scoped_lock lock{timer_.mutex_};
  timer_.pending_.splice(timer_.pending_.end(), pair_);
}

void DeviceTimer::resolve(std::list<EventPair>::iterator pair) {
  if (!device_.is_done(pair->stop)) return;
  const CallStats::Seconds time = device_.elapsed(pair->start, pair->stop);
  times_[pair->op].add(time);
  spare_.splice(spare_.begin(), pending_, pair);
}

DeviceTimer::Figures DeviceTimer::figures() {
  const std::scoped_lock lock{mutex_};
  try {
    for (auto pair = pending_.begin(); pair != pending_.end();) resolve(pair++);
  } catch (const SystemError&) {
    // A fault on the device is for the program's next call to report. The figures so far still stand.
    dropped_ += pending_.size();
    spare_.splice(spare_.end(), pending_);
  }
  Figures figures{.dropped = dropped_};
  for (const auto& [op, times] : times_) figures.ops.push_back(times.stats(std::string{op}));
  return figures;
}

}  // namespace tidemark::ops
