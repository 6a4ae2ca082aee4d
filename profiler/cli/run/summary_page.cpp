#include "cli/run/summary_page.hpp"

#include <algorithm>
#include <filesystem>
#include <string>
#include <system_error>
#include <tuple>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tidemark/units.hpp"

#include "analysis/report/finding_table.hpp"
#include "analysis/report/wording.hpp"
#include "cli/run/run_folder.hpp"

namespace tidemark::launcher {
namespace {

using command::Page;
using command::shell_word;
using command::Table;
using recording::MergedFindings;
using recording::process_name;

/// From the working folder, if the file is in that.
std::string shown_path(const std::filesystem::path& file) {
  std::error_code unknown;
  const std::string near = std::filesystem::proximate(file, unknown);
  if (near.empty() || near.starts_with("..")) return file;
  return near.starts_with('-') ? "./" + near : near;
}

/// What the names of all a run's recordings begin and end with.
struct RecordingPattern {
  explicit RecordingPattern(const std::filesystem::path& record)
      : folder{record.parent_path()}, head{record.stem()}, tail{record.extension()} {
    head.erase(std::min(head.find("%p"), head.size()));
    if (tail.find("%p") != std::string::npos) tail.clear();
  }

  /// For a shell.
  std::string pattern() const {
    std::string start = shown_path(folder / (head + "*"));
    start.pop_back();
    return shell_word(start) + "*" + shell_word(tail);
  }

  std::size_t count_files() const {
    std::error_code unknown;
    return static_cast<std::size_t>(std::ranges::count_if(
        std::filesystem::directory_iterator{folder, unknown}, [&](const std::filesystem::path& file) {
          return file.filename().native().starts_with(head) && file.native().ends_with(tail);
        }));
  }

