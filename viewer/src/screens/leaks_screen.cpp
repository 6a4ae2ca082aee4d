#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>

#include "screens/parts.hpp"
#include "screens/screen.hpp"
#include "widgets/controls.hpp"
#include "widgets/shapes.hpp"

namespace tidemark::viewer {
namespace {

constexpr std::array growth_columns{
    Column{"Growth", 1.8F, Align::right, "At the cursor, less at the mark. Double-click a row to see its blocks"},
    Column{"Blocks", 0.7F, Align::right},
    Column{"Live", 0.9F, Align::right, "At the cursor"},
    Column{"Label", 1.6F},
    Column{"Line", 2},
    Column{"Source", 3.2F, Align::left, "The text of the line, or failing that its scopes"},
    Column{"Function", 1.6F},
};

constexpr std::array verdict_columns{
    Column{"Verdict", 0.9F, Align::left, "Double-click a row to measure the growth over its time"},
    Column{"Size", 0.8F, Align::right},
    Column{"Evidence", 2.1F},
    Column{"Line", 1.8F},
    Column{"Source", 2.4F, Align::left, "The text of the line, or failing that its label"},
    Column{"Held by", 2.6F},
};

Cell verdict_cell(LeakRow::Verdict verdict) {
  constexpr std::array names{"leak", "growing", "cannot tell"};
  const Colour colour = verdict == LeakRow::Verdict::leak ? palette::fault : palette::warning;
  return {names.at(static_cast<std::size_t>(verdict)), {colour, Face::strong}, colour};
}

/// The one at or before the cursor, or else the first.
std::size_t failure_at(const std::vector<OomRow>& failures, Time cursor) {
  const auto after = std::ranges::upper_bound(failures, cursor, {}, &OomRow::time);
  return after == failures.begin() ? 0 : static_cast<std::size_t>(after - failures.begin()) - 1;
}

void go_to_failure(Scene& scene, const OomRow& failure) {
  scene.navigator.move_cursor(failure.time);
  scene.choose_heap(failure.heap);
}

void go_to_leak(Scene& scene, const LeakRow& leak) {
  scene.choose_heap(leak.heap);
  const Interval when = leak.when.value_or(scene.info().extent);
  scene.navigator.set_mark(when.begin);
  scene.navigator.move_cursor(when.end);
}

/// From the finding that an OOM is part of, if it is among those that are listed.
void write_advice(Box& box, const OomRow& failure, const Diagnosis& diagnosis) {
  const auto finding = std::ranges::find_if(diagnosis.findings, [&](const FindingRow& row) {
    return row.screen == ScreenId::leaks && row.time == failure.time && row.site == failure.site;
  });
  if (finding == diagnosis.findings.end()) return;
  if (!finding->held_by.empty()) write(box.take_top(line_height()), "Held by " + finding->held_by);
  for (const std::string& sentence : finding->advice) write(box.take_top(line_height()), sentence);
  box.take_top(px(6));
}

class LeaksScreen final : public Screen {
 public:
  void draw(Scene& scene, Box box) override {
    const auto& failures = failures_.get(scene.worker(), scene.info().latest);
    const auto& diagnosis = scene.diagnosis();
    if (!failures || !diagnosis) return;
    draw_verdicts(scene, box, *diagnosis);
    const Box lower = box.take_bottom(failures->empty() ? px(100) : std::min(px(340), box.height() * 0.55F), gutter());
    draw_growth(scene, box);
    if (failures->empty()) {
      empty_state(panel(lower, "Out of memory").body, "No allocation has failed");
    } else {
      draw_failure(scene, lower, *failures, *diagnosis);
    }
  }

 private:
  /// Cuts its panel from the top of the box.
  void draw_verdicts(Scene& scene, Box& box, const Diagnosis& diagnosis) {
    const std::vector<LeakRow>& rows = diagnosis.leaks;
    if (rows.empty()) {
      const char* const none = scene.expects_more() ? "none so far" : "none";
      panel(box.take_top(panel_trim(), gutter()), "Leaks",
            diagnosis.doubt.empty() ? none : "cannot tell. " + diagnosis.doubt);
      return;
    }

    const LeakRow& chosen = rows[std::min(verdict_table_.selected.value_or(0), rows.size() - 1)];
    const float table_height = verdict_table_.height_for(std::min<std::size_t>(rows.size(), 4));
    const float notes_height = px(19) * static_cast<float>(std::min<std::size_t>(chosen.notes.size(), 4));
    const float height = std::min(panel_trim() + table_height + notes_height, box.height() * 0.4F);
    Box body = panel(box.take_top(height, gutter()), "Leaks", "of the whole history").body;
    const auto cells = [&](std::size_t index) -> std::vector<Cell> {
      const LeakRow& row = rows[index];
      return {verdict_cell(row.verdict),
              {format_size(row.bytes)},
              {row.evidence},
              place_cell(row.site),
              source_or_label_cell(row.site),
              row.held_by.empty() ? dash_cell() : Cell{row.held_by}};
    };
    if (verdict_table_.draw(body.take_top(std::min(table_height, body.height())), rows.size(), cells, false) ==
        Table::Event::opened) {
      go_to_leak(scene, rows[verdict_table_.selected.value_or(0)]);
    }
    if (chosen.notes.empty()) return;
    Scroller scroller{"notes", body};
    for (const std::string& note : chosen.notes)
      write(scroller.rest.take_top(px(19)), note, {palette::muted, Face::code});
  }

