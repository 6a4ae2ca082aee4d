#include "widgets/plot.hpp"

#include <cmath>

#include <implot.h>

#include "widgets/controls.hpp"
#include "widgets/shapes.hpp"

namespace tidemark::viewer {
namespace {

void set_up(ImAxis which, const Axis& axis) {
  std::vector<double> values;
  values.reserve(axis.ticks.size());
  for (const Tick& tick : axis.ticks) values.push_back(tick.value);
  constexpr ImPlotAxisFlags bare = ImPlotAxisFlags_NoTickLabels | ImPlotAxisFlags_NoTickMarks;
  ImPlot::SetupAxis(which, nullptr, values.empty() ? ImPlotAxisFlags_NoDecorations : bare);
  ImPlot::SetupAxisLimits(which, axis.min, axis.max, ImPlotCond_Always);
  if (!values.empty()) ImPlot::SetupAxisTicks(which, values.data(), static_cast<int>(values.size()));
}

double fraction_along(const Axis& axis, double value) { return (value - axis.min) / (axis.max - axis.min); }

void shade(std::span<const double> x, std::span<const double> beneath, const std::vector<StackedCurve::Layer>& layers,
           unsigned alpha) {
  for (const StackedCurve::Layer& layer : layers) {
    ImPlot::SetNextFillStyle(ImGui::ColorConvertU32ToFloat4(with_alpha(colour_of(layer.role), alpha)));
    ImPlot::PlotShaded("", x.data(), beneath.data(), layer.top.data(), static_cast<int>(x.size()));
    beneath = layer.top;
  }
}

/// Shift and a drag choose a stretch to zoom to.
void choose_stretch(const Box& box, Interval shown, Navigator& navigator, bool finished) {
  const ImGuiIO& io = ImGui::GetIO();
  const float left = std::max(std::min(io.MouseClickedPos[0].x, io.MousePos.x), box.left);
  const float right = std::min(std::max(io.MouseClickedPos[0].x, io.MousePos.x), box.right);
  fill({left, box.top, right, box.bottom}, with_alpha(palette::accent, 70));
  if (finished && right - left > px(3)) {
    navigator.show({time_within(shown, box.fraction_at(left)), time_within(shown, box.fraction_at(right))});
  }
}

}  // namespace

Axis time_axis(Interval interval, float width) {
  const double begin = seconds(interval.begin);
  // Labels are longer on a short stretch of a long run.
  return {begin, std::max(seconds(interval.end), begin + 1e-9),
          time_ticks(interval, width / px(seconds(interval) * 100 < begin ? 130 : 85))};
}

Plot::Plot(const char* id, const Box& box, const Axis& x, const Axis& y) {
  if (box.width() < 1 || box.height() < 1) return;
  ImGui::SetCursorScreenPos(box.min());
  constexpr ImPlotFlags flags = ImPlotFlags_CanvasOnly | ImPlotFlags_NoInputs | ImPlotFlags_NoFrame;
  open_ = ImPlot::BeginPlot(id, {box.width(), box.height()}, flags);
  if (!open_) return;
  set_up(ImAxis_X1, x);
  set_up(ImAxis_Y1, y);
}

Plot::~Plot() {
  if (open_) ImPlot::EndPlot();
}

void Plot::stack(const StackedCurve& stack) const {
  if (!open_) return;
  shade(stack.seconds, std::vector<double>(stack.seconds.size()), stack.layers, 255);
  shade(stack.seconds, stack.resident, stack.off_device, 225);
}

void Plot::line(std::span<const double> x, std::span<const double> y, Colour colour) const {
  if (!open_) return;
  ImPlot::SetNextLineStyle(ImGui::ColorConvertU32ToFloat4(colour), Canvas::current().scale() * 1.5F);
  ImPlot::PlotLine("", x.data(), y.data(), static_cast<int>(x.size()));
}

void Plot::dots(std::span<const double> x, std::span<const double> y, Colour colour) const {
  if (!open_) return;
  const ImVec4 role = ImGui::ColorConvertU32ToFloat4(colour);
  ImPlot::SetNextMarkerStyle(ImPlotMarker_Circle, px(3), role, 1, role);
  ImPlot::PlotScatter("", x.data(), y.data(), static_cast<int>(x.size()));
}

void Plot::bars(std::span<const double> heights, Colour colour) const {
  if (!open_) return;
  const ImVec4 role = ImGui::ColorConvertU32ToFloat4(colour);
  ImPlot::SetNextFillStyle(role);
  ImPlot::SetNextLineStyle(role);
  ImPlot::PlotBars("", heights.data(), static_cast<int>(heights.size()), 0.86);
}

void label_x(const Box& box, const Axis& axis) {
  for (const Tick& tick : axis.ticks) {
    const float width = width_of(tick.label, Face::small);
    const float centred = box.across(fraction_along(axis, tick.value)) - width / 2;
    const float left = std::min(std::max(centred, box.left), box.right - width);
    write_plain({left, box.top, left + width, box.bottom}, tick.label, style::note);
  }
}

void label_y(const Box& box, const Axis& axis) {
  for (const Tick& tick : axis.ticks) {
    const float level = box.bottom - static_cast<float>(fraction_along(axis, tick.value)) * box.height();
    const float y = std::min(level, box.bottom - px(6));
    write_plain({box.left, y, box.right, y}, tick.label, style::note, Align::right);
  }
}

void mark_time(const Box& box, Interval shown, Time time, Colour colour, std::string_view name) {
  if (time < shown.begin || time > shown.end) return;
  const float x = std::round(box.across(fraction_of(shown, time)));
  fill({x - px(2), box.top, x + px(2), box.bottom}, with_alpha(palette::background, 110));
  fill({x - px(1), box.top, x + px(1), box.bottom}, colour);
  if (name.empty()) return;
  const float width = width_of(name, Face::small) + px(10);
  const float left = x + width > box.right ? x - width : x;
  const Box flag{left, box.top, left + width, box.top + px(17)};
  fill(flag, colour);
  write_plain(flag, name, {palette::background, Face::small}, Align::centre);
}

void mark_gaps(const Box& box, Interval shown, std::span<const Interval> gaps) {
  for (const Interval gap : gaps) {
    if (gap.end < shown.begin || gap.begin > shown.end) continue;
    const Box grey{box.across(std::max(fraction_of(shown, gap.begin), 0.0)), box.top,
                   box.across(std::min(fraction_of(shown, gap.end), 1.0)), box.bottom};
    fill(grey, with_alpha(palette::raised, 230));
    write(grey, "missing", {palette::warning, Face::small}, Align::centre);
  }
}

void mark_cursor(const Box& box, Interval shown, const Navigator& navigator) {
  if (navigator.has_mark()) mark_time(box, shown, navigator.mark(), palette::good, "mark");
  mark_time(box, shown, navigator.following() ? shown.end : navigator.cursor(), palette::text);
}

std::optional<Time> navigate_with_mouse(const char* id, const Box& box, Interval shown, Navigator& navigator,
                                        bool wheel) {
  const MouseState touched = mouse_area(id, box);
  const ImGuiIO& io = ImGui::GetIO();
  const Time under = time_within(shown, box.fraction_at(io.MousePos.x));
  if (touched.hovered && io.MouseWheel != 0 && (wheel || io.KeyCtrl)) {
    navigator.zoom(std::pow(0.75, io.MouseWheel), under);
  }

  if (io.KeyShift && (ImGui::IsItemDeactivated() || touched.held)) {
    choose_stretch(box, shown, navigator, !touched.held);
  } else if (touched.held && io.MouseDown[ImGuiMouseButton_Left]) {
    navigator.move_cursor(under);
  } else if (touched.held && io.MouseDelta.x != 0 && seconds(navigator.view()) > 0) {
    // Dragging a zoomed plot moves its contents with the mouse. Dragging the plot of the whole history moves the view.
    const double moved = io.MouseDelta.x / box.width();
    navigator.pan(shown == navigator.view() ? -moved : moved * seconds(shown) / seconds(navigator.view()));
  }
  return touched.hovered && !touched.held ? std::optional{under} : std::nullopt;
}

}  // namespace tidemark::viewer
