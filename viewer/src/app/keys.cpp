#include <algorithm>
#include <array>
#include <span>

#include "app/chrome.hpp"
#include "widgets/controls.hpp"
#include "widgets/shapes.hpp"

namespace tidemark::viewer {
namespace {

struct Binding {
  std::string_view keys;  ///< empty for a heading
  std::string_view action;
};

constexpr auto time_bindings = std::to_array<Binding>({
    {"", "The cursor, which every screen follows"},
    {"Space", "Pause and follow, or play a recording"},
    {"← →", "Step; ten steps with Shift"},
    {"Home  End", "Go to the start or the end"},
    {"P", "Go to the peak"},
    {"O", "Go to the next OOM"},
    {"M", "Mark it, to measure growth; Shift unmarks"},
    {"", "Zoom"},
    {"+  −", "In and out, in time or on the map"},
    {"A  D", "Move the view back and forth in time"},
    {"F", "Show all"},
    {"", "The mouse on a plot"},
    {"Drag", "Move the cursor"},
    {"Shift+drag", "Zoom to a stretch"},
    {"Right drag", "Move the view"},
    {"Wheel", "Zoom"},
});

constexpr auto screen_bindings = std::to_array<Binding>({
    {"", "Screens"},
    {"1 to 8", "Choose one"},
    {"H", "Show the next heap"},
    {"N", "Show the next process; Shift goes back"},
    {"C", "Stack or colour by something else"},
    {"L", "List the running programs"},
    {"", "Tables"},
    {"↑ ↓  J K", "Select a row, or move through the map"},
    {"Enter", "Open it"},
    {"Tab", "Go to the next table"},
    {"S  R", "Sort by the next column; reverse"},
    {"/", "Filter the allocations; Esc clears"},
    {"Ctrl+C", "Copy the row, with its whole path"},
    {"", "The window"},
    {"Ctrl +  −", "Make everything larger or smaller"},
    {"?  F1", "Show or hide this"},
    {"Ctrl+Q", "Quit"},
});

void draw_bindings(Box column, std::span<const Binding> bindings) {
  for (const auto& [keys, action] : bindings) {
    if (keys.empty()) column.take_top(px(10));
    Box row = column.take_top(px(25));
    if (!keys.empty()) write(row.take_left(px(100)), keys, {palette::accent, Face::strong});
    write(row, action, keys.empty() ? style::muted : TextStyle{});
  }
}

void take_cursor_keys(Navigator& navigator, const HistoryInfo& whole) {
  const double step = ImGui::GetIO().KeyShift ? 0.05 : 0.005;
  if (pressed(ImGuiKey_LeftArrow)) navigator.step_cursor(-step);
  if (pressed(ImGuiKey_RightArrow)) navigator.step_cursor(step);
  if (pressed(ImGuiKey_Home)) navigator.move_cursor(whole.extent.begin);
  if (pressed(ImGuiKey_End)) navigator.go_to_end();
  if (typed(' ')) navigator.toggle_pause();
  if (typed('p')) navigator.move_cursor(whole.peak.time);
  if (typed('m')) navigator.set_mark(navigator.cursor());
  if (typed('M')) navigator.set_mark({});
}

void take_zoom_keys(Navigator& navigator) {
  if (typed('+') || typed('=')) navigator.zoom(0.5, navigator.cursor());
  if (typed('-')) navigator.zoom(2, navigator.cursor());
  if (typed('a')) navigator.pan(-0.2);
  if (typed('d')) navigator.pan(0.2);
  if (typed('f')) navigator.show_all();
}

void go_to_next_oom(Scene& scene) {
  const auto ooms = scene.info().latest->oom_events();
  if (ooms.empty()) return;
  const auto after = std::ranges::upper_bound(ooms, scene.navigator.cursor(), {}, &recording::OomEvent::time);
  const recording::OomEvent& next = after == ooms.end() ? ooms.front() : *after;
  scene.navigator.move_cursor(next.time);
  scene.choose_heap(next.what.heap);
}

void choose_next_heap(Scene& scene) {
  const auto& heaps = scene.info().heaps;
  const auto current = std::ranges::find(heaps, scene.heap(), &HistoryInfo::HeapChoice::id);
  if (current != heaps.end()) scene.choose_heap((current + 1 == heaps.end() ? heaps.front() : current[1]).id);
}

}  // namespace

void take_scene_keys(Scene& scene) {
  for (const ScreenInfo& facts : screen_infos) {
    if (typed(static_cast<char>('1' + static_cast<int>(facts.id)))) scene.screen = facts.id;
  }
  take_cursor_keys(scene.navigator, scene.info());
  if (scene.screen != ScreenId::map) take_zoom_keys(scene.navigator);  // the map zooms through addresses
  if (typed('o')) go_to_next_oom(scene);
  if (typed('h')) choose_next_heap(scene);
}

bool draw_help(const Box& window) {
  ImGui::SetNextWindowPos(window.min());
  ImGui::SetNextWindowSize(window.max());
  ImGui::SetNextWindowBgAlpha(0.82F);
  ImGui::Begin("help", nullptr, ImGuiWindowFlags_NoDecoration | ImGuiWindowFlags_NoMove);
  const Box card =
      window.inset(std::max((window.width() - px(900)) / 2, 0.0F), std::max((window.height() - px(521)) / 2, 0.0F));
  Box body = panel(card, "Keys", "Esc closes this").body;
  draw_bindings(body.take_left(body.width() / 2), time_bindings);
  draw_bindings(body, screen_bindings);
  const bool clicked = mouse_area("close", window).clicked;
  ImGui::End();
  return !clicked;
}

}  // namespace tidemark::viewer
