#include "analysis/report/job.hpp"

#include <algorithm>
#include <filesystem>
#include <set>
#include <system_error>
#include <tuple>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

#include "analysis/report/finding_table.hpp"
#include "analysis/report/tables.hpp"
#include "analysis/report/wording.hpp"

namespace tidemark::command {

using namespace recording;

namespace {

constexpr std::size_t job_process_rows = 16;
constexpr std::size_t job_line_rows = 5;

/// One that counted twice would move the median.
void refuse_repeats(std::span<const std::string> targets) {
  std::set<std::filesystem::path> seen;
  for (const std::string& target : targets) {
    std::error_code unknown;
    const std::filesystem::path file = std::filesystem::canonical(target, unknown);
    if (!seen.insert(unknown ? std::filesystem::path{target} : file).second)
      throw InvalidInput{quote(target) + " is named twice"};
  }
}

Table job_process_table(const JobReport& job) {
  Table table{.columns = {{"process", true},
                          {"peak"},
                          {"against the median"},
                          {"findings"},
                          {"device", true},
                          {"machine", true},
                          {"recording", true}}};
  for (const auto& [identity, machine, device, peak, finding_count] : job.processes) {
    table.rows.push_back(
        {{process_name(identity), format_size(peak),
          device.empty() ? "-" : size_change(static_cast<std::int64_t>(peak - job.verdict.median)),
          format_count(finding_count), device, machine, std::filesystem::path{identity.recording}.filename()}});
  }
  keep_first(table, job_process_rows);
  return table;
}

Json identity_json(const ProcessIdentity& identity) {
  return {{"name", process_name(identity)},
          {"rank", or_null(identity.rank)},
          {"id", identity.process},
          {"recording", identity.recording}};
}

Json outlier_json(const RankVerdict::Outlier& outlier) {
  Json json = identity_json(outlier.process);
  json.update({{"peak_live_bytes", outlier.peak},
               {"others_median_bytes", outlier.others_median},
               {"excess_bytes", outlier.excess()},
               {"alike", outlier.alike},
               {"compared_with", process_name(outlier.typical)},
               {"lines", Json::array()}});
  for (const Owner& line : outlier.lines) json["lines"].push_back(owner_json(line));
  return json;
}

}  // namespace

JobReport::JobReport(std::span<const std::string> targets) {
  if (targets.size() > RankPeaks::max_processes) {
    throw InvalidInput{fmt::format("one report covers at most {} recordings", format_count(RankPeaks::max_processes))};
  }
  refuse_repeats(targets);
  RankPeaks peaks;
  MergedFindings merged_findings;
  MergedCaveats merged_caveats;
  std::uint64_t highest = 0;
  for (const std::string& target : targets) {
    const Report report = Report::read(target);
    const recording::Process& process = report.end->process();
    const ProcessIdentity identity{process.id, process.rank, target};
    const std::uint64_t peak = report.peak_live_bytes();
    if (processes.empty() || peak > highest) std::tie(highest, program) = std::pair{peak, title_of(report)};
    processes.push_back({identity, shorten(process.machine, 64),
                         report.peaks.empty() ? "" : shorten(report.peaks.front().device, 64), peak,
                         report.findings.size()});
    peaks.add(identity, peak, lines_at_peak(report.peaks));
    for (const Finding& finding : report.findings) merged_findings.add(finding, identity);
    if (const std::string caveat = describe_caveat(report); !caveat.empty()) merged_caveats.add(caveat, identity);
  }
  std::ranges::stable_sort(processes, {}, [](const Process& one) { return std::tuple{~one.peak, one.identity.rank}; });
  verdict = peaks.verdict();
  findings = merged_findings.entries();
  for (const auto& [text, affected] : merged_caveats.entries()) caveats.push_back(affected.name() + ": " + text);
}

const ProcessIdentity& JobReport::most_telling() const {
  if (verdict.outlier && verdict.outlier->excess() > 0) return verdict.outlier->process;
  return findings.empty() ? processes.front().identity : findings.front().processes.first;
}

Page job_page(const JobReport& job) {
  Page page;
  page.field("Job", fmt::format("{}, in {}", job.program, counted(job.processes.size(), "recording")));
  page.field("Ranks", job.verdict.describe(), job.verdict.outlier ? Page::Tone::warning : Page::Tone::plain);
  for (const std::string& caveat : job.caveats) page.field("Note", caveat, Page::Tone::warning);

  page.heading(job.findings.empty() ? "Findings: none" : "Look here first",
               job.findings.empty() ? Page::Tone::strong : Page::Tone::warning);
  page.table(merged_finding_table(job.findings, true));
  if (const auto& outlier = job.verdict.outlier; outlier && !outlier->lines.empty()) {
    page.heading(fmt::format("What {} has at its peak, against {}", process_name(outlier->process),
                             process_name(outlier->typical)));
    Table table = table_of_sites({{"difference"}});
    for (const Owner& line : outlier->lines) add_site(table, {size_change(line.bytes)}, line.site);
    keep_first(table, job_line_rows);
    page.table(table);
  }
  page.heading("Peaks, the highest first");
  page.table(job_process_table(job));
  page.line("");
  page.field("Next", "tidemark report " + shell_word(job.most_telling().recording));
  return page;
}

Json job_json(const JobReport& job) {
  Json findings = Json::array();
  for (const auto& [finding, processes, least_bytes] : job.findings) {
    findings.emplace_back(finding_json(finding, {}))
        .update({{"processes", processes.name()},
                 {"process_count", processes.count},
                 {"recording", processes.first.recording}});
  }
  Json processes = Json::array();
  for (const JobReport::Process& process : job.processes) {
    processes.emplace_back(identity_json(process.identity))
        .update({{"machine", process.machine},
                 {"device", process.device.empty() ? Json{} : Json(process.device)},
                 {"peak_live_bytes", process.peak},
                 {"finding_count", process.finding_count}});
  }
  return {{"process_count", job.processes.size()},
          {"verdict", job.verdict.describe()},
          {"median_peak_bytes", job.verdict.median},
          {"outlier", job.verdict.outlier ? outlier_json(*job.verdict.outlier) : Json{}},
          {"caveats", job.caveats},
          {"findings", std::move(findings)},
          {"processes", std::move(processes)},
          {"detail_of", process_name(job.most_telling())}};
}

}  // namespace tidemark::command
