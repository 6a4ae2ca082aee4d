#include "app/chrome.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/format.h>

#include "widgets/controls.hpp"
#include "widgets/shapes.hpp"

namespace tidemark::viewer {
namespace {

struct Badge {
  std::string text;
  Colour colour = 0;
};

Badge state_badge(const Scene& scene) {
  const Source::Status& status = scene.status();
  if (status.state == Source::State::loading) return {"Loading " + format_share(status.progress), palette::accent};
  if (status.state == Source::State::live) {
    return scene.navigator.following() ? Badge{"Live", palette::good} : Badge{"Paused", palette::warning};
  }
  if (!status.problems.empty()) return {"Damaged", palette::warning};
  if (scene.feed().is_file) {
    return status.truncated ? Badge{"Cut short", palette::warning} : Badge{"Recording", palette::muted};
  }
  return status.truncated ? Badge{"Disconnected", palette::fault} : Badge{"Ended", palette::muted};
}

void draw_heap_choice(Scene& scene, Box& row) {
  const HistoryInfo& whole = scene.info();
  if (whole.heaps.empty()) return;
  const std::string label = whole.heap_name + (whole.heaps.size() > 1 ? "  ▾" : "");
  const Box box = row.take_right(menu_width(label), px(8));
  write_right(row, "Heap", style::muted, px(20));
  const auto entry = [&](std::size_t index) {
    const HistoryInfo::HeapChoice& heap = whole.heaps[index];
    return MenuEntry{heap.name, "peak " + format_size(heap.peak), heap.id == whole.heap};
  };
  const char* const help = "The heap that the timeline, map, allocations and growth show (H)";
  if (const auto picked = menu("heaps", box, label, help, whole.heaps.size(), entry)) {
    scene.choose_heap(whole.heaps[*picked].id);
  }
}

/// What distinguishes a process from another with the same title, and whether it has ended.
std::string note_on(const recording::Group::Member& member) {
  if (!member.source) return printable(std::filesystem::path{member.target}.filename().native());
  const Source::Status status = member.source->status();
  const char* const state = status.state == Source::State::live ? "live" : status.truncated ? "disconnected" : "ended";
  return member.rank ? fmt::format("process {}, {}", member.process, state) : state;
}

void draw_notice(Box& box, Colour colour, std::string_view headline, std::string_view detail) {
  const Box notice = box.take_top(px(32), gutter());
  fill(notice, with_alpha(colour, 36), px(7));
  Box row = notice.inset(px(12), 0);
  write_left(row, headline, {colour, Face::strong});
  write(row, detail);
}

}  // namespace

void draw_brand(Box& row) {
  // A gauge, under its high-water mark.
  const Box logo = row.take_left(px(20), px(9)).inset(0, (row.height() - px(20)) / 2);
  Box bars = logo;
  for (const float height : {9.0F, 15.0F, 6.0F}) {
    fill(bars.take_left(px(6), px(1)).take_bottom(px(height)), colour_of(ColourRole::requested));
  }
  fill(Box{logo}.take_top(px(2)), colour_of(ColourRole::pending));
  write_left(row, "Tidemark", style::heading, px(22));
}

const recording::Group::Member* draw_process_choice(std::span<const recording::Group::Member> members,
                                                    std::uint64_t shown, Box& row) {
  if (members.size() < 2) return nullptr;
  const auto current = std::ranges::find(members, shown, &recording::Group::Member::key);
  const std::string label = (current != members.end() ? current->title() : "Processes") + "  ▾";
  const auto entry = [&](std::size_t index) {
    return MenuEntry{members[index].title(), note_on(members[index]), members[index].key == shown};
  };
  const std::string help =
      fmt::format("One of {} processes. N shows the next, and Shift+N the one before", members.size());
  const auto picked = menu("processes", row.take_left(menu_width(label), px(12)), label, help, members.size(), entry);
  return picked ? &members[*picked] : nullptr;
}

void draw_source(Scene& scene, bool is_one_of_several, Box row) {
  const Badge badge = state_badge(scene);
  const Box pill = row.take_left(width_of(badge.text, Face::small) + px(20), px(12)).inset(0, px(3));
  fill(pill, with_alpha(badge.colour, 44), pill.height() / 2);
  write(pill, badge.text, {badge.colour, Face::small}, Align::centre);

  if (scene.ready()) draw_heap_choice(scene, row);
  if (scene.feed().is_file) write_left(row, printable(std::filesystem::path{scene.feed().name}.filename().string()));
  if (!scene.ready()) return;
  const recording::Process& process = scene.info().latest->process();
  // With no rank, the choice of process has given the id.
  if (!scene.feed().is_file && (process.rank || !is_one_of_several))
    write_left(row, fmt::format("process {}", process.id));
  write(row, scene.info().command, style::muted);
  if (!hovering(row)) return;
  show_tooltip(printable(scene.feed().name),
               std::vector<Fact>{{"Command", printable(process.command)},
                                 {"Process", fmt::format("{}", process.id)},
                                 {"Rank", process.rank ? std::to_string(*process.rank) : ""},
                                 {"Machine", printable(process.machine)},
                                 {"Tidemark", printable(process.version)},
                                 {"Events", format_count(scene.info().events)}});
}

void draw_tabs(Scene& scene, Box row) {
  if (scene.lagging()) write_right(row, "Working…", style::muted);
  const float margin = px(row.width() < px(860) ? 2 : 10);
  for (const ScreenInfo& facts : screen_infos) {
    const int number = static_cast<int>(facts.id) + 1;
    const Box tab = row.take_left(width_of(facts.title, Face::strong) + px(18) + 2 * margin);
    const MouseState touched = mouse_area("tab", tab, number);
    if (touched.clicked) scene.screen = facts.id;
    if (touched.hovered) show_tooltip(facts.purpose);

    const bool current = scene.screen == facts.id;
    Box inside = tab.inset(margin + px(1), 0);
    if (current) fill(Box{inside}.take_bottom(px(2)), palette::accent);
    write_plain(inside.take_left(px(15)), fmt::format("{}", number), style::note);
    write(inside, facts.title, {current || touched.hovered ? palette::text : palette::muted, Face::strong});
  }
}

void draw_notices(const Scene& scene, Box& box) {
  const Source::Status& status = scene.status();
  if (!status.problems.empty()) {
    std::string problems;
    for (const std::string& problem : status.problems) problems += (problems.empty() ? "" : "; ") + printable(problem);
    draw_notice(box, palette::warning, "Part of this could not be read:", problems);
  } else if (status.truncated && scene.feed().is_file) {
    draw_notice(box, palette::warning, "This recording was cut short.",
                "The program was killed or is still running, so what is live at its end need not be a leak.");
  }
  if (status.truncated && !scene.feed().is_file) {
    draw_notice(
        box, palette::fault, "The program has gone.",
        "It was killed, or the connection was lost. All that came before is still here; L lists what is running.");
  }
  if (const std::string failure = scene.worker().failure(); !failure.empty()) {
    draw_notice(box, palette::fault, "Some figures could not be worked out.", printable(failure));
  }
}

void draw_loading(const Scene& scene, const Box& box) {
  if (!scene.feed().is_file) {
    empty_state(box, "Waiting for the program's first snapshot");
    return;
  }
  empty_state(box, "Reading the recording");
  Box bar = box.inset(box.width() / 2 - px(150), 0);
  bar.take_top(box.height() / 2 + px(22));
  bar = bar.take_top(px(4));
  fill(bar, palette::raised);
  fill(bar.take_left(bar.width() * static_cast<float>(scene.status().progress)), palette::accent);
}

}  // namespace tidemark::viewer
