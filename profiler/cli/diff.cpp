#include "analysis/report/diff.hpp"

#include "cli/output.hpp"
#include "cli/subcommands.hpp"

namespace tidemark::command {

ExitStatus run_diff(const DiffArguments& arguments) {
  const auto before = recording::Report::read(arguments.before);
  const auto after = recording::Report::read(arguments.after);
  if (arguments.json) {
    print_line(to_text(diff_json(before, after), 2));
  } else {
    diff_page(before, after).print();
  }
  return success;
}

}  // namespace tidemark::command
