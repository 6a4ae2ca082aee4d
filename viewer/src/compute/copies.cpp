#include "compute/copies.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

namespace tidemark::viewer {
namespace {

/// Empty for an activity that is not a copy.
std::string_view direction_of(recording::Activity::Kind kind) {
  using enum recording::Activity::Kind;
  if (kind == upload) return "upload";
  if (kind == download) return "download";
  return kind == peer_copy ? "peer" : "";
}

}  // namespace

CopyLog copy_log_of(const History& history, std::uint64_t /*edition*/) {
  CopyLog log;
  std::map<std::tuple<recording::Site, std::string_view, recording::TextId, recording::TextId>, std::size_t> lines;
  history.replay([&](const recording::Event& event, const HeapModel& model) {
    const auto* copy = std::get_if<recording::Activity>(&event.body);
    if (copy == nullptr) return;
    const std::string_view direction = direction_of(copy->kind);
    if (direction.empty()) return;

    const recording::Site site = recording::site_of(model, copy->origin);
    const auto [entry, fresh] = lines.try_emplace({site, direction, copy->name, copy->device}, log.lines.size());
    if (fresh) {
      log.lines.push_back(
          {{site_text(site), direction, printable(model.text(copy->name)), printable(model.text(copy->device))}});
    }
    CopyLog::Line& line = log.lines[entry->second];
    CopyRow::Total& total = line.row.total;
    total = {event.time, total.count + 1, total.bytes + copy->bytes, total.seconds + seconds(copy->duration)};
    line.totals.push_back(total);
  });
  return log;
}

std::uint64_t edition_for(std::uint64_t events, bool growing) {
  return growing ? static_cast<std::uint64_t>(std::log1p(static_cast<double>(events)) / std::log(1.05)) : UINT64_MAX;
}

std::vector<CopyRow> copies_until(const CopyLog& log, Time time) {
  std::vector<CopyRow> rows;
  for (const CopyLog::Line& line : log.lines) {
    const auto after = std::ranges::upper_bound(line.totals, time, {}, &CopyRow::Total::until);
    if (after != line.totals.begin()) rows.emplace_back(line.row).total = *(after - 1);
  }
  std::ranges::stable_sort(rows, std::greater{}, [](const CopyRow& row) { return row.total.bytes; });
  return rows;
}

}  // namespace tidemark::viewer
