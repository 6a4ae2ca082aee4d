#include "analysis/reader/heap_track.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>

namespace tidemark::recording {
namespace {

constexpr std::array<std::pair<const char*, std::size_t Ledger::*>, 4> ledger_layers{{
    {"requested", &Ledger::requested},
    {"padding", &Ledger::padding},
    {"pending", &Ledger::pending},
    {"cached", &Ledger::cached},
}};

MemoryCurve empty_curve(std::span<const NamedLabel> labels) {
  MemoryCurve curve;
  for (const auto& [name, figure] : ledger_layers) curve.by_state.push_back({.name = name});
  for (const NamedLabel& label : labels) curve.by_label.push_back({.name = label.name});
  curve.by_label.push_back({.name = "others"});
  return curve;
}

void add_step(MemoryCurve& curve, std::span<const NamedLabel> labels, const Ledger& bytes,
              std::span<const LabelShare> shares) {
  for (std::size_t layer = 0; layer < ledger_layers.size(); ++layer) {
    curve.by_state[layer].bytes.push_back(static_cast<double>(bytes.*ledger_layers[layer].second));
  }
  std::uint64_t others = bytes.requested;
  for (std::size_t layer = 0; layer < labels.size(); ++layer) {
    const auto share = std::ranges::find(shares, labels[layer].id, &LabelShare::label);
    const std::uint64_t held = share != shares.end() ? share->bytes : 0;
    curve.by_label[layer].bytes.push_back(static_cast<double>(held));
    others -= held;
  }
  curve.by_label.back().bytes.push_back(static_cast<double>(others));
}

}  // namespace

void HeapTrack::note_for_peak(Time time, const Ledger& bytes) noexcept {
  if (bytes.requested > peak_.requested) peak_ = {time, bytes.requested};
}

std::size_t HeapTrack::leave_present(Time time, Resolution resolution) {
  if (!fullest_ || present_.bytes.requested > fullest_->bytes.requested) {
    fullest_ = present_;
    labels_.mark();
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
    moments.push_back({fullest_->time, fullest_->bytes, labels_.at_mark()});
  moments.push_back({present_.time, present_.bytes, labels_.now()});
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

MemoryCurve HeapTrack::curve(const Steps& steps, std::span<const NamedLabel> labels) const {
  std::vector<Moment> open;
  close_cell(open);
  const std::size_t count = moments_.size() + open.size();
  const auto moment_at = [&](std::size_t index) -> const Moment& {
    return index < moments_.size() ? moments_[index] : open[index - moments_.size()];
  };

  const Moment nothing;
  const Moment* holding = &nothing;
  std::size_t next = 0;
  MemoryCurve curve = empty_curve(labels);
  for (std::size_t step = 0; step < steps.count(); ++step) {
    const Interval during = steps[step];
    while (next < count && moment_at(next).time <= during.begin) holding = &moment_at(next++);
    const Moment* fullest = holding;
    while (next < count && moment_at(next).time <= during.end) {
      holding = &moment_at(next++);
      if (holding->bytes.requested > fullest->bytes.requested) fullest = holding;
    }
    curve.times.push_back(during.begin);
    add_step(curve, labels, fullest->bytes, fullest->shares);
  }
  return curve;
}

}  // namespace tidemark::recording
