#include <algorithm>

#include "app/chrome.hpp"
#include "widgets/controls.hpp"
#include "widgets/plot.hpp"
#include "widgets/shapes.hpp"

namespace tidemark::viewer {
namespace {

void draw_transport(Scene& scene, Box box) {
  Navigator& navigator = scene.navigator;
  Box readout = box.take_top(box.height() - px(30), px(4));
  write_left(readout, format_time(navigator.cursor(), seconds(navigator.view()) / 500), style::heading, px(7));
  write_left(readout, "of " + format_time(navigator.extent().end), style::muted);

  const char* resume = scene.expects_more() ? "Follow" : "Play";
  const char* pause = navigator.following() || navigator.playing() ? "Pause" : resume;
  if (button(box, pause, "Stop the cursor, or let it move with time (Space)", false, button_width("Follow"))) {
    navigator.toggle_pause();
  }
  const History::Peak& peak = scene.info().peak;
  if (button(box, "Peak", "Go to when the most was requested (P)",
             peak.requested > 0 && navigator.cursor() == peak.time)) {
    navigator.move_cursor(peak.time);
  }
  if (button(box, "End", "Go to the latest moment (End)", navigator.cursor() == navigator.extent().end)) {
    navigator.go_to_end();
  }
  if (button(box, "All", "Zoom out to the whole history (F)")) navigator.show_all();
}

}  // namespace

void draw_strip(Scene& scene, Box box) {
  fill(box, palette::panel, px(7));
  box = box.inset(px(12), px(8));
  draw_transport(scene, box.take_left(px(232), px(8)));

  const HistoryInfo& whole = scene.info();
  const Axis x = time_axis(whole.extent, box.width());
  label_x(box.take_bottom(px(16), px(2)), x);
  Plot{"strip", box, x, {0, std::max(whole.states.most, 1.0) * 1.05}}.stack(whole.states);

  if (const Interval view = scene.navigator.view(); view != whole.extent) {
    const float left = box.across(fraction_of(whole.extent, view.begin));
    const float right = std::max(box.across(fraction_of(whole.extent, view.end)), left + px(2));
    fill({box.left, box.top, left, box.bottom}, with_alpha(palette::panel, 170));
    fill({right, box.top, box.right, box.bottom}, with_alpha(palette::panel, 170));
    outline({left, box.top, right, box.bottom}, palette::accent, px(1));
  }
  mark_gaps(box, whole.extent, whole.gaps);
  for (const Time time : whole.ooms) mark_time(box, whole.extent, time, palette::fault, "OOM");
  mark_cursor(box, whole.extent, scene.navigator);

  if (const std::optional<Time> time = navigate_with_mouse("steer strip", box, whole.extent, scene.navigator)) {
    std::vector<Fact> facts;
    for (const Portion& portion : whole.states.at(*time)) facts.push_back({portion.name, format_size(portion.bytes)});
    for (const Portion& portion : whole.states.off_device_at(*time))
      facts.push_back({portion.name, format_size(portion.bytes)});
    show_tooltip(whole.heap_name + " at " + format_time(*time), facts);
  }
}

}  // namespace tidemark::viewer
