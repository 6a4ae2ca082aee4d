#include <algorithm>
#include <cmath>
#include <span>

#include "compute/devices.hpp"
#include "compute/timeline.hpp"
#include "screens/parts.hpp"
#include "screens/screen.hpp"
#include "screens/stream_lanes.hpp"
#include "widgets/controls.hpp"
#include "widgets/plot.hpp"
#include "widgets/shapes.hpp"

namespace tidemark::viewer {
namespace {

float lane_height(const ActivityLane& lane) { return px(18) * static_cast<float>(lane.rows); }

/// A copy's recorded name is only its reason, such as "demand".
std::string title_of(const ActivityLane& lane, const ActivityLane::Mark& mark) {
  return lane.kind > recording::Activity::Kind::op ? mark.site.label + " (" + mark.name + ")" : mark.name;
}

void explain_mark(const ActivityLane& lane, const ActivityLane::Mark& mark) {
  const std::vector<Fact> facts{
      {lane.name, mark.count > 1 ? format_count(mark.count) + " here, of which this is the first" : ""},
      {"From", format_time(mark.when.begin)},
      {"For", format_seconds(seconds(mark.when)) + " on the host"},
      {"Size", mark.bytes > 0 ? format_size(mark.bytes) : ""},

      {"Line", mark.site.has_line ? mark.site.place : "", style::place},
      {"Device", mark.device},
  };
  show_tooltip(title_of(lane, mark), facts);
}

void draw_lane(const Box& name, const Box& track, const ActivityLane& lane, Interval view) {
  write({name.left, name.top, name.right, name.top + px(18)}, lane.name, style::note, Align::right);
  explain(name, format_count(lane.count) + " in view" + (lane.bytes > 0 ? ", of " + format_size(lane.bytes) : ""));
  fill(track, with_alpha(palette::background, 130));

  // Only spills get a warning colour. The other lanes are muted, because the colours in the plot above stand for
  // labels.
  const bool spills = lane.kind == recording::Activity::Kind::spill;
  const Colour colour = spills ? palette::warning : colour_of(ColourRole::others);
  for (const ActivityLane::Mark& mark : lane.marks) {
    if (mark.when.end < view.begin || mark.when.begin > view.end) continue;
    const float left = track.across(std::max(fraction_of(view, mark.when.begin), 0.0));
    const float right = track.across(std::min(fraction_of(view, mark.when.end), 1.0));
    const float top = track.top + px(18) * static_cast<float>(mark.row);
    const Box bar{left, top + px(1), std::max(right - px(1), left + px(2)), top + px(17)};
    fill(bar, colour);
    if (bar.width() > px(44)) {
      const std::string words =
          title_of(lane, mark) + (mark.count > 1 ? " and " + format_count(mark.count - 1) + " more" : "");
      write_plain(bar.inset(px(4), 0), words, {palette::background, Face::small});
    }
    if (hovering({bar.left - px(2), bar.top, bar.right + px(2), bar.bottom})) explain_mark(lane, mark);
  }
}

/// A level line for each stretch of time in which one limit held.
void mark_limits(const Box& area, const Axis& x, const Axis& y, const StackedCurve& stack) {
  const auto across = [&](std::size_t point) {
    return area.across(std::clamp((stack.seconds[point] - x.min) / (x.max - x.min), 0.0, 1.0));
  };
  for (std::size_t first = 0, end = 0; first < stack.limit.size(); first = end) {
    const double limit = stack.limit[first];
    while (end < stack.limit.size() && stack.limit[end] == limit) ++end;
    if (limit <= 0 || limit > y.max) continue;
    const float level = std::round(area.bottom - static_cast<float>(limit / y.max) * area.height());
    const Box line{across(first), level - px(1), across(end - 1), level};
    fill(line, palette::fault);
    const std::string name = "limit " + format_bytes(limit);
    const Box words{line.left, level - px(19), line.left + width_of(name, Face::small) + px(12), level - px(1)};
    if (words.right > line.right) continue;
    fill(words, with_alpha(palette::background, 200));
    write(words, name, {palette::fault, Face::small}, Align::centre);
  }
}

void draw_memory(const Scene& scene, const Box& area, Interval view, const Axis& x, const Axis& y,
                 const StackedCurve& stack) {
  {
    const Plot plot{"memory", area, x, y};
    plot.stack(stack);
    plot.line(stack.seconds, stack.reserved, colour_of(ColourRole::reserved));
  }
  const HistoryInfo& whole = scene.info();
  mark_limits(area, x, y, stack);
  mark_gaps(area, view, whole.gaps);
  if (whole.peak.requested > 0) {
    const Box lower{area.left, area.top + px(19), area.right, area.bottom};
    mark_time(lower, view, whole.peak.time, palette::muted, "peak " + format_size(whole.peak.requested));
  }
  for (const Time time : whole.ooms) mark_time(area, view, time, palette::fault, "OOM");
}

/// A line at the end of each step, with as many of their numbers as there is room for.
void mark_steps(const Box& area, Interval view, std::span<const recording::StepMark> ends) {
  float free_from = area.left;
  for (const auto& [time, number] : ends) {
    if (time < view.begin || time > view.end) continue;
    const float x = std::round(area.across(fraction_of(view, time)));
    fill({x - px(1), area.top, x, area.bottom}, with_alpha(palette::text, 28));
    const std::string name = (free_from == area.left ? "step " : "") + format_count(number);
    const Box words{x - width_of(name, Face::small) - px(4), area.top, x, area.top + px(17)};
    if (words.left < free_from) continue;
    write_plain(words, name, style::note);
    free_from = x + px(12);
  }
}

void explain_stack(const StackedCurve& stack, Time time) {
  std::vector<Fact> facts;
  for (const Portion& portion : stack.at(time)) {
    if (portion.bytes > 0) facts.push_back({portion.name, format_size(portion.bytes)});
  }
  std::ranges::reverse(facts);
  for (const Portion& portion : stack.off_device_at(time)) {
    facts.push_back({portion.name, format_size(portion.bytes) + ", off the device", style::muted});
  }
  show_tooltip("At " + format_time(time), facts);
}

class TimelineScreen final : public Screen {
 public:
  void draw(Scene& scene, Box box) override {
    const Box lower = box.take_bottom(std::min(px(200), box.height() * 0.3F), gutter());
    draw_plot(scene, box);
    if (const auto& owners = owners_.get(scene.worker(), scene.model(), scene.heap())) {
      owners_table_.draw(scene, panel(lower, "Live at the cursor", heap_and_time(scene)).body, *owners, true);
    }
  }