  std::filesystem::path folder;
  std::string head;
  std::string tail;
};

void add_fact(Page& page, std::string_view title, std::string_view text, Page::Tone tone = Page::Tone::plain) {
  page.line(fmt::format("  {:<14}{}", title, text), tone);
}

void add_holders(Page& page, std::string_view title, const std::vector<ProcessSummary::Holder>& holders,
                 const char* remark) {
  std::vector<std::string> parts;
  parts.reserve(holders.size());
  for (const auto& [name, bytes] : holders) parts.push_back(command::shorten(name, 32) + " " + format_size(bytes));
  if (!parts.empty()) add_fact(page, title, fmt::format("{}{}", fmt::join(parts, ", "), remark));
}

void add_peak(Page& page, const ProcessSummary::Peak& peak, std::string_view whose) {
  add_fact(page, "Peak", fmt::format("{}{}{} on {}", format_size(peak.bytes), peak.step, whose, peak.description));
  if (!peak.categories.empty()) add_fact(page, "By category", peak.categories);
  add_holders(page, "By library", peak.libraries, "");
  add_holders(page, "By label", peak.labels, peak.is_recorded ? "" : ", at the fullest moment on record");
  add_fact(page, "Unattributed", command::size_or_unavailable(peak.unattributed));
}

/// The fullest few, in order of rank.
void add_processes(Page& page, const RunSummary& summary) {
  std::vector<const ProcessSummary*> shown;
  shown.reserve(summary.fullest.size());
  for (const ProcessSummary& outcome : summary.fullest) shown.push_back(&outcome);
  std::ranges::sort(shown, {},
                    [](const ProcessSummary* one) { return std::tuple{one->process.rank, one->process.process}; });

  Table table{.columns = {{"rank"}, {"process"}, {"device", true}, {"peak"}, {"unattributed"}, {"recording", true}}};
  for (const ProcessSummary* outcome : shown) {
    const auto& [process, rank, recording] = outcome->process;
    const ProcessSummary::Peak peak =
        outcome->peaks.empty() ? ProcessSummary::Peak{.device = "-"} : outcome->peaks.front();
    table.rows.push_back(
        {{rank ? std::to_string(*rank) : "", std::to_string(process), peak.device,
          outcome->is_read ? format_size(peak.bytes) : "unavailable", command::size_or_unavailable(peak.unattributed),
          std::filesystem::path{recording}.filename().native()}});
  }
  if (summary.active > shown.size()) {
    table.rows.back().notes.push_back(
        fmt::format("and {} more, none higher", format_count(summary.active - shown.size())));
  }
  page.table(table);
  page.line("");
}

void add_merged_findings(Page& page, const RunSummary& summary) {
  const std::vector<MergedFindings::Entry> entries = summary.findings.entries();
  if (entries.empty()) {
    add_fact(page, "Findings", std::ranges::any_of(summary.fullest, &ProcessSummary::is_read) ? "none" : "unavailable");
    return;
  }
  page.heading("  Findings", Page::Tone::warning);
  page.table(command::merged_finding_table(entries, summary.active > 1));
  page.line("");
}

void add_caveats(Page& page, const RunSummary& summary) {
  for (const auto& [text, processes] : summary.caveats.entries()) {
    add_fact(page, "Note", fmt::format("{}: {}", processes.name(), text), Page::Tone::warning);
  }
}

/// The recording of the process with the first finding, or else of the one with the highest peak. Empty if there is
/// none.
std::filesystem::path recording_to_read(const RunSummary& summary) {
  const std::vector<MergedFindings::Entry> findings = summary.findings.entries();
  std::filesystem::path chosen;
  for (const ProcessSummary& outcome : summary.fullest) {
    if (outcome.process.recording.empty()) continue;
    const bool has_finding = !findings.empty() && findings.front().processes.first.process == outcome.process.process;
    if (chosen.empty() || has_finding) chosen = outcome.process.recording;
  }
  return chosen;
}

void add_next_steps(Page& page, const RunSummary& summary, const Plan& plan) {
  const std::filesystem::path recording = recording_to_read(summary);
  if (recording.empty()) return;

  const std::string file = shell_word(shown_path(recording));
  const RecordingPattern family{plan.record.value_or(recording.parent_path() / RunFolder::recording_name)};
  if (summary.recordings == 1) {
    add_fact(page, "Recorded in", file);
  } else {
    const std::size_t others = std::max(family.count_files(), summary.recordings) - summary.recordings;
    add_fact(
        page, "Recorded in",
        fmt::format("{} files, {}{}", format_count(summary.recordings), family.pattern(),
                    others == 0 ? "" : fmt::format(", which also matches {} not from this run", format_count(others))));
  }
  add_fact(page, "Next", "tidemark view " + (summary.recordings == 1 ? file : family.pattern()));
  if (summary.recordings > 1 && summary.active > 1) add_fact(page, "", "tidemark report " + family.pattern());
  add_fact(page, "", "tidemark report " + file);
  if (plan.record) return;
  add_fact(page, "Another time",
           fmt::format("--record FILE keeps recordings for good{}",
                       plan.metrics ? "" : ", and --metrics 9464 serves Prometheus"));
}

std::string why_nothing(const RunSummary& summary, const Plan& plan) {
  if (!plan.cannot_watch_reason.empty()) return plan.cannot_watch_reason;
  // A process that could not be watched has printed why, and its recording looks like an idle process's.
  return summary.idle > 0 ? "the command allocated no GPU memory, or could not be watched"
                          : "the command did not use CUDA, or there is no GPU";
}

}  // namespace

Page summary_page(const RunSummary& summary, const Plan& plan) {
  Page page;
  if (summary.active == 0) {
    page.line("tidemark: nothing was seen: " + why_nothing(summary, plan));
    return page;
  }

  const ProcessSummary& fullest = summary.fullest.front();
  if (summary.active == 1) {
    page.line("tidemark: " + (fullest.is_read ? fullest.program : process_name(fullest.process)), Page::Tone::strong);
    for (const ProcessSummary::Peak& peak : fullest.peaks) add_peak(page, peak, "");
  } else {
    page.line(fmt::format("tidemark: {} processes", format_count(summary.active)), Page::Tone::strong);
    add_processes(page, summary);
    if (!fullest.peaks.empty()) add_peak(page, fullest.peaks.front(), " in " + process_name(fullest.process));
  }
  if (fullest.peaks.empty()) add_fact(page, "Peak", fullest.is_read ? "no device memory is on record" : "unavailable");
  if (!fullest.kernels.empty()) {
    add_fact(page, "Kernels",
             (summary.active > 1 ? "in " + process_name(fullest.process) + ", " : "") + fullest.kernels);
  }
  if (const recording::RankVerdict verdict = summary.peaks.verdict(); verdict.compared > 1) {
    add_fact(page, "Ranks", verdict.describe(), verdict.outlier ? Page::Tone::warning : Page::Tone::plain);
  }
  add_merged_findings(page, summary);
  add_caveats(page, summary);
  add_next_steps(page, summary, plan);
  return page;
}

}  // namespace tidemark::launcher
