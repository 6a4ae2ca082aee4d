#include <array>

#include <fmt/format.h>

#include "compute/locality.hpp"
#include "screens/parts.hpp"
#include "screens/screen.hpp"
#include "widgets/controls.hpp"
#include "widgets/shapes.hpp"

namespace tidemark::viewer {
namespace {

constexpr std::array check_columns{
    Column{"Line", 2.2F, Align::left, "Where the pointer was checked, or passed to an op"},
    Column{"Verdict", 1.3F},
    Column{"Usable", 0.6F, Align::left, "Whether a kernel on that stream can reach the bytes"},
    Column{"Checks", 0.8F, Align::right},
    Column{"The bytes are", 3.3F},
    Column{"Label", 1.4F},
    Column{"Device", 0.8F},
};

constexpr std::array bounce_columns{
    Column{"Line", 2.2F, Align::left, "The access that keeps pulling the buffer back from the other side"},
    Column{"Buffer", 1.9F},
    Column{"Copies", 0.8F, Align::right},
    Column{"Copied", 1.2F, Align::right},
    Column{"Scopes", 3.5},
    Column{"Device", 0.8F},
};

class LocalityScreen final : public Screen {
 public:
  void draw(Scene& scene, Box box) override {
    const auto& locality = locality_.get(scene.worker(), scene.model());
    if (!locality) return;
    if (pressed(ImGuiKey_Tab)) keys_to_bounces_ = !keys_to_bounces_;
    draw_checks(scene, box.take_top(box.height() * 0.55F, gutter()), *locality);
    draw_bounces(scene, box, *locality);
  }

 private:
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
      const Look verdict = check.usable ? Look{} : look::fault;
      return {place_cell(check.site),
              {check.verdict, verdict, check.usable ? palette::good : palette::fault},
              {check.usable ? "yes" : "no", verdict},
              {format_count(check.count)},
              {std::string{meaning_of(check.verdict)}, check.usable ? look::muted : Look{}},
              {check.site.label},
              {check.device}};
    };
    if (checks_.draw(body, locality.checks.size(), cells, !keys_to_bounces_) != Table::Event::none) {
      keys_to_bounces_ = false;
    }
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
              label_cell(bounce.site, scene.outline().labels),
              {format_count(bounce.transfers)},
              {.text = format_size(bounce.bytes), .bar = share_of(bounce.bytes, locality.bounces.front().bytes)},
              {bounce.site.scopes, look::muted},
              {bounce.device}};
    };
    if (bounces_.draw(body, locality.bounces.size(), cells, keys_to_bounces_) != Table::Event::none) {
      keys_to_bounces_ = true;
    }
  }

  Derived<locality_in> locality_;
  Table checks_{"checks", check_columns};
  Table bounces_{"bounces", bounce_columns};
  bool keys_to_bounces_ = false;
};

}  // namespace

std::unique_ptr<Screen> make_locality_screen() { return std::make_unique<LocalityScreen>(); }

}  // namespace tidemark::viewer
