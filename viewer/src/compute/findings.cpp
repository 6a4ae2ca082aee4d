#include "compute/findings.hpp"

#include <ranges>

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

std::vector<FindingRow> finding_rows(const recording::Report& report) {
  std::vector<FindingRow> rows;
  rows.reserve(report.findings.size());
  for (const recording::Finding& finding : report.findings) {
    const std::string more = finding.omitted == 0 ? "" : fmt::format("; and {} more", format_count(finding.omitted));
    rows.push_back({.title = finding.kind->title,
                    .is_error = finding.kind->severity == FindingKind::Severity::error,
                    .what = printable(finding.what),
                    .detail = printable(finding.detail) + more,
                    .held_by = printable(finding.held_by),
                    .site = finding.site ? std::optional{site_text(*finding.site)} : std::nullopt,
                    .screen = screen_for(finding.kind->topic),
                    .heap = finding.heap,
                    .time = finding.time});
    for (const std::string& sentence : finding.advice) rows.back().advice.push_back(printable(sentence));
  }
  return rows;
}

LeakRow leak_row(LeakRow::Verdict verdict, const recording::Report::Leftover& left) {
  LeakRow row{.verdict = verdict,
              .site = site_text(left.owner.site),
              .heap = left.heap,
              .bytes = static_cast<std::uint64_t>(left.owner.bytes),
              .evidence = counted(static_cast<std::uint64_t>(left.owner.blocks), "block") + " never freed"};
  if (!left.growth) return row;
  row.evidence = left.growth->rate();
  row.when = left.growth->when;
  if (!left.growth->doubt.empty()) row.notes.push_back(printable(left.growth->doubt));
  if (const auto& holder = left.growth->holder) {
    row.held_by = printable(recording::describe(*holder));
    for (const auto line : std::views::split(holder->chain, '\n'))
      row.notes.push_back(printable({line.begin(), line.end()}));
  }
  return row;
}

std::string doubt_of(const recording::Report& report) {
  if (report.unwatched_bytes > 0) {
    return fmt::format("A framework has reserved {} that was not watched, so a leak of tensors would not show.",
                       format_size(report.unwatched_bytes));
  }
  if (report.ledger_stopped) return "The driver's calls stopped being seen before the end.";
  if (!report.unclear.empty()) return "Some memory grew steadily, and may or may not leak. Screen 8 has it.";
  return report.status.truncated ? "The recording stops before the program's end." : "";
}

}  // namespace

Diagnosis diagnosis_of(const History& history, const Shared<HeapModel>& latest,
                       const recording::Source::Status& status) {
  const recording::Report report{history, latest, status};
  Diagnosis diagnosis{.findings = finding_rows(report), .doubt = doubt_of(report)};
  const auto add = [&](LeakRow::Verdict verdict, const std::vector<recording::Report::Leftover>& list) {
    for (const auto& left : list) diagnosis.leaks.push_back(leak_row(verdict, left));
  };
  // Before the end, that list has all that is live.
  if (report.reaches_end()) add(LeakRow::Verdict::leak, report.leaks);
  add(LeakRow::Verdict::growing, report.growing);
  add(LeakRow::Verdict::unclear, report.unclear);
  return diagnosis;
}

}  // namespace tidemark::viewer
