#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>

#include "compute/caches.hpp"
#include "screens/parts.hpp"
#include "screens/screen.hpp"
#include "widgets/plot.hpp"
#include "widgets/shapes.hpp"

namespace tidemark::viewer {
namespace {

constexpr std::array workspace_columns{
    Column{"Workspace", 2},
    Column{"Device", 0.8F},
    Column{"Side", 0.8F},
    Column{"Size", 1, Align::right, "The arena, as it is allocated now"},
    Column{"Used", 1.4F, Align::right, "What this cycle has taken"},
    Column{"Peak", 1.4F, Align::right, "The most that any cycle has taken"},
    Column{"Overflow", 1, Align::right, "Bytes that did not fit, and were given in side blocks"},
    Column{"Cycles", 1, Align::right},
};

void draw_workspaces(const Box& box, Table& table, const std::vector<recording::WorkspaceFigures>& workspaces) {
  const auto cells = [&](std::size_t index) -> std::vector<Cell> {
    const recording::WorkspaceFigures& row = workspaces[index];
    const auto of_arena = [&](std::optional<std::uint64_t> bytes) {
      return Cell{.text = format_known_size(bytes), .bar = share_of(bytes.value_or(0), row.size.value_or(0))};
    };
    return {{row.name},
            {row.device},
            {row.side},
            {format_known_size(row.size)},
            of_arena(row.used),
            of_arena(row.peak),
            {format_known_size(row.overflow), {row.overflow > 0U ? palette::warning : palette::muted}},
            {row.cycles ? format_count(*row.cycles) : std::string{unavailable}}};
  };
  table.draw(box, workspaces.size(), cells, false);
}

void draw_cache(Scene& scene, const Box& box, const HitRateCurve& curve, const CacheCounts& counts) {
  const auto found = std::ranges::find_if(counts.caches, [&](const CacheCounts::Cache& cache) {
    return cache.name == curve.name && cache.device == curve.device;
  });
  auto [header, body] = panel(box, curve.name, curve.device);
  const Box totals = body.take_top(px(18), px(10));
  if (found == counts.caches.end()) {
    write(totals, "No requests " + up_to_cursor(scene), style::note);
  } else {
    write_right(header, format_share(share_of(found->hits, found->hits + found->misses)),
                {palette::text, Face::figure});
    write(totals,
          fmt::format("{} and {} {}", counted(found->hits, "hit"), counted(found->misses, "miss", "misses"),
                      up_to_cursor(scene)),
          style::note);
  }

  const Interval view = scene.navigator.view();
  const Box names = body.take_left(px(36), px(6));
  const Axis x = time_axis(view, body.width());
  const Axis y{-0.05, 1.05, {{0, "0%"}, {0.5, "50%"}, {1, "100%"}}};
  label_x(body.take_bottom(px(20)), x);
  label_y({names.left, body.top, names.right, body.bottom}, y);
  {
    const Plot plot{"rate", body, x, y};
    plot.line(curve.seconds, curve.overall, palette::muted);
    plot.dots(curve.seconds, curve.shares, colour_of(ColourRole::requested));
  }
  mark_cursor(body, view, scene.navigator);

  const std::optional<Time> time = navigate_with_mouse("steer", body, view, scene.navigator, false);
  if (!time) return;
  const auto point =
      static_cast<std::size_t>(std::ranges::lower_bound(curve.seconds, seconds(*time)) - curve.seconds.begin());
  if (point < curve.shares.size()) {
    show_tooltip("Hit rate around " + format_time(*time),
                 std::vector<Fact>{{"Since the reading before", format_share(curve.shares[point])},
                                   {"Overall", format_share(curve.overall[point])}});
  }
}

void draw_caches(Scene& scene, const Box& box, const std::vector<HitRateCurve>& curves, const CacheCounts& counts) {
  const auto count = static_cast<float>(curves.size());
  const float rows =
      std::ceil(count / std::clamp(std::floor(box.width() / px(330)), 1.0F, std::ceil(std::sqrt(2 * count))));
  const float columns = std::ceil(count / rows);
  const float height = std::max(std::floor((box.height() - (rows - 1) * gutter()) / rows), px(170));

  Scroller scroller{"caches", box, true};
  const float width = std::floor((scroller.rest.width() - (columns - 1) * gutter()) / columns);
  Box row;
  for (int index = 0; const HitRateCurve& curve : curves) {
    if (index % static_cast<int>(columns) == 0) {
      if (index > 0) scroller.rest.take_top(gutter());
      row = scroller.rest.take_top(height);
    }
    const Box card = row.take_left(width, gutter());
    ImGui::PushID(index++);
    if (ImGui::IsRectVisible(card.min(), card.max())) draw_cache(scene, card, curve, counts);
    ImGui::PopID();
  }
}

class CachesScreen final : public Screen {
 public:
  void draw(Scene& scene, Box box) override {
    const auto& counts = counts_.get(scene.worker(), scene.model());
    const auto& curves = curves_.get(scene.worker(), scene.feed().history, scene.info().latest, scene.navigator.view());
    if (!counts || !curves) return;

    const float height = panel_trim() + table_.height_for(std::clamp<std::size_t>(counts->workspaces.size(), 1, 6));
    const Box lower = box.take_bottom(height, gutter());
    if (curves->empty()) {
      empty_state(panel(box, "Hit rates").body, "No cache has been asked for anything",
                  {"The program's counters are read a few times a second."});
    } else {
      Box key = box.take_top(px(18), px(6)).inset(px(12), 0);
      write_left(key, "●", {colour_of(ColourRole::requested), Face::small}, px(6));
      write_left(key, "hit rate since the reading before", style::note, px(18));
      write_left(key, "—  overall", style::note);
      draw_caches(scene, box, *curves, *counts);
    }

    const Box body = panel(lower, "Workspaces", "at " + format_time(scene.navigator.cursor())).body;
    if (counts->workspaces.empty()) {
      empty_state(body, "No workspace is in use");
    } else {
      draw_workspaces(body, table_, counts->workspaces);
    }
  }

 private:
  AsyncMemo<cache_counts> counts_;
  AsyncMemo<hit_rate_curves> curves_;
  Table table_{"workspaces", workspace_columns};
};

}  // namespace

std::unique_ptr<Screen> make_caches_screen() { return std::make_unique<CachesScreen>(); }

}  // namespace tidemark::viewer
