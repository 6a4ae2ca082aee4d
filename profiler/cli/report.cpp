#include "tidemark/recording/report.hpp"

#include <cstdio>
#include <optional>
#include <string>

#include "tidemark/error.hpp"
#include "tidemark/recording/snapshot_file.hpp"
#include "tidemark/units.hpp"

#include "analysis/report/html.hpp"
#include "analysis/report/job.hpp"
#include "analysis/report/json.hpp"
#include "analysis/report/text.hpp"
#include "cli/output.hpp"
#include "cli/subcommands.hpp"

namespace tidemark::command {
namespace {

/// In `--html rank*.pickle`, the first input has become the output.
void refuse_to_overwrite_snapshot(const std::string& output) {
  try {
    if (output == "-" || !recording::is_snapshot_file(output)) return;
  } catch (const InvalidInput&) {  // NOLINT(bugprone-empty-catch): a checkpoint or an archive is no less worth keeping
  }
  throw InvalidInput{quote(output) + " is a pickle or an archive: choose another output"};
}

void write_html(const std::string& output, const std::string& target, const JobReport* job) {
  const recording::Source source{target};
  const std::string page = report_html(recording::Report::read(source), source.history(), job);
  write_output(output, [&](std::FILE* file) { std::fwrite(page.data(), 1, page.size(), file); });
}

void print_report(const recording::Report& report, bool as_json) {
  if (as_json) return print_line(to_text(report_json(report), 2));
  report_page(report).print();
}

void print_job(const JobReport& job, bool as_json) {
  if (!as_json) return job_page(job).print();
  Json json = job_json(job);
  json["detail"] = report_json(recording::Report::read(job.most_telling().recording));
  print_line(to_text(json, 2));
}

}  // namespace

ExitStatus run_report(const ReportArguments& arguments) {
  const auto& [targets, json, html] = arguments;
  if (html) {
    check_output(*html, targets);
    refuse_to_overwrite_snapshot(*html);
  }
  const auto job = targets.size() > 1 ? std::optional{JobReport{targets}} : std::nullopt;
  if (html) {
    write_html(*html, job ? job->most_telling().recording : targets.front(), job ? &*job : nullptr);
  } else if (job) {
    print_job(*job, json);
  } else {
    print_report(recording::Report::read(targets.front()), json);
  }
  return success;
}

}  // namespace tidemark::command
