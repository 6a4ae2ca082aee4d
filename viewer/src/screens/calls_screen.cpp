#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "compute/calls.hpp"
#include "screens/kernel_tables.hpp"
#include "screens/parts.hpp"
#include "screens/screen.hpp"
#include "widgets/controls.hpp"
#include "widgets/plot.hpp"
#include "widgets/shapes.hpp"

namespace tidemark::viewer {
namespace {

constexpr const char* estimated = "Estimated within a bucket of the histogram";

/// In the order of CallRow::Column.
constexpr std::array call_columns{
    Column{"Call", 2.6F},
    Column{"Count", 1, Align::right},
    Column{"Errors", 0.7F, Align::right, "Calls that threw or reported a failure"},
    Column{"Host total", 1.9F, Align::right, "With the calls nested in it, but not the device work that it queues"},
    Column{"Mean", 1, Align::right},
    Column{"Median", 1, Align::right, estimated},
    Column{"99th", 1, Align::right, estimated},
    Column{"Longest", 1, Align::right},
    Column{"Device total", 1.2F, Align::right,
           "Of an op: the mean of the calls that were timed there, times all its calls"},
    Column{"Device mean", 1.1F, Align::right},
    Column{"Device 99th", 1.1F, Align::right, estimated},
};

std::vector<Cell> call_cells(const CallRow& row) {
  const auto figure = [](const std::optional<Timing>& timing, double Timing::* which) {
    return timing ? Cell{format_seconds((*timing).*which)} : dash_cell();
  };
  Cell total = figure(row.host, &Timing::total);
  total.bar = row.share;
  return {{row.name},
          {format_count(row.count)},
          {format_count(row.errors), row.errors > 0 ? style::fault : style::muted},
          total,
          figure(row.host, &Timing::mean),
          figure(row.host, &Timing::median),
          figure(row.host, &Timing::p99),
          figure(row.host, &Timing::maximum),
          figure(row.device, &Timing::total),
          figure(row.device, &Timing::mean),
          figure(row.device, &Timing::p99)};
}

void explain_bucket(std::size_t bucket, double calls, double all) {
  const auto bounds = histogram_bounds();
  const std::string range = bucket < bounds.size() ? "up to " + format_duration(bounds[bucket]) : "longer";
  const std::string from = bucket > 0 ? "Over " + format_duration(bounds[bucket - 1]) + " and " : "Taking ";
  show_tooltip(fmt::format("{}{}: {}, {}", from, range, counted(static_cast<std::uint64_t>(calls), "call"),
                           format_share(share_of(calls, all))));
}

void draw_histogram(const char* id, Box box, const Timing& timing) {
  const auto bounds = histogram_bounds();
  std::vector<double> heights(bounds.size() + 1);
  double all = 0;
  for (std::size_t bucket = 0; bucket < std::min(heights.size(), timing.histogram.size()); ++bucket) {
    heights[bucket] = std::min(static_cast<double>(timing.histogram[bucket]), 0x1p63);
    all += heights[bucket];
  }

  const Box names = box.take_left(px(70), px(6));
  const auto buckets = static_cast<double>(heights.size());
  Axis x{-0.5, buckets - 0.5};
  const auto stride = static_cast<std::size_t>(buckets * px(76) / std::max(box.width(), 1.0F)) + 1;
  for (std::size_t bucket = 0; bucket < bounds.size(); bucket += stride) {
    x.ticks.push_back({static_cast<double>(bucket) + 0.5, format_duration(bounds[bucket])});
  }
  label_x(box.take_bottom(px(20)), x);
  const double top = std::max(std::ranges::max(heights), 1.0) * 1.1;
  const Axis y{0, top, count_ticks(top, box.height() / px(34))};
  label_y({names.left, box.top, names.right, box.bottom}, y);
  Plot{id, box, x, y}.bars(heights, colour_of(ColourRole::requested));

  if (!hovering(box)) return;
  const auto bucket =
      static_cast<std::size_t>(std::clamp(box.fraction_at(ImGui::GetMousePos().x) * buckets, 0.0, buckets - 1));
  explain_bucket(bucket, heights[bucket], all);
}

void draw_timing(const char* title, const Box& box, const CallRow& row, const std::optional<Timing>& timing) {
  const Box body = panel(box, title, row.name).body;
  if (timing) {
    draw_histogram(title, body, *timing);
  } else {
    empty_state(body, "No such call has been timed");
  }
}

class CallsScreen final : public Screen {
 public:
  void draw(Scene& scene, Box box) override {
    const auto& rows = rows_.get(scene.worker(), scene.model(), table_.order());
    const auto& kernels = kernels_.figures(scene);
    if (!rows || !kernels) return;
    const Subject subject = subject_.value_or(rows->empty() && kernels->tracing ? Subject::kernels : Subject::calls);
    const bool has_histograms = subject == Subject::calls && !rows->empty();
    const Box lower = has_histograms ? box.take_bottom(box.height() * 0.34F, gutter()) : Box{};

    constexpr std::array titles{"Calls", "Kernels, copies and memsets", "Their ops and scopes"};
    auto [header, body] =
        panel(box, titles.at(static_cast<std::size_t>(subject)), "in the whole process, " + up_to_cursor(scene));
    if (kernels->tracing || subject_) offer_subjects(header, subject);
    if (has_histograms) {
      draw_calls(body, lower, *rows);
    } else if (subject == Subject::calls) {
      empty_state(body, "No call has been counted",
                  {counting_advice(scene, "The program's counters are read a few times a second.")});
    } else {
      kernels_.draw(scene, body, subject == Subject::owners);
    }
  }

 private:
  enum class Subject : std::uint8_t { calls, kernels, owners };

  void offer_subjects(Box& header, Subject subject) {
    Box row = header.take_right(button_width("calls") + button_width("kernels") + button_width("by scope") + px(11));
    if (choose(row, {"calls", "kernels", "by scope"}, subject)) subject_ = subject;
  }

  void draw_calls(const Box& body, Box lower, const std::vector<CallRow>& rows) {
    const auto named = std::ranges::find(rows, chosen_, &CallRow::name);
    table_.selected = named == rows.end() ? 0 : static_cast<std::size_t>(named - rows.begin());
    const Table::Event event = table_.draw(body, rows.size(), [&](std::size_t row) { return call_cells(rows[row]); });
    const CallRow& row = rows[table_.selected.value_or(0)];
    if (event != Table::Event::none) chosen_ = row.name;

    draw_timing("Host time", row.device ? lower.take_left(lower.width() / 2, gutter()) : lower, row, row.host);
    if (row.device) draw_timing("Device time", lower, row, row.device);
  }

  std::optional<Subject> subject_;  ///< until the user chooses, calls unless there are only kernels
  KernelTables kernels_;
  Table table_{"calls", call_columns, Order{CallRow::by_total}};
  AsyncMemo<call_rows> rows_;
  std::string chosen_;  ///< by name, as rows change places
};

}  // namespace

std::unique_ptr<Screen> make_calls_screen() { return std::make_unique<CallsScreen>(); }

}  // namespace tidemark::viewer
