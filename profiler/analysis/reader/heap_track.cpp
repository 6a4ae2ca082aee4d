#include "analysis/reader/heap_track.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <span>
#include <type_traits>
#include <utility>

namespace tidemark::recording {
namespace {

constexpr std::array<std::pair<const char*, std::size_t Ledger::*>, 4> ledger_layers{{
    {"requested", &Ledger::requested},
    {"padding", &Ledger::padding},
    {"pending", &Ledger::pending},
    {"cached", &Ledger::cached},
}};

constexpr std::array<std::pair<const char*, std::uint64_t OffDevice::*>, 3> off_device_layers{{
    {"overflowed", &OffDevice::overflowed},
    {"asleep", &OffDevice::asleep},
    {"offloaded", &OffDevice::offloaded},
}};

constexpr ForEachGrouping<std::vector<MemoryCurve::Layer> MemoryCurve::*> grouped_layers{
    &MemoryCurve::by_label, &MemoryCurve::by_category, &MemoryCurve::by_line};

MemoryCurve empty_curve(const LayerGroups& groups) {
  MemoryCurve curve;
  for (const auto& [name, figure] : ledger_layers) curve.by_state.push_back({.name = name});
  for (const auto& [name, figure] : off_device_layers) curve.off_device.push_back({.name = name});
  for (std::size_t grouping = 0; grouping < groups.size(); ++grouping) {
    std::vector<MemoryCurve::Layer>& layers = curve.*grouped_layers[grouping];
    for (const NamedGroup& group : groups[grouping]) layers.push_back({.name = group.name, .source = group.source});
    layers.push_back({.name = "others"});
  }
  return curve;
}

void add_step(std::vector<MemoryCurve::Layer>& layers, std::span<const NamedGroup> groups, std::uint64_t requested,
              std::span<const Share> shares) {
  std::uint64_t others = requested;
  for (std::size_t layer = 0; layer < groups.size(); ++layer) {
    const auto share = std::ranges::find(shares, groups[layer].key, &Share::key);
    const std::uint64_t held = share != shares.end() ? share->bytes : 0;
    layers[layer].bytes.push_back(static_cast<double>(held));
    others -= held;
  }
  layers.back().bytes.push_back(static_cast<double>(others));
}

template <class Get>
auto for_each_grouping(const ForEachGrouping<Shares>& shares, const Get& get) {
  ForEachGrouping<std::invoke_result_t<Get, const Shares&>> results;
  std::ranges::transform(shares, results.begin(), get);
  return results;
}

}  // namespace

void HeapTrack::add(OriginId origin, std::uint64_t bytes, const HeapModel& model) {
  if (bytes == 0) return;
  const Origin& whose = model.origin(origin);
  for (Shares& shares : shares_) shares.add(whose, bytes, model);
}

void HeapTrack::subtract(OriginId origin, std::uint64_t bytes, const HeapModel& model) {
  if (bytes == 0) return;
  const Origin& whose = model.origin(origin);
  for (Shares& shares : shares_) shares.subtract(whose, bytes);
}

void HeapTrack::subtract_all() {
  for (Shares& shares : shares_) shares.subtract_all();
}

void HeapTrack::note_for_peak(Time time, const Ledger& bytes) noexcept {
  if (bytes.requested > peak_.requested) peak_ = {time, bytes.requested};
}

std::size_t HeapTrack::leave_present(Time time, Resolution resolution) {
  if (!fullest_ || present_.bytes.requested > fullest_->bytes.requested) {
    fullest_ = present_;
    for (Shares& shares : shares_) shares.mark();
    note_for_peak(present_.time, present_.bytes);
  }
  const std::size_t count_before = moments_.size();
  if (!resolution.same_cell(time, present_.time)) {
    close_cell(moments_);
    fullest_.reset();
  }
  present_.time = time;
  return moments_.size() - count_before;
}

void HeapTrack::close_cell(std::vector<Moment>& moments) const {
  if (fullest_ && fullest_->time != present_.time)
    moments.push_back({*fullest_, for_each_grouping(shares_, &Shares::at_mark)});
  moments.push_back({present_, for_each_grouping(shares_, &Shares::now)});
}

std::size_t HeapTrack::downsample(Resolution resolution) {
  auto kept = moments_.begin();
  const auto keep = [&](auto moment) {
    if (moment != kept) *kept = std::move(*moment);
    ++kept;
  };
  for (auto first = moments_.begin(); first != moments_.end();) {
    auto fullest = first;
    auto last = first;
    for (const Time cell = first->time; first != moments_.end() && resolution.same_cell(cell, first->time); ++first) {
      if (first->bytes.requested > fullest->bytes.requested) fullest = first;
      last = first;
    }
    if (fullest != last) keep(fullest);
    keep(last);
  }
  moments_.erase(kept, moments_.end());
  return moments_.size();
}

std::size_t HeapTrack::forget_before(Time time) {
  // The last moment before that time still holds at it.
  if (present_.time <= time) {
    moments_.clear();
    fullest_.reset();
    present_.time = time;
  } else if (fullest_ && fullest_->time <= time) {
    moments_.clear();
    fullest_->time = time;
  } else if (const auto later = std::ranges::upper_bound(moments_, time, {}, &Moment::time);
             later != moments_.begin()) {
    moments_.erase(moments_.begin(), std::prev(later))->time = time;
  }

  peak_ = {.time = time};
  for (const Moment& moment : moments_) note_for_peak(moment.time, moment.bytes);
  if (fullest_) note_for_peak(fullest_->time, fullest_->bytes);
  return moments_.size();
}

History::Peak HeapTrack::peak() const noexcept {
  return present_.bytes.requested > peak_.requested ? History::Peak{present_.time, present_.bytes.requested} : peak_;
}

LayerGroups HeapTrack::greatest(std::size_t count, std::size_t line_count) const {
  const auto& [labels, categories, lines] = shares_;
  return {labels.greatest(count), categories.greatest(count), lines.greatest(line_count)};
}

MemoryCurve HeapTrack::curve(const Steps& steps, const LayerGroups& groups) const {
  std::vector<Moment> open;
  close_cell(open);
  const std::size_t count = moments_.size() + open.size();
  const auto moment_at = [&](std::size_t index) -> const Moment& {
    return index < moments_.size() ? moments_[index] : open[index - moments_.size()];
  };

  const Moment nothing;
  const Moment* holding = &nothing;
  std::size_t next = 0;
  MemoryCurve curve = empty_curve(groups);
  for (std::size_t step = 0; step < steps.count(); ++step) {
    const Interval during = steps[step];
    while (next < count && moment_at(next).time <= during.begin) holding = &moment_at(next++);
    const Moment* fullest = holding;
    while (next < count && moment_at(next).time <= during.end) {
      holding = &moment_at(next++);
      if (holding->bytes.requested > fullest->bytes.requested) fullest = holding;
    }
    curve.times.push_back(during.begin);
    for (std::size_t layer = 0; layer < ledger_layers.size(); ++layer) {
      curve.by_state[layer].bytes.push_back(static_cast<double>(fullest->bytes.*ledger_layers[layer].second));
    }
    for (std::size_t layer = 0; layer < off_device_layers.size(); ++layer) {
      curve.off_device[layer].bytes.push_back(
          static_cast<double>(fullest->off_device.*off_device_layers[layer].second));
    }
    curve.limit.push_back(static_cast<double>(fullest->limit));
    for (std::size_t grouping = 0; grouping < groups.size(); ++grouping) {
      add_step(curve.*grouped_layers[grouping], groups[grouping], fullest->bytes.requested, fullest->shares[grouping]);
    }
  }
  return curve;
}

}  // namespace tidemark::recording
