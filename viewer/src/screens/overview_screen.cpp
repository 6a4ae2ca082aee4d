#include <array>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "compute/caches.hpp"
#include "compute/calls.hpp"
#include "compute/devices.hpp"
#include "compute/findings.hpp"
#include "screens/devices.hpp"
#include "screens/parts.hpp"
#include "screens/screen.hpp"
#include "widgets/shapes.hpp"

namespace tidemark::viewer {
namespace {

constexpr std::array finding_columns{Column{"", 0.85F}, Column{"", 2.3F}, Column{"", 1.6F}, Column{"", 1.8F},
                                     Column{"", 4}};

constexpr std::array hit_rate_columns{Column{"Cache", 2}, Column{"Device", 1}, Column{"Requests", 1, Align::right},
                                      Column{"Hit rate", 3, Align::right}};
constexpr std::array module_columns{Column{"Live", 1.2F, Align::right}, Column{"Mostly", 1}, Column{"Module", 3.5F}};
constexpr std::array slowest_columns{Column{"Call", 2.5}, Column{"Count", 1, Align::right},
                                     Column{"Total", 2, Align::right}};

std::string circumstances_of(const FindingRow& finding) {
  const std::string holder = finding.held_by.empty() ? "" : "held by " + finding.held_by + "; ";
  return fmt::format("{}{}{}{}", holder, finding.detail, finding.advice.empty() ? "" : ". ",
                     fmt::join(finding.advice, " "));
}

/// The modules of one model differ at the end of their paths.
std::string innermost_names(const std::string& path) {
  constexpr std::size_t most_bytes = 36;
  const std::size_t dot = path.size() > most_bytes ? path.find('.', path.size() - most_bytes) : std::string::npos;
  return dot == std::string::npos ? path : "…" + path.substr(dot + 1);
}

void draw_no_findings(const Box& card, const std::string& doubt) {
  fill(card, palette::panel, px(7));
  Box row = card.inset(px(12), 0);
  swatch(row, doubt.empty() ? palette::good : palette::warning);
  write_left(row, doubt.empty() ? "Nothing needs attention" : "Cannot tell whether it leaks", style::heading, px(12));
  write(row,
        doubt.empty() ? "No OOM, leak, overflow, unusable pointer, bouncing buffer or spill has been seen." : doubt,
        style::muted);
}

void draw_tile(const Box& box, std::string_view name, const std::string& figure, Colour colour, std::string_view help) {
  fill(box, palette::panel, px(7));
  Box inside = box.inset(px(12), px(9));
  write(inside.take_top(px(18)), name, style::note);
  write(inside, figure, {colour, Face::figure});
  explain(box, help);
}

void draw_tiles(const Scene& scene, Box row, const Rates& rates) {
  constexpr float tiles = 7;
  const float width = (row.width() - (tiles - 1) * gutter()) / tiles - 0.5F;
  const auto rate_tile = [&](std::string_view name, const std::string& amount) {
    const bool known = rates.window > 0;
    draw_tile(row.take_left(width, gutter()), name, known ? amount + "/s" : std::string{unavailable},
              known ? palette::text : palette::muted,
              "In the whole process, over the " + format_seconds(rates.window) + " before the cursor");
  };
  const auto whole = [](double count) { return format_count(static_cast<std::uint64_t>(std::min(count + 0.5, 1e18))); };

  const History::Peak& peak = scene.info().peak;
  draw_tile(row.take_left(width, gutter()), "Peak requested", format_size(peak.requested), palette::text,
            fmt::format("In {}, at {}. P goes there", scene.info().heap_name, format_time(peak.time)));
  rate_tile("Allocations", whole(rates.allocations));
  rate_tile("Frees", whole(rates.frees));
  rate_tile("Ops", whole(rates.ops));
  rate_tile("Uploads", format_bytes(rates.uploaded));
  rate_tile("Downloads", format_bytes(rates.downloaded));
  const std::uint64_t dropped = scene.info().latest->dropped();
  draw_tile(row, "Dropped events", format_count(dropped), dropped > 0 ? palette::warning : palette::text,
            "Events that a full ring lost, of " + format_count(scene.info().events) + " that were kept");
}

class OverviewScreen final : public Screen {
 public:
  OverviewScreen() { finding_table_.row_points = 29; }

  void draw(Scene& scene, Box box) override {
    Worker& worker = scene.worker();
    const auto& diagnosis = scene.diagnosis();
    const auto& rates = rates_.get(worker, scene.feed().history, scene.model(), scene.moment().time);
    const auto& devices = devices_.get(worker, scene.model(), scene.info().latest);
    const auto& owners = owners_.get(worker, scene.model(), scene.heap());
    if (!diagnosis || !rates || !devices || !owners) return;

    draw_findings(scene, box, *diagnosis);
    draw_tiles(scene, box.take_top(px(68), gutter()), *rates);
    const float split = box.width() * 0.52F;
    if (const float spare = box.height() - devices_height(*devices) - gutter(); spare > px(130)) {
      Box lower = box.take_bottom(spare, gutter());
      draw_hit_rates(scene, lower.take_left(split, gutter()));
      draw_slowest(scene, lower);
    }
    draw_devices(box.take_left(split, gutter()), *devices);
    if (const auto& modules = modules_.get(worker, scene.model(), scene.heap()); modules && !modules->empty()) {
      draw_modules(scene, box.take_bottom(box.height() / 2, gutter()), *modules);
    }
    owners_table_.draw(scene, panel(box, "Largest owners", heap_and_time(scene)).body, *owners,
                       diagnosis->findings.empty());
  }

