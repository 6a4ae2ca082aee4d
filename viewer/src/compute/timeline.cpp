#include "compute/timeline.hpp"

#include <algorithm>
#include <array>
#include <map>

namespace tidemark::viewer {
namespace {

using Kind = recording::Activity::Kind;

/// Puts `bytes` on top of `heights`, which has two points for each of them.
void pile(std::vector<double>& heights, const std::vector<double>& bytes) {
  for (std::size_t point = 0; point < heights.size(); ++point) heights[point] += bytes[point / 2];
}

void add_layer(StackedCurve& stack, std::string name, ColourRole role, const std::vector<double>& bytes) {
  std::vector<double> top = stack.layers.empty() ? std::vector<double>(stack.seconds.size()) : stack.layers.back().top;
  pile(top, bytes);
  for (const double height : top) stack.most = std::max(stack.most, height);
  stack.layers.push_back({std::move(name), role, std::move(top)});
}

std::string lane_name(Kind kind) {
  constexpr std::array names{"Scopes", "Ops", "Uploads", "Downloads", "Peer copies", "Spills"};
  const auto index = static_cast<std::size_t>(kind);
  return index < names.size() ? names[index] : "Other";
}

void nest_scopes(ActivityLane& lane) {
  constexpr std::size_t most_rows = 3;
  std::ranges::sort(lane.marks, {},
                    [](const ActivityLane::Mark& mark) { return std::pair{mark.when.begin, -mark.when.end}; });
  std::vector<Time> open_until;
  for (ActivityLane::Mark& mark : lane.marks) {
    while (!open_until.empty() && open_until.back() <= mark.when.begin) open_until.pop_back();
    mark.row = std::min(open_until.size(), most_rows - 1);
    open_until.push_back(mark.when.end);
    lane.rows = std::max(lane.rows, mark.row + 1);
  }
}

}  // namespace

std::vector<Portion> StackedCurve::at(Time time) const {
  const double when = viewer::seconds(time);
  if (seconds.empty() || when < seconds.front() || when > seconds.back()) return {};
  const auto point = static_cast<std::size_t>(std::ranges::upper_bound(seconds, when) - seconds.begin()) - 1;
  std::vector<Portion> portions;
  double beneath = 0;
  for (const Layer& layer : layers) {
    const double bytes = std::clamp(layer.top[point] - beneath, 0.0, 0x1p63);
    portions.push_back({layer.name, layer.role, static_cast<std::uint64_t>(bytes)});
    beneath = layer.top[point];
  }
  return portions;
}

ColourKey label_key(const recording::MemoryCurve& curve) {
  ColourKey roles;
  // The last layer is all the other labels.
  for (std::size_t rank = 0; rank + 1 < curve.by_label.size() && rank < series_role_count; ++rank) {
    roles.names.push_back(label_text(curve.by_label[rank].name));
  }
  return roles;
}

StackedCurve stacked_curve(const recording::MemoryCurve& curve, Interval interval, StackBy by,
                           const ColourKey& labels) {
  StackedCurve stack{interval, by};
  for (std::size_t step = 0; step < curve.times.size(); ++step) {
    stack.seconds.push_back(seconds(curve.times[step]));
    stack.seconds.push_back(seconds(step + 1 < curve.times.size() ? curve.times[step + 1] : interval.end));
  }
  stack.reserved.resize(stack.seconds.size());
  for (const auto& layer : curve.by_state) pile(stack.reserved, layer.bytes);
  for (const double height : stack.reserved) stack.most = std::max(stack.most, height);

  if (by == StackBy::state) {
    // Both begin with requested, padding, pending and cached.
    for (const auto& layer : curve.by_state) {
      add_layer(stack, layer.name, static_cast<ColourRole>(stack.layers.size()), layer.bytes);
    }
    return stack;
  }

  std::vector<double> rest(curve.times.size());
  for (const auto& layer : curve.by_label) {
    std::string name = label_text(layer.name);
    const ColourRole role = &layer == &curve.by_label.back() ? ColourRole::others : labels.of(name);
    if (role == ColourRole::others) {
      std::ranges::transform(rest, layer.bytes, rest.begin(), std::plus{});
    } else {
      add_layer(stack, std::move(name), role, layer.bytes);
    }
  }
  if (std::ranges::any_of(rest, [](double bytes) { return bytes > 0; })) {
    add_layer(stack, "other labels", ColourRole::others, rest);
  }
  return stack;
}

StackedCurve memory_stack(const History& history, HeapId heap, Interval interval, std::size_t steps, StackBy by,
                          const ColourKey& labels) {
  return stacked_curve(history.memory(heap, interval, steps), interval, by, labels);
}

std::vector<ActivityLane> activity_lanes(const History& history, const HeapModel& latest, Interval interval,
                                         std::size_t steps) {
  std::map<Kind, ActivityLane> by_kind;
  for (const recording::ActivityMark& mark : history.activities(history.extent(), 1)) by_kind[mark.first.kind];
  for (const recording::ActivityMark& mark : history.activities(interval, steps)) {
    ActivityLane& lane = by_kind[mark.first.kind];
    lane.marks.push_back({
        .when = mark.when,
        .name = printable(latest.text(mark.first.name)),
        .site = site_text(recording::site_of(latest, mark.first.origin)),
        .device = printable(latest.text(mark.first.device)),
        .count = mark.count,
        .bytes = mark.bytes,
    });
    lane.count += mark.count;
    lane.bytes += mark.bytes;
  }

  std::vector<ActivityLane> lanes;
  for (auto& [kind, lane] : by_kind) {
    lane.kind = kind;
    lane.name = lane_name(kind);
    if (kind == Kind::scope) nest_scopes(lane);
    lanes.push_back(std::move(lane));
  }
  return lanes;
}

}  // namespace tidemark::viewer
