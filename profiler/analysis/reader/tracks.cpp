#include "analysis/reader/tracks.hpp"

#include <algorithm>
#include <variant>

#include "model/rules.hpp"

namespace tidemark::recording {

HeapTrack& Tracks::update(HeapId id, const HeapModel& model) {
  const std::size_t place = index_of(id);
  const Time now = model.time();
  while (heaps_.size() <= place) heaps_.emplace_back(now);

  HeapTrack& track = heaps_[place];
  moment_count_ += track.advance(now, resolutions_.memory);
  const std::span<const HeapFigures> figures = model.heaps();
  static const HeapFigures none;
  track.set(place < figures.size() ? figures[place] : none);
  resolutions_.memory.fit(moment_count_, moment_budget, [&] {
    moment_count_ = 0;
    for (HeapTrack& each : heaps_) moment_count_ += each.downsample(resolutions_.memory);
    return moment_count_;
  });
  return track;
}

void Tracks::replace_block(const Allocated& added, HeapModel::Released released, const HeapModel& model) {
  HeapTrack& track = update(added.heap, model);
  track.subtract(released.origin, released.bytes, model);
  track.add(added.origin, added.bytes, model);
}

void Tracks::add_activity(const Activity& activity, Time end) {
  activities_.add({.when = {end - activity.duration, end}, .first = activity, .count = 1, .bytes = activity.bytes});
  resolutions_.activities.fit(activities_.marks().size(), mark_budget,
                              [&] { return activities_.downsample(resolutions_.activities.width()); });
}

void Tracks::add_work(const DeviceWork& work, const HeapModel& model) {
  DeviceStream stream{work.device, work.stream};
  if (streams_.size() >= DeviceStream::max_count && !streams_.contains(stream)) stream = {};
  StreamLoad& load = streams_.try_emplace(stream, StreamLoad{stream}).first->second;
  load.busy_seconds += std::chrono::duration<double>{work.duration}.count();
  // An op's copies may run on other streams than its own.
  if (load.name == TextId{} && work.kind == DeviceWork::Kind::kernel) load.name = model.origin(work.origin).stream;

  const Time end = model.time() - work.ago;
  work_.add({{end - work.duration, end}, stream, work, 1, work.duration, model.time()});
  resolutions_.work.fit(work_.marks().size(), mark_budget, [&] { return work_.downsample(resolutions_.work.width()); });
}

void Tracks::add_reading(SeriesId series, const HeapModel& model) {
  series_count_ = std::max(series_count_, index_of(series) + 1);
  readings_.add(series, model.time(), model.value(series), resolutions_.readings);
  resolutions_.readings.fit(readings_.size(), point_budget,
                            [&] { return readings_.downsample(resolutions_.readings); });
}

void Tracks::add_step_end(StepMark mark) {
  if (step_ends_.size() == step_budget) step_ends_.pop_front();
  step_ends_.push_back(mark);
}

void Tracks::add(const Event& event, HeapModel::Released released, const HeapModel& model) {
  const Event::Body* const body = &event.body;
  if (const auto* allocated = std::get_if<Allocated>(body)) {
    replace_block(*allocated, released, model);
  } else if (const auto* freed = std::get_if<Freed>(body)) {
    replace_block({.heap = freed->heap}, released, model);
  } else if (const auto* held = std::get_if<Held>(body)) {
    replace_block(held->pending ? Allocated{.heap = held->block.heap} : held->block, released, model);
  } else if (const auto* reassigned = std::get_if<Reassigned>(body)) {
    replace_block({.heap = reassigned->heap, .bytes = released.bytes, .origin = reassigned->origin}, released, model);
  } else if (const auto* settled = std::get_if<Settled>(body)) {
    update(settled->heap, model);
  } else if (const auto* mapped = std::get_if<Mapped>(body)) {
    update(mapped->heap, model);
  } else if (const auto* relocated = std::get_if<Relocated>(body)) {
    update(relocated->heap, model);
  } else if (const auto* offloaded = std::get_if<Offloaded>(body)) {
    update(offloaded->heap, model);
  } else if (const auto* heap = std::get_if<Heap>(body)) {
    update(heap->id, model);
  } else if (const auto* reset = std::get_if<HeapReset>(body)) {
    update(reset->heap, model).subtract_all();
  } else if (const auto* activity = std::get_if<Activity>(body)) {
    add_activity(*activity, model.time());
  } else if (const auto* work = std::get_if<DeviceWork>(body)) {
    add_work(*work, model);
  } else if (const auto* reading = std::get_if<Reading>(body)) {
    add_reading(reading->series, model);
  } else if (const auto* step = std::get_if<StepEnded>(body)) {
    add_step_end({model.time(), step->number});
  }
}

void Tracks::restart(const HeapModel& model) {
  // Whatever the model lacks is emptied too.
  for (std::uint32_t number = 1; number <= std::max(heaps_.size(), model.heaps().size()); ++number) {
    HeapTrack& track = update(HeapId{number}, model);
    track.subtract_all();
    model.for_each_block(HeapId{number}, [&](const Block& held) {
      if (!held.pending) track.add(held.block.origin, held.block.bytes, model);
    });
  }
  for (std::uint32_t number = 1; number <= std::max(series_count_, model.series().size()); ++number) {
    add_reading(SeriesId{number}, model);
  }
}

void Tracks::forget_before(Time time) {
  moment_count_ = 0;
  for (HeapTrack& track : heaps_) moment_count_ += track.forget_before(time);
  activities_.forget_before(time);
  readings_.forget_before(time);
  work_.forget_before(time);
  step_ends_.erase(step_ends_.begin(), std::ranges::lower_bound(step_ends_, time, {}, &StepMark::time));
}

const HeapTrack& Tracks::heap(HeapId id) const {
  static const HeapTrack empty{Time{}};
  return index_of(id) < heaps_.size() ? heaps_[index_of(id)] : empty;
}

}  // namespace tidemark::recording
