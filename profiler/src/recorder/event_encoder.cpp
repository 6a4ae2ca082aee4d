// Buffers, checks, activities, work on the device and readings.

#include "recorder/event_encoder.hpp"

#include <algorithm>
#include <utility>

namespace tidemark::events {
namespace {

recording::BufferChanged::Side recorded(const Buffer::Side& side) { return {number_of(side.address), side.current}; }

recording::Activity::Kind recorded(Activity::Kind kind) {
  static_assert(static_cast<int>(Activity::Kind::spill) == static_cast<int>(recording::Activity::Kind::spill));
  return static_cast<recording::Activity::Kind>(kind);
}

}  // namespace

void EventEncoder::encode(const QueueEntry& entry, const payloads::On<Buffer>& payload) {
  const Buffer& buffer = payload.what;
  writer_.advance(entry.ticks);
  // A buffer counts as known even if the model has no room for it. Otherwise snapshots would be requested for ever.
  buffers_.insert(buffer.id);
  writer_.add(recording::BufferChanged{.id = buffer.id,
                                       .origin = interned_.origin(buffer.origin),
                                       .device = interned_.text(payload.device),
                                       .type = interned_.text(buffer.type),
                                       .bytes = buffer.bytes,
                                       .status = interned_.text(buffer.status),
                                       .workspace = interned_.text(buffer.workspace),
                                       .on_host = recorded(buffer.on_host),
                                       .on_device = recorded(buffer.on_device)});
}

void EventEncoder::encode(const QueueEntry& entry, const BufferUse& use) {
  if (!knows_buffer(use.id)) return;
  writer_.advance(entry.ticks);
  writer_.add(recording::BufferAccessed{.id = use.id,
                                        .origin = interned_.origin(use.origin, use.earlier ? 0 : entry.thread),
                                        .writes = use.writes,
                                        .ago = use.earlier ? writer_.time() - unknown_time : recording::Time{}});
}

void EventEncoder::encode(const QueueEntry& entry, const payloads::Released& payload) {
  if (buffers_.erase(payload.buffer) == 0) return;
  writer_.advance(entry.ticks);
  writer_.add(recording::BufferReleased{payload.buffer});
}

EventEncoder::Total EventEncoder::rise(std::uint32_t source, const Origin& origin, Label what, Total total) {
  const std::uint64_t line = word_of(origin.where);
  Total& known =
      totals_[{source, line != 0 ? line : hash_of(origin.label, origin.scope, origin.provenance), word_of(what)}];
  if (total.count <= known.count) return {};
  const Total before = std::exchange(known, total);
  return {total.count - before.count, total.bytes - before.bytes, total.duration - before.duration};
}

void EventEncoder::encode(const QueueEntry& entry, const payloads::From<payloads::On<CheckTotal>>& payload) {
  const auto& [device, total] = payload.what;
  const Total more = rise(payload.source, total.origin, total.verdict, {total.count, total.bytes, total.duration});
  if (more.count == 0) return;
  writer_.advance(entry.ticks);
  writer_.add(recording::LocalityChecked{interned_.text(device), interned_.origin(total.origin),
                                         interned_.text(total.verdict), total.usable, more.count, more.bytes,
                                         more.duration});
}

void EventEncoder::encode(const QueueEntry& entry, const payloads::From<payloads::On<BounceTotal>>& payload) {
  const auto& [device, total] = payload.what;
  const Total more = rise(payload.source, total.origin, total.origin.label, {total.transfers, total.bytes});
  if (more.count == 0) return;
  writer_.advance(entry.ticks);
  writer_.add(recording::Bounced{interned_.text(device), interned_.origin(total.origin), more.count, more.bytes});
}

void EventEncoder::encode(const QueueEntry& entry, const payloads::Timed& payload) {
  const Activity& activity = payload.activity;
  writer_.advance(entry.ticks);
  writer_.add(recording::Activity{
      .kind = recorded(activity.kind),
      .name = interned_.text(activity.name),
      .device = interned_.text(activity.device),
      .origin = interned_.origin(activity.origin, entry.thread),
      .duration = writer_.time_of(entry.ticks) - writer_.time_of(std::min(payload.start, entry.ticks)),
      .bytes = activity.bytes});
}

void EventEncoder::encode(const QueueEntry& entry, const kernels::Work& work) {
  const auto between = [](std::uint64_t from, std::uint64_t to) {
    return recording::Time{static_cast<std::int64_t>(to - from)};
  };
  const recording::Time end = writer_.time_of(entry.ticks) - between(work.end, kernels::nanoseconds_at(entry.ticks));
  if (end < recording::Time{}) return;  // before the recording began
  writer_.advance_roughly(entry.ticks);
  // CUPTI fits the device's clock to the host's, so the end may seem to be a little in the future.
  writer_.add(
      recording::DeviceWork{.kind = work.kind,
                            .name = interned_.text(work.name),
                            .device = interned_.text(work.device),
                            .stream = work.stream,
                            .origin = interned_.origin(work.launch.origin, work.launch.thread),
                            .ago = std::max(writer_.time() - end, recording::Time{}),
                            .duration = between(work.start, work.end),
                            .lead = work.launch.time != 0 ? between(work.launch.time, work.start) : recording::Time{},
                            .bytes = work.bytes});
}

void EventEncoder::encode(Readings readings) {
  writer_.advance(readings.moment.ticks);
  bool is_first = true;
  for (auto& [name, value] : readings.values) {
    auto series = series_.find(name);
    if (series == series_.end()) {
      const recording::SeriesId id{static_cast<std::uint32_t>(series_.size() + 1)};
      if (series_.size() == recording::max_series) {
        series_full_.send(recording::max_series, "metric series in a recording", "new ones are left out");
        continue;
      }
      if (!writer_.add(recording::Series{id, name.first, name.second})) continue;
      series = series_.emplace(std::move(name), id).first;
    }
    // One reading is repeated even if unchanged, so that time advances in the recording of an idle program.
    if (std::exchange(is_first, false) || writer_.model().value(series->second) != value) {
      writer_.add(recording::Reading{series->second, value});
    }
  }
}

void EventEncoder::mark_gap() {
  for (FollowedHeap& heap : heaps_) {
    if (heap.state == FollowedHeap::State::followed) heap.state = FollowedHeap::State::lost;
  }
  // Any buffer may have been destroyed during the gap, so all are released. A snapshot restores the live ones.
  for (const std::uint64_t id : buffers_) writer_.add(recording::BufferReleased{id});
  buffers_.clear();
}

}  // namespace tidemark::events
