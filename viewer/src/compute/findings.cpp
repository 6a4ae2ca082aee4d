#include "compute/findings.hpp"

#include <fmt/format.h>

#include "tidemark/recording/report.hpp"

namespace tidemark::viewer {
namespace {

using recording::FindingKind;

ScreenId screen_for(FindingKind::Topic topic) {
  switch (topic) {
    case FindingKind::Topic::owners:
      return ScreenId::leaks;
    case FindingKind::Topic::locality:
      return ScreenId::locality;
    case FindingKind::Topic::calls:
      return ScreenId::calls;
    case FindingKind::Topic::timeline:
      break;
  }
  return ScreenId::timeline;
}

}  // namespace

std::vector<FindingRow> finding_rows(const History& history, const Shared<HeapModel>& latest,
                                     const recording::Source::Status& status) {
  const recording::Report report{history, latest, status};
  std::vector<FindingRow> rows;
  rows.reserve(report.findings.size());
  for (const recording::Finding& finding : report.findings) {
    const std::string more = finding.omitted == 0 ? "" : fmt::format("; and {} more", format_count(finding.omitted));
    rows.push_back({.title = finding.kind->title,
                    .is_error = finding.kind->severity == FindingKind::Severity::error,
                    .what = printable(finding.what),
                    .detail = printable(finding.detail) + more,
                    .site = finding.site ? std::optional{site_text(*finding.site)} : std::nullopt,
                    .screen = screen_for(finding.kind->topic),
                    .heap = finding.heap,
                    .time = finding.time});
  }
  return rows;
}

}  // namespace tidemark::viewer
