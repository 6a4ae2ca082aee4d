#include "compute/timeline.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <span>

namespace tidemark::viewer {
namespace {

using Kind = recording::Activity::Kind;

/// Puts `bytes` on top of `heights`, which has two points for each of them.
void pile(std::vector<double>& heights, const std::vector<double>& bytes) {
  for (std::size_t point = 0; point < heights.size(); ++point) heights[point] += bytes[point / 2];
}

using CurveLayers = std::vector<recording::MemoryCurve::Layer>;

void add_layer(StackedCurve& stack, StackedCurve::Layer layer, const std::vector<double>& bytes) {
  layer.top = stack.layers.empty() ? std::vector<double>(stack.seconds.size()) : stack.layers.back().top;
  pile(layer.top, bytes);
  for (const double height : layer.top) stack.most = std::max(stack.most, height);
  stack.layers.push_back(std::move(layer));
}

void add_off_device(StackedCurve& stack, const CurveLayers& layers) {
  std::vector<double> top(stack.seconds.size());
  for (std::size_t index = 0; index < layers.size(); ++index) {
    const auto role = static_cast<ColourRole>(static_cast<std::size_t>(ColourRole::overflowed) + index);
    if (role == ColourRole::offloaded) {
      const auto rest = [](double all, double away) { return std::max(all - away, 0.0); };
      std::ranges::transform(stack.reserved, top, stack.resident.begin(), rest);
    }
    pile(top, layers[index].bytes);
    if (std::ranges::any_of(layers[index].bytes, [](double bytes) { return bytes > 0; }))
      stack.off_device.push_back({layers[index].name, role, top});
  }
  for (StackedCurve::Layer& band : stack.off_device) {
    std::ranges::transform(band.top, stack.resident, band.top.begin(), std::plus{});
    stack.most = std::max(stack.most, std::ranges::max(band.top));
  }
}

/// The point of the step around a time. Nothing outside the steps.
std::optional<std::size_t> point_at(const StackedCurve& stack, Time time) {
  const double when = seconds(time);
  if (stack.seconds.empty() || when < stack.seconds.front() || when > stack.seconds.back()) return std::nullopt;
  return static_cast<std::size_t>(std::ranges::upper_bound(stack.seconds, when) - stack.seconds.begin()) - 1;
}

std::vector<Portion> portions_at(const std::vector<StackedCurve::Layer>& layers, std::size_t point, double beneath) {
  std::vector<Portion> portions;
  for (const StackedCurve::Layer& layer : layers) {
    const double bytes = std::clamp(layer.top[point] - beneath, 0.0, 0x1p63);
    portions.push_back({layer.name, layer.role, static_cast<std::uint64_t>(bytes)});
    beneath = layer.top[point];
  }
  return portions;
}

/// Without the last, which is all the other groups.
std::span<const recording::MemoryCurve::Layer> named_layers(const CurveLayers& layers) {
  return std::span{layers}.first(layers.empty() ? 0 : layers.size() - 1);
}

void add_rest(StackedCurve& stack, const char* name, const std::vector<double>& rest) {
  if (std::ranges::any_of(rest, [](double bytes) { return bytes > 0; }))
    add_layer(stack, {name, ColourRole::others}, rest);
}

void add_categories(StackedCurve& stack, const CurveLayers& layers) {
  for (const auto& layer : named_layers(layers)) {
    add_layer(stack, {.name = layer.name, .role = category_role(layer.name), .key = layer.name}, layer.bytes);
  }
}

void add_lines(StackedCurve& stack, const CurveLayers& layers) {
  for (const auto& layer : named_layers(layers)) {
    const std::string path = layer.name.empty() ? recording::short_place({}) : printable(layer.name);
    add_layer(stack,
              {.name = path.substr(path.rfind('/') + 1),
               .role = series_role(stack.layers.size()),
               .key = path,
               .source = printable(layer.source)},
              layer.bytes);
  }
  add_rest(stack, "other lines", layers.back().bytes);
}

void add_labels(StackedCurve& stack, const CurveLayers& layers, const ColourKey& labels) {
  std::vector<double> rest = layers.back().bytes;
  for (const auto& layer : named_layers(layers)) {
    const std::string name = label_text(layer.name);
    if (const ColourRole role = labels.of(name); role == ColourRole::others) {
      std::ranges::transform(rest, layer.bytes, rest.begin(), std::plus{});
    } else {
      add_layer(stack, {.name = name, .role = role, .key = name}, layer.bytes);
    }
  }
  add_rest(stack, "other labels", rest);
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
  const std::optional<std::size_t> point = point_at(*this, time);
  return point ? portions_at(layers, *point, 0) : std::vector<Portion>{};
}

std::vector<Portion> StackedCurve::off_device_at(Time time) const {
  const std::optional<std::size_t> point = point_at(*this, time);
  if (!point) return {};
  std::vector<Portion> portions = portions_at(off_device, *point, resident[*point]);
  std::erase_if(portions, [](const Portion& portion) { return portion.bytes == 0; });
  return portions;
}

StackBy default_stacking(const recording::MemoryCurve& curve) {
  if (curve.has_categories()) return StackBy::category;
  if (curve.has_lines()) return StackBy::line;
  return named_layers(curve.by_label).size() > 1 ? StackBy::label : StackBy::state;
}

ColourKey label_key(const recording::MemoryCurve& curve) {
  ColourKey roles;
  for (const auto& layer : named_layers(curve.by_label)) roles.names.push_back(label_text(layer.name));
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
  stack.resident = stack.reserved;
  add_off_device(stack, curve.off_device);
  stack.limit.resize(stack.seconds.size());
  if (!curve.limit.empty()) pile(stack.limit, curve.limit);

  switch (by) {
    case StackBy::category:
      add_categories(stack, curve.by_category);
      break;
    case StackBy::line:
      add_lines(stack, curve.by_line);
      break;
    case StackBy::label:
      add_labels(stack, curve.by_label, labels);
      break;
    case StackBy::state:
      // Both begin with requested, padding, pending and cached.
      for (const auto& layer : curve.by_state) {
        add_layer(stack, {layer.name, static_cast<ColourRole>(stack.layers.size())}, layer.bytes);
      }
      break;
  }
  return stack;
}

StackedCurve memory_stack(const History& history, HeapId heap, Interval interval, std::size_t steps, StackBy by,
                          const ColourKey& labels) {
  return stacked_curve(history.memory(heap, interval, steps), interval, by, labels);
}

std::vector<recording::StepMark> step_ends(const History& history, Interval interval, std::size_t most) {
  return history.step_ends(interval, most);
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
