// Buffers, checks, activities, work on the device and readings.

#include "recorder/transcript.hpp"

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

void Transcript::take(const Entry& entry, const notes::On<Buffer>& note) {
  const Buffer& buffer = note.what;
  journal_.advance(entry.ticks);
  // One that the model has no room for is known too, or snapshots would be asked for it for ever.
  buffers_.insert(buffer.id);
  journal_.add(recording::BufferChanged{.id = buffer.id,
                                        .origin = names_.origin(buffer.origin),
                                        .device = names_.text(note.device),
                                        .type = names_.text(buffer.type),
                                        .bytes = buffer.bytes,
                                        .status = names_.text(buffer.status),
                                        .workspace = names_.text(buffer.workspace),
                                        .on_host = recorded(buffer.on_host),
                                        .on_device = recorded(buffer.on_device)});
}

void Transcript::take(const Entry& entry, const BufferUse& use) {
  if (!knows_buffer(use.id)) return;
  journal_.advance(entry.ticks);
  journal_.add(recording::BufferAccessed{.id = use.id,
                                         .origin = names_.origin(use.origin, use.earlier ? 0 : entry.thread),
                                         .writes = use.writes,
                                         .ago = use.earlier ? journal_.time() - unknown_time : recording::Time{}});
}

void Transcript::take(const Entry& entry, const notes::Released& note) {
  if (buffers_.erase(note.buffer) == 0) return;
  journal_.advance(entry.ticks);
  journal_.add(recording::BufferReleased{note.buffer});
}

Transcript::Total Transcript::rise(std::uint32_t source, const Origin& origin, Label what, Total total) {
  const std::uint64_t line = word_of(origin.where);
  Total& known = totals_[{source, line != 0 ? line : hash_of(origin.label, origin.scope), word_of(what)}];
  if (total.count <= known.count) return {};
  const Total before = std::exchange(known, total);
  return {total.count - before.count, total.bytes - before.bytes};
}

void Transcript::take(const Entry& entry, const notes::From<notes::On<CheckTotal>>& note) {
  const auto& [device, total] = note.what;
  const Total more = rise(note.source, total.origin, total.verdict, {total.count});
  if (more.count == 0) return;
  journal_.advance(entry.ticks);
  journal_.add(recording::LocalityChecked{names_.text(device), names_.origin(total.origin), names_.text(total.verdict),
                                          total.usable, more.count});
}

void Transcript::take(const Entry& entry, const notes::From<notes::On<BounceTotal>>& note) {
  const auto& [device, total] = note.what;
  const Total more = rise(note.source, total.origin, total.origin.label, {total.transfers, total.bytes});
  if (more.count == 0) return;
  journal_.advance(entry.ticks);
  journal_.add(recording::Bounced{names_.text(device), names_.origin(total.origin), more.count, more.bytes});
}

void Transcript::take(const Entry& entry, const notes::Timed& note) {
  const Activity& activity = note.activity;
  journal_.advance(entry.ticks);
  journal_.add(recording::Activity{
      .kind = recorded(activity.kind),
      .name = names_.text(activity.name),
      .device = names_.text(activity.device),
      .origin = names_.origin(activity.origin, entry.thread),
      .duration = journal_.time_of(entry.ticks) - journal_.time_of(std::min(note.start, entry.ticks)),
      .bytes = activity.bytes});
}

void Transcript::take(const Entry& entry, const kernels::Work& work) {
  const auto between = [](std::uint64_t from, std::uint64_t to) {
    return recording::Time{static_cast<std::int64_t>(to - from)};
  };
  const recording::Time end = journal_.time_of(entry.ticks) - between(work.end, kernels::nanoseconds_at(entry.ticks));
  if (end < recording::Time{}) return;  // before anybody watched
  journal_.advance_roughly(entry.ticks);
  // CUPTI fits the device's clock to the host's, so the end may seem to be a little in the future.
  journal_.add(
      recording::DeviceWork{.kind = work.kind,
                            .name = names_.text(work.name),
                            .device = names_.text(work.device),
                            .stream = work.stream,
                            .origin = names_.origin(work.launch.origin, work.launch.thread),
                            .ago = std::max(journal_.time() - end, recording::Time{}),
                            .duration = between(work.start, work.end),
                            .lead = work.launch.time != 0 ? between(work.launch.time, work.start) : recording::Time{},
                            .bytes = work.bytes});
}

void Transcript::take(Readings readings) {
  journal_.advance(readings.moment.ticks);
  bool is_first = true;
  for (auto& [name, value] : readings.values) {
    auto series = series_.find(name);
    if (series == series_.end()) {
      const recording::SeriesId id{static_cast<std::uint32_t>(series_.size() + 1)};
      if (series_.size() == recording::max_series) {
        series_full_.send(recording::max_series, "metric series in a recording", "new ones are left out");
        continue;
      }
      if (!journal_.add(recording::Series{id, name.first, name.second})) continue;
      series = series_.emplace(std::move(name), id).first;
    }
    // One is repeated, so that the time of an idle program goes on.
    if (std::exchange(is_first, false) || journal_.model().value(series->second) != value) {
      journal_.add(recording::Reading{series->second, value});
    }
  }
}

void Transcript::lose_track() {
  for (FollowedHeap& heap : heaps_) {
    if (heap.state == FollowedHeap::State::followed) heap.state = FollowedHeap::State::lost;
  }
  // Nothing says which of them have gone. A snapshot brings back the rest.
  for (const std::uint64_t id : buffers_) journal_.add(recording::BufferReleased{id});
  buffers_.clear();
}

}  // namespace tidemark::events