  void draw_growth(Scene& scene, const Box& box) {
    Navigator& navigator = scene.navigator;
    const std::string from = navigator.has_mark() ? "the mark at " + format_time(navigator.mark()) : "the start";
    auto [header, body] = panel(
        box, "Growth",
        fmt::format("{}, from {} to the cursor at {}", scene.info().heap_name, from, format_time(navigator.cursor())));
    Box buttons = header.take_right(button_width("Mark the cursor") + button_width("From the start") + px(6), px(14));
    if (button(buttons, "Mark the cursor", "Measure from here, then move the cursor or let it follow (M)")) {
      navigator.set_mark(navigator.cursor());
    }
    if (button(buttons, "From the start", "Remove the mark (Shift+M)", !navigator.has_mark())) navigator.set_mark({});

    const auto& baseline = baseline_.get(scene.worker(), scene.feed().history, navigator.mark(), scene.heap());
    if (!baseline) return;
    const auto& growth = growth_.get(scene.worker(), baseline, scene.model(), scene.heap());
    if (!growth) return;
    if (growth->rows.empty()) {
      empty_state(body, "Nothing has grown or shrunk between the two",
                  {"To find a leak, mark one step of the program and put the cursor on a later one."});
      return;
    }

    write_right(header, format_size_change(growth->bytes) + " in all", style::strong);
    const auto cells = [&](std::size_t index) -> std::vector<Cell> {
      const Growth::Row& row = growth->rows[index];
      return {{.text = format_size_change(row.bytes),
               .style = row.bytes > 0 ? TextStyle{} : style::muted,
               .bar = share_of(static_cast<double>(row.bytes), growth->largest)},
              {format_count_change(row.blocks), style::muted},
              {format_size(row.held)},
              label_cell(row.site, scene.info().labels),
              place_cell(row.site),
              source_cell(row.site),
              {row.site.function, style::muted}};
    };
    if (table_.draw(body, growth->rows.size(), cells) == Table::Event::opened) {
      scene.show_blocks_of(growth->rows[table_.selected.value_or(0)].site);
    }
  }

  void draw_failure(Scene& scene, Box box, const std::vector<OomRow>& failures, const Diagnosis& diagnosis) {
    const std::size_t index = failure_at(failures, scene.navigator.cursor());
    const OomRow& failure = failures[index];
    const Box right = box.take_right(box.width() * 0.45F, gutter());

    const std::string which = failures.size() > 1 ? fmt::format(", {} of {}", index + 1, failures.size()) : "";
    auto [header, body] = panel(box, "Out of memory", "at " + format_time(failure.time) + which);
    Box buttons = header.take_right(button_width("Go there") + button_width("Next") + px(6));
    if (button(buttons, "Go there", "Put the cursor on it")) go_to_failure(scene, failure);
    if (button(buttons, "Next", "Go to the next failure (O)"))
      go_to_failure(scene, failures[(index + 1) % failures.size()]);

    Box row = body.take_top(line_height(), px(6));
    write_left(row, format_size(failure.bytes) + " refused", style::fault);
    write_left(row, failure.site.place, style::place);
    write(row, fmt::format("for {}, in {}", failure.site.label, failure.heap_name), style::muted);
    {
      Scroller scroller{"explanation", body};
      write_advice(scroller.rest, failure, diagnosis);
      for (const std::string& line : failure.explanation) write(scroller.rest.take_top(px(19)), line, style::code);
    }

    const auto& owners = owners_.get(scene.worker(), scene.feed().history, failure.time, failure.heap);
    const Box owners_box = panel(right, "Live when it failed").body;
    if (owners && owners_table_.draw(scene, owners_box, *owners, false)) go_to_failure(scene, failure);
  }

  AsyncMemo<baseline_at> baseline_;
  AsyncMemo<growth_since> growth_;
  AsyncMemo<oom_rows> failures_;
  AsyncMemo<owners_at> owners_;
  Table verdict_table_{"verdicts", verdict_columns};
  Table table_{"growth", growth_columns};
  OwnersTable owners_table_;
};

}  // namespace

std::unique_ptr<Screen> make_leaks_screen() { return std::make_unique<LeaksScreen>(); }

}  // namespace tidemark::viewer
