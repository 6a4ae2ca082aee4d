#include "tidemark/recording/report.hpp"

#include "analysis/report/json.hpp"
#include "analysis/report/text.hpp"
#include "cli/output.hpp"
#include "cli/subcommands.hpp"

namespace tidemark::command {

ExitStatus run_report(const ReportArguments& arguments) {
  const auto report = recording::Report::read(arguments.target);
  if (arguments.json) {
    print_line(to_text(report_json(report), 2));
  } else {
    report_page(report).print();
  }
  return success;
}

}  // namespace tidemark::command
