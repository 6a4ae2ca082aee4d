#include "screens/stream_lanes.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "widgets/shapes.hpp"

namespace tidemark::viewer {
namespace {

void explain_work(const StreamLane& lane, const StreamLane::Mark& mark) {
  const auto& [when, stream, longest, count, busy, reported_at] = mark.work;
  const std::vector<Fact> facts{
      {"Here", count > 1 ? fmt::format("{} in {}, of which this is the longest", counted(count, "run"),
                                       format_seconds(seconds(busy)))
                         : ""},
      {"From", format_time(when.begin)},
      {"For", format_seconds(seconds(longest.duration)) + " on the device"},
      {"Launched", longest.lead > Time{} ? format_seconds(seconds(longest.lead)) + " before it began" : ""},
      {"Size", longest.bytes > 0 ? format_size(longest.bytes) : ""},
      {"Op", mark.op},
      {"Scopes", mark.site.scopes},
      {"Line", mark.site.has_line ? mark.site.place : "", style::place},
      {"Stream", lane.whole_name},
  };
  show_tooltip(mark.name, facts);
}

}  // namespace

float stream_lane_height() { return px(18); }

void draw_stream_lane(const Box& name, const Box& track, const StreamLane& lane, Interval view) {
  write(name, lane.name, style::note, Align::right);
  explain(name, fmt::format("{}: {} in view, taking {}", lane.whole_name, counted(lane.count, "run"),
                            format_seconds(lane.busy_seconds)));
  fill(track, with_alpha(palette::background, 130));

  for (const StreamLane::Mark& mark : lane.marks) {
    const Interval when = mark.work.when;
    if (when.end < view.begin || when.begin > view.end) continue;
    const float left = std::round(track.across(std::max(fraction_of(view, when.begin), 0.0)));
    const float right = std::round(track.across(std::min(fraction_of(view, when.end), 1.0)));
    // Zoomed out, marks touch, and their heights show how busy the stream was.
    const float gap = right - left > px(6) ? px(1) : 0;
    const float height = std::max(std::round(static_cast<float>(mark.fullness) * px(16)), px(4));
    const Box bar{left, track.bottom - px(1) - height, std::max(right - gap, left + px(2)), track.bottom - px(1)};
    fill(bar, mark.work.longest.kind == recording::DeviceWork::Kind::kernel ? palette::accent : palette::good);
    if (bar.width() > px(44)) write_plain(bar.inset(px(4), 0), mark.name, {palette::background, Face::small});
    if (hovering({bar.left - px(1), track.top, bar.right + px(1), track.bottom})) explain_work(lane, mark);
  }
}

}  // namespace tidemark::viewer
