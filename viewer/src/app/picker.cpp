#include "app/picker.hpp"

#include <array>

#include "widgets/controls.hpp"
#include "widgets/shapes.hpp"

namespace tidemark::viewer {
namespace {

constexpr std::array program_columns{Column{"Process", 1, Align::right}, Column{"Rank", 1, Align::right},
                                     Column{"Command", 8}};

}  // namespace

std::vector<recording::Running> running_at(std::int64_t /*second*/) { return recording::list_running(); }

Picker::Picker() : table_{"programs", program_columns} { table_.row_points = 29; }

std::optional<std::string> Picker::draw(Worker& worker, Box box, double now) {
  box = box.inset(std::max((box.width() - px(820)) / 2, 0.0F), std::max((box.height() - px(520)) / 2, 0.0F));
  const Box lower = box.take_bottom(px(116), gutter());
  std::optional<std::string> chosen = draw_programs(worker, box, now);

  Box body = panel(lower, "Open", "a recording, a socket or a process").body;
  Box row = body.take_top(px(30), px(6));
  const bool entered = text_field("target", row.take_left(row.width() - button_width("Open") - px(10), px(8)),
                                  "run.tidemark   ( / )", typed_);
  if ((button(row, "Open", "") || entered) && !typed_.empty()) chosen = typed_;
  if (problem.empty()) {
    write(body, "Or drop a file on this window. TIDEMARK_RECORD=run.tidemark makes one.", style::muted);
  } else {
    write(body, problem, {palette::fault});
  }
  return chosen;
}

std::optional<std::string> Picker::draw_programs(Worker& worker, const Box& box, double now) {
  const auto& running = running_.get(worker, static_cast<std::int64_t>(now));
  const Box body = panel(box, "Running programs", running && !running->empty() ? "click one to attach" : "").body;
  if (!running) return std::nullopt;
  if (running->empty()) {
    empty_state(body, "None of your programs allows attaching",
                {"Start one with TIDEMARK_ATTACH=on or under tidemark run, and it will appear here."});
    return std::nullopt;
  }

  const auto cells = [&](std::size_t row) -> std::vector<Cell> {
    const recording::Running& program = (*running)[row];
    return {{std::to_string(program.process), style::muted},
            {program.rank ? std::to_string(*program.rank) : "", style::muted},
            {.text = without_folders(program.command), .whole = printable(program.command)}};
  };
  if (table_.draw(body, running->size(), cells) < Table::Event::clicked) return std::nullopt;
  return (*running)[table_.selected.value_or(0)].socket.string();
}

}  // namespace tidemark::viewer