 private:
  void draw_plot(Scene& scene, const Box& box) {
    auto [header, body] = panel(box, "Memory", scene.info().heap_name);
    const std::initializer_list<const char*> stackings{"category", "line", "label", "state"};
    float choices_width = width_of("Stack by") + px(11);
    for (const char* stacking : stackings) choices_width += button_width(stacking) + px(3);
    Box choices = header.take_right(choices_width);
    write_left(choices, "Stack by", style::muted);
    StackBy by = by_.value_or(scene.info().stacking);
    if (choose(choices, stackings, by)) by_ = by;

    const Box whole = body;
    const Box key = body.take_right(px(230), px(16));
    const Interval wanted = scene.navigator.view();
    const auto steps = static_cast<std::size_t>(std::max(body.width() / px(2), 1.0F));
    const auto& history = scene.feed().history;
    const auto& stack = stack_.get(scene.worker(), history, scene.heap(), wanted, steps, by, scene.info().labels);
    const auto& lanes = lanes_.get(scene.worker(), history, scene.info().latest, wanted, steps);
    const auto room = static_cast<std::size_t>(body.height() * 0.4F / (stream_lane_height() + px(4)));
    const auto& streams = streams_.get(scene.worker(), history, scene.info().latest, wanted, steps, room);
    if (!stack || !lanes || !streams) return;
    if (scene.heap() == HeapId{} && streams->empty()) return say_nothing_is_live(scene, whole);
    // An axis that ran ahead of its curve would make the newest edge flicker.
    const Interval view = scene.navigator.following() ? stack->interval : wanted;

    const Box names = body.take_left(px(streams->empty() ? 74 : 96), px(8));
    const Axis x = time_axis(view, body.width());
    label_x(body.take_bottom(px(20)), x);
    Box area = body;
    for (const ActivityLane& lane : *lanes) area.take_bottom(lane_height(lane) + px(4));
    area.take_bottom(static_cast<float>(streams->size()) * (stream_lane_height() + px(4)));
    const double top = std::max(stack->most, 1024.0) * 1.12;
    const Axis y{0, top, size_ticks(top, area.height() / px(44))};
    label_y({names.left, area.top, names.right, area.bottom}, y);
    draw_memory(scene, area, view, x, y, *stack);
    const auto most_marks = static_cast<std::size_t>(std::max(area.width(), 0.0F) / px(10));
    if (const auto& ends = step_ends_.get(scene.worker(), history, wanted, most_marks)) mark_steps(area, view, *ends);

    Box tracks{body.left, area.bottom + px(4), body.right, body.bottom};
    for (const ActivityLane& lane : *lanes) {
      const Box track = tracks.take_top(lane_height(lane), px(4));
      draw_lane({names.left, track.top, names.right, track.bottom}, track, lane, view);
    }
    for (const StreamLane& lane : *streams) {
      const Box track = tracks.take_top(stream_lane_height(), px(4));
      draw_stream_lane({names.left, track.top, names.right, track.bottom}, track, lane, view);
    }
    mark_cursor(body, view, scene.navigator);
    if (const auto time = navigate_with_mouse("steer", body, view, scene.navigator); time && hovering(area)) {
      explain_stack(*stack, *time);
    }
    if (owners_.value()) draw_key(key, *stack, *owners_.value());
  }

