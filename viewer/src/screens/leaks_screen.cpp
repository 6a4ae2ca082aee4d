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

/// The one at or before the cursor, or else the first.
std::size_t failure_at(const std::vector<OomRow>& failures, Time cursor) {
  const auto after = std::ranges::upper_bound(failures, cursor, {}, &OomRow::time);
  return after == failures.begin() ? 0 : static_cast<std::size_t>(after - failures.begin()) - 1;
}

void go_to_failure(Scene& scene, const OomRow& failure) {
  scene.navigator.move_cursor(failure.time);
  scene.choose_heap(failure.heap);
}

class LeaksScreen final : public Screen {
 public:
  void draw(Scene& scene, Box box) override {
    const auto& failures = failures_.get(scene.worker(), scene.info().latest);
    if (!failures) return;
    const Box lower = box.take_bottom(failures->empty() ? px(100) : std::min(px(340), box.height() * 0.55F), gutter());
    draw_growth(scene, box);
    if (failures->empty()) {
      empty_state(panel(lower, "Out of memory").body, "No allocation has failed");
    } else {
      draw_failure(scene, lower, *failures);
    }
  }

 private:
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

  void draw_failure(Scene& scene, Box box, const std::vector<OomRow>& failures) {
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
  Table table_{"growth", growth_columns};
  OwnersTable owners_table_;
};

}  // namespace

std::unique_ptr<Screen> make_leaks_screen() { return std::make_unique<LeaksScreen>(); }

}  // namespace tidemark::viewer
