#include <array>

#include <fmt/format.h>

#include "compute/copies.hpp"
#include "compute/locality.hpp"
#include "screens/parts.hpp"
#include "screens/screen.hpp"
#include "widgets/controls.hpp"
#include "widgets/shapes.hpp"

namespace tidemark::viewer {
namespace {

constexpr std::array check_columns{
    Column{"Line", 2.2F, Align::left, "Where the pointer was checked, or passed to an op"},
    Column{"Verdict", 1.8F},
    Column{"Usable", 0.6F, Align::left, "Whether a kernel on that stream can reach the bytes"},
    Column{"Checks", 0.8F, Align::right},
    Column{"The bytes are", 3.1F},
    Column{"Label", 1.1F},
    Column{"Device", 0.8F},
};

constexpr std::array pageable_columns{
    Column{"Line", 2.2F},
    Column{"Library", 1.9F},
    Column{"Copies", 0.8F, Align::right},
    Column{"Repeated", 1.9F, Align::right, "Copies that came in a loop. Pinning the host memory makes them faster"},
    Column{"Scopes", 2.95F},
    Column{"Device", 0.8F},
};

constexpr std::array bounce_columns{
    Column{"Line", 2.2F, Align::left, "The access that keeps pulling the buffer back from the other side"},
    Column{"Buffer", 1.9F},
    Column{"Copies", 0.8F, Align::right},
    Column{"Copied", 1.9F, Align::right},
    Column{"Scopes", 2.95F},
    Column{"Device", 0.8F},
};

constexpr std::array copy_columns{
    Column{"Line", 2.2F, Align::left,
           "The access that needed the copy. For a prefetch or a spill, where the buffer was made"},
    Column{"Buffer or library", 1.9F},
    Column{"Copies", 0.8F, Align::right},
    Column{"Copied", 1.9F, Align::right},
    Column{"Host time", 0.9F, Align::right,
           "How long the host took over them. A queued copy may take longer on the device"},
    Column{"Direction", 0.9F},
    Column{"Reason", 1},
    Column{"Device", 0.8F},
};

class LocalityScreen final : public Screen {
 public:
  void draw(Scene& scene, Box box) override {
    const auto& locality = locality_.get(scene.worker(), scene.model());
    if (!locality) return;
    const bool has_pageable = !locality->pageable.empty();
    if (pressed(ImGuiKey_Tab)) focus_ = (focus_ + 1) % tables_.size();
    if (focus_ == of_pageable && !has_pageable) focus_ = of_bounces;
    const float share = box.height() / (has_pageable ? 4.0F : 3.0F);
    const auto take_for = [&](std::size_t rows) {
      const float needed = panel_trim() + tables_.front().height_for(std::max<std::size_t>(rows, 2));
      return box.take_top(std::min(needed, share), gutter());
    };
    draw_checks(scene, take_for(locality->checks.size()), *locality);
    if (has_pageable) draw_pageable(scene, take_for(locality->pageable.size()), *locality);
    draw_bounces(scene, take_for(locality->bounces.size()), *locality);
    draw_copies(scene, box);
  }

 private:
  enum Which : std::uint8_t { of_checks, of_pageable, of_bounces, of_copies };

  void draw_table(Which which, const Box& box, std::size_t count, const Table::Rows& rows) {
    if (focus_ != which) tables_[which].selected.reset();
    if (tables_[which].draw(box, count, rows, focus_ == which) != Table::Event::none) focus_ = which;
  }