  /// Cuts its rows from the bottom. A band that is in view has a row even if it is empty at the cursor.
  static void draw_off_device(Box& box, const StackedCurve& stack, std::vector<Portion> portions) {
    for (const StackedCurve::Layer& band : stack.off_device) {
      if (std::ranges::count(portions, band.role, &Portion::role) == 0) portions.push_back({band.name, band.role});
    }
    std::ranges::sort(portions, std::greater{}, &Portion::role);
    Box rows = box.take_bottom(line_height() * static_cast<float>(portions.size() + 1), px(8));
    write(rows.take_top(line_height()), "Off the device", style::note);
    legend_list(rows, portions);
  }

  /// A step shows its fullest moment, so the sizes at the cursor itself come from the model.
  static void draw_key(Box box, const StackedCurve& stack, const Owners& owners) {
    write(box.take_top(line_height()), "At the cursor", style::note);
    Box row = box.take_top(line_height());
    const Box dash = row.take_left(px(10), px(7));
    fill(dash.inset(0, dash.height() / 2 - px(1)), colour_of(ColourRole::reserved));
    const Box size = row.take_right(px(72));
    write(row, "reserved");
    write(size, format_size(owners.states.reserved), style::muted, Align::right);

    if (const std::vector<Portion> away = portions_of(owners.off_device); !away.empty() || !stack.off_device.empty()) {
      draw_off_device(box, stack, away);
    }
    const std::vector<Portion> portions = layer_portions(owners, stack);
    const bool has_room_for_source = box.height() > (line_height() + px(17)) * static_cast<float>(portions.size());
    for (std::size_t layer = portions.size(); layer-- > 0;) {
      legend_list(box, {&portions[layer], 1});
      if (!has_room_for_source || stack.layers[layer].source.empty()) continue;
      Box below = box.take_top(px(17));
      below.take_left(px(17));
      write(below, stack.layers[layer].source, style::note);
    }
  }

  std::optional<StackBy> by_;
  AsyncMemo<memory_stack> stack_;
  AsyncMemo<step_ends> step_ends_;
  AsyncMemo<activity_lanes> lanes_;
  AsyncMemo<stream_lanes> streams_;
  AsyncMemo<owners_in> owners_;
  OwnersTable owners_table_;
};

}  // namespace

std::unique_ptr<Screen> make_timeline_screen() { return std::make_unique<TimelineScreen>(); }

}  // namespace tidemark::viewer
