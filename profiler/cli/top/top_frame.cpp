#include "cli/top/top_frame.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include "tidemark/saturating.hpp"
#include "tidemark/units.hpp"

#include "analysis/reader/numbers.hpp"
#include "analysis/report/driver_tables.hpp"
#include "analysis/report/finding_table.hpp"
#include "analysis/report/tables.hpp"
#include "analysis/report/wording.hpp"

namespace tidemark::command {

using namespace recording;

namespace {

constexpr std::size_t plain_owner_rows = 10;
constexpr std::size_t widest_gauge = 72;

/// Pages leave the device because blocks are in them, so what has left counts as live.
std::uint64_t live_on(const DeviceMemory& device) {
  const std::uint64_t held = sub_sat(device.bytes.reserved, device.bytes.requested);
  return sub_sat(device.resident(), held);
}

/// The device's memory from left to right, in the order of the line that goes under it.
std::string gauge(const DeviceMemory& device, std::uint64_t total, std::size_t width) {
  const auto reserved = static_cast<double>(device.resident());
  const double own = reserved + static_cast<double>(device.unattributed.value_or(0));
  std::string bar;
  std::size_t drawn = 0;
  for (const auto& [mark, end] : {std::pair{"█", static_cast<double>(live_on(device))},
                                  {"▓", reserved},
                                  {"▒", own},
                                  {"░", own + static_cast<double>(device.others.value_or(0))},
                                  {"·", static_cast<double>(total)}}) {
    const double edge = std::ceil(std::min(end / static_cast<double>(total), 1.0) * static_cast<double>(width));
    for (; static_cast<double>(drawn) < edge; ++drawn) bar += mark;
  }
  return bar;
}

void add_device(Page& page, const DeviceMemory& device, std::optional<std::size_t> width) {
  page.heading(describe_device(device) + (device.total ? ": " + format_size(*device.total) : ""));
  if (device.total && *device.total > 0) {
    page.line("  " +
              gauge(device, *device.total, std::clamp<std::size_t>(width.value_or(80), 4, widest_gauge + 4) - 4));
  }
  const std::string ours = fmt::format("  █ live {}  ▓ held {}", format_size(live_on(device)),
                                       format_size(device.resident() - live_on(device)));
  const std::string rest =
      fmt::format("  ░ others {}  · free {}", size_or_unavailable(device.others), size_or_unavailable(device.free));
  if (device.is_watched_at_driver) {
    page.line(ours + "  ▒ unattributed " + size_or_unavailable(device.unattributed));
    page.line(rest);
  } else {
    page.line(ours + rest);
  }
  if (device.off_device != OffDevice{})
    page.line("  and off the device: " + describe(device.off_device), Page::Tone::strong);
}

/// By the stream's own clock, since events arrive in batches.
std::string allocation_rate(const HeapFigures& heap, const HeapModel& now, const HeapModel* earlier) {
  if (earlier == nullptr) return "";
  const auto index = static_cast<std::size_t>(heap.heap.id) - 1;
  const std::uint64_t before = index < earlier->heaps().size() ? earlier->heaps()[index].allocations : 0;
  if (heap.allocations <= before) return "0";
  const double seconds = CallStats::Seconds{now.time() - earlier->time()}.count();
  const auto rate = plausible(std::ceil(static_cast<double>(heap.allocations - before) / seconds));
  return rate ? format_count(static_cast<std::uint64_t>(*rate)) : "-";
}

Table heap_activity(const Report& report, const HeapModel* earlier) {
  const HeapModel& model = *report.end;
  Table table{
      .columns = {{"heap", true}, {"live"}, {"peak"}, {"reserved"}, {"blocks"}, {"allocations"}, {"per second"}}};
  for (const HeapFigures& heap : report.heaps) {
    table.rows.push_back(
        {{heap_name(model, heap.heap.id), format_size(heap.bytes.requested), format_size(heap.peak_requested),
          format_size(heap.bytes.reserved), format_count(heap.live_blocks), format_count(heap.allocations),
          allocation_rate(heap, model, earlier)}});
  }
  return table;
}

Table owner_activity(const std::vector<Owner>& now, const std::vector<Owner>* earlier) {
  std::map<Site, std::int64_t> changes;
  if (earlier != nullptr) {
    for (const Owner& owner : growth(*earlier, now)) changes.emplace(owner.site, owner.bytes);
  }
  Table table = table_of_sites({{"live"}, {"change"}, {"blocks"}});
  for (const Owner& owner : now) {
    add_site(table,
             {format_size(static_cast<std::uint64_t>(owner.bytes)),
              earlier == nullptr ? "" : size_change(changes[owner.site]),
              format_count(static_cast<std::uint64_t>(owner.blocks))},
             owner.site);
  }
  return table;
}

void add_part(Page& page, const Table& table) {
  if (table.rows.empty()) return;
  page.line("");
  page.table(table);
}

/// There is no room to say how many are left out.
Table first_rows(const Table& table, std::size_t most) {
  Table part{.columns = table.columns};
  for (std::size_t row = 0; row < std::min(most, table.rows.size()); ++row)
    part.rows.push_back({table.rows[row].cells});
  return part;
}

}  // namespace

TopFrame::TopFrame(Report report, const TopFrame* previous)
    : report_{std::move(report)},
      owners_{owners(*report_.end, std::nullopt)},
      heap_table_{heap_activity(report_, previous != nullptr ? previous->report_.end.get() : nullptr)},
      library_table_{library_table(report_)},
      finding_table_{finding_table(report_.findings)},
      owner_table_{owner_activity(owners_, previous != nullptr ? &previous->owners_ : nullptr)},
      cache_table_{cache_table(report_)},
      call_table_{call_table(report_.calls)} {}

Page TopFrame::plain_page(const Table& processes, std::optional<std::size_t> width) const {
  return lay_out(processes, width, plain_owner_rows, "");
}

Page TopFrame::screen(const Table& processes, Terminal::Size size) const {
  for (std::size_t owner_rows = size.rows;; --owner_rows) {
    Page page =
        lay_out(processes, size.columns, owner_rows, processes.rows.empty() ? "; q quits" : "; n switches, q quits");
    if (page.height() <= size.rows || owner_rows <= 1) return page;
  }
}

Page TopFrame::lay_out(const Table& processes, std::optional<std::size_t> width, std::size_t owner_rows,
                       std::string_view hint) const {
  Page page{width};
  page.line(
      fmt::format("{}, at {}{}", describe_program(report_.end->process()), format_duration(report_.end->time()), hint),
      Page::Tone::strong);
  add_part(page, processes);
  for (const DeviceMemory& device : report_.devices) add_device(page, device, width);
  if (heap_table_.rows.empty()) page.heading("Nothing has been allocated yet.", Page::Tone::plain);
  add_part(page, first_rows(heap_table_, std::max<std::size_t>(owner_rows, 2)));
  add_part(page, first_rows(library_table_, std::max<std::size_t>(owner_rows, 2)));
  add_part(page, finding_table_);
  add_part(page, first_rows(owner_table_, owner_rows));
  add_part(page, first_rows(cache_table_, owner_rows / 2));
  add_part(page, first_rows(call_table_, owner_rows / 2));
  return page;
}

}  // namespace tidemark::command