  void draw_checks(const Scene& scene, const Box& box, const Locality& locality) {
    const std::string remark = fmt::format("{} unusable of {} {}", format_count(locality.unusable),
                                           counted(locality.checked, "check"), up_to_cursor(scene));
    const Box body = panel(box, "Pointers", locality.checks.empty() ? "" : remark).body;
    if (locality.checks.empty()) {
      empty_state(
          body, "No pointer has been checked",
          {counting_advice(scene,
                           "Ops check the pointers that you wrap. TIDEMARK_CHECK_LOCALITY=count checks buffers too.")});
      return;
    }
    const auto cells = [&](std::size_t index) -> std::vector<Cell> {
      const Locality::Check& check = locality.checks[index];
      const TextStyle verdict = check.usable ? TextStyle{} : style::fault;
      return {place_cell(check.site),
              {check.verdict, verdict, check.usable ? palette::good : palette::fault},
              {check.usable ? "yes" : "no", verdict},
              {format_count(check.count)},
              {std::string{meaning_of(check.verdict)}, check.usable ? style::muted : TextStyle{}},
              {check.site.label},
              {check.device}};
    };
    draw_table(of_checks, body, locality.checks.size(), cells);
  }

  void draw_pageable(const Scene& scene, const Box& box, const Locality& locality) {
    const Box body = panel(box, "Pageable copies", "which the driver has to stage, " + up_to_cursor(scene)).body;
    draw_table(of_pageable, body, locality.pageable.size(), [&](std::size_t index) -> std::vector<Cell> {
      const Locality::Pageable& row = locality.pageable[index];
      return {place_cell(row.site),
              label_cell(row.site, scene.info().labels),
              {format_count(row.copies)},
              {.text = format_count(row.repeated), .bar = share_of(row.repeated, locality.pageable.front().repeated)},
              {row.site.scopes, style::muted},
              {row.device}};
    });
  }

  void draw_bounces(const Scene& scene, const Box& box, const Locality& locality) {
    const Box body = panel(box, "Buffers that bounce", "between host and device, " + up_to_cursor(scene)).body;
    if (locality.bounces.empty()) {
      empty_state(body, "None has bounced", {counting_advice(scene, "")});
      return;
    }
    const auto cells = [&](std::size_t index) -> std::vector<Cell> {
      const Locality::Bounce& bounce = locality.bounces[index];
      return {place_cell(bounce.site),
              label_cell(bounce.site, scene.info().labels),
              {format_count(bounce.transfers)},
              {.text = format_size(bounce.bytes), .bar = share_of(bounce.bytes, locality.bounces.front().bytes)},
              {bounce.site.scopes, style::muted},
              {bounce.device}};
    };
    draw_table(of_bounces, body, locality.bounces.size(), cells);
  }

  void draw_copies(const Scene& scene, const Box& box) {
    const Box body = panel(box, "All copies", "by line, " + up_to_cursor(scene)).body;
    const std::uint64_t edition = edition_for(scene.info().events, scene.expects_more());
    const auto& log = log_.get(scene.worker(), scene.feed().history, edition);
    if (!log) {
      empty_state(body, "Adding them up");
      return;
    }
    const auto& rows = copies_.get(scene.worker(), log, scene.navigator.cursor());
    if (!rows) return;
    if (rows->empty()) {
      empty_state(body, "No buffer has been copied", {counting_advice(scene, "")});
      return;
    }
    draw_table(of_copies, body, rows->size(), [&](std::size_t index) -> std::vector<Cell> {
      const CopyRow& row = (*rows)[index];
      return {place_cell(row.site),
              label_cell(row.site, scene.info().labels),
              {format_count(row.total.count)},
              {.text = format_size(row.total.bytes), .bar = share_of(row.total.bytes, rows->front().total.bytes)},
              {format_seconds(row.total.seconds)},
              {std::string{row.direction}},
              {row.reason},
              {row.device}};
    });
  }

  AsyncMemo<locality_in> locality_;
  AsyncMemo<copy_log_of> log_;
  AsyncMemo<copies_until> copies_;
  std::array<Table, 4> tables_{{{"checks", check_columns},
                                {"pageable", pageable_columns},
                                {"bounces", bounce_columns},
                                {"copies", copy_columns}}};
  std::size_t focus_ = of_checks;  ///< the table that takes the keys
};

}  // namespace

std::unique_ptr<Screen> make_locality_screen() { return std::make_unique<LocalityScreen>(); }

}  // namespace tidemark::viewer