 private:
  void draw_findings(Scene& scene, Box& box, const Diagnosis& diagnosis) {
    const std::vector<FindingRow>& findings = diagnosis.findings;
    if (findings.empty()) return draw_no_findings(box.take_top(px(44), gutter()), diagnosis.doubt);

    const float height = std::min(panel_trim() + finding_table_.height_for(findings.size()), box.height() * 0.42F);
    const Box body = panel(box.take_top(height, gutter()), "Needs attention", "click one to see more").body;
    const auto cells = [&](std::size_t index) -> std::vector<Cell> {
      const FindingRow& finding = findings[index];
      const Colour colour = finding.is_error ? palette::fault : palette::warning;
      return {{std::string{finding.title}, {colour, Face::strong}, colour},
              {finding.what},
              finding.site ? place_cell(*finding.site) : Cell{},
              finding.site ? source_or_label_cell(*finding.site) : Cell{},
              {circumstances_of(finding), style::muted}};
    };
    if (finding_table_.draw(body, findings.size(), cells) < Table::Event::clicked) return;

    const FindingRow& finding = findings[finding_table_.selected.value_or(0)];
    scene.screen = finding.screen;
    if (finding.heap != HeapId{}) scene.choose_heap(finding.heap);
    scene.go_to(finding.time ? NamedTime{NamedTime::Kind::time, *finding.time} : NamedTime{NamedTime::Kind::end});
  }

  void draw_hit_rates(Scene& scene, const Box& box) {
    const Box body = panel(box, "Cache hit rates", up_to_cursor(scene)).body;
    const auto& counts = caches_.get(scene.worker(), scene.model());
    if (!counts) return;
    const auto cells = [&](std::size_t index) -> std::vector<Cell> {
      const auto& [name, device, hits, misses] = counts->caches[index];
      const double share = share_of(hits, hits + misses);
      return {
          {name}, {device, style::muted}, {format_count(hits + misses)}, {.text = format_share(share), .bar = share}};
    };
    if (counts->caches.empty()) {
      empty_state(body, "No request has been counted yet");
    } else if (cache_table_.draw(body, counts->caches.size(), cells, false) != Table::Event::none) {
      scene.screen = ScreenId::caches;
    }
  }

  void draw_modules(const Scene& scene, const Box& box, const std::vector<recording::ModuleShare>& modules) {
    const auto cells = [&](std::size_t index) -> std::vector<Cell> {
      const auto& [name, bytes, categories] = modules[index];
      const std::vector<Portion> portions = portions_of(categories);
      return {{.text = format_size(bytes), .bar = share_of(bytes, modules.front().bytes)},
              portions.empty() ? dash_cell()
                               : Cell{.text = portions.front().name, .swatch = colour_of(portions.front().role)},
              {.text = innermost_names(name), .style = style::code, .whole = name}};
    };
    module_table_.draw(panel(box, "Largest modules", heap_and_time(scene)).body, modules.size(), cells, false);
  }

  void draw_slowest(Scene& scene, const Box& box) {
    const Box body = panel(box, "Most host time", up_to_cursor(scene)).body;
    const auto& rows = calls_.get(scene.worker(), scene.model(), Order{CallRow::by_total});
    if (!rows) return;
    const auto cells = [&](std::size_t index) -> std::vector<Cell> {
      const CallRow& row = (*rows)[index];
      return {{row.name},
              {format_count(row.count)},
              row.host ? Cell{.text = format_seconds(row.host->total), .bar = row.share} : dash_cell()};
    };
    if (rows->empty()) {
      empty_state(body, "No call has been counted yet");
    } else if (call_table_.draw(body, rows->size(), cells, false) != Table::Event::none) {
      scene.screen = ScreenId::calls;
    }
  }

  AsyncMemo<cache_counts> caches_;
  AsyncMemo<call_rows> calls_;
  AsyncMemo<rates_before> rates_;
  AsyncMemo<device_breakdowns> devices_;
  AsyncMemo<owners_in> owners_;
  AsyncMemo<modules_in> modules_;
  Table finding_table_{"findings", finding_columns};
  Table cache_table_{"caches", hit_rate_columns};
  Table module_table_{"modules", module_columns};
  Table call_table_{"calls", slowest_columns};
  OwnersTable owners_table_;
};

}  // namespace

std::unique_ptr<Screen> make_overview_screen() { return std::make_unique<OverviewScreen>(); }

}  // namespace tidemark::viewer
