#include <CLI/CLI.hpp>

#include "command/subcommands.hpp"

namespace tidemark::command {
namespace {

constexpr const char* target_help = "A recording; or a process id or socket, for a running program as it is now";
constexpr const char* json_help = "Print one JSON object instead";

/// CLI11 would read an empty value as no flag at all, so that `--max-peak "$UNSET"` checked nothing.
CLI::Option* add_text(CLI::App& app, const char* flag, const char* type, std::optional<std::string>& value,
                      const char* help) {
  const auto keep = [&value](const std::string& text) { value = text; };
  return app.add_option_function<std::string>(flag, keep, help)->type_name(type);
}

void add_input(CLI::App& app, const char* name, std::string& value, const char* help) {
  app.add_option(name, value, help)->required()->type_name("");
}

/// `arguments` is what the app's options fill in.
template <class Arguments>
ExitStatus parse_and_run(CLI::App& app, Words words, const Arguments& arguments, ExitStatus (*run)(const Arguments&)) {
  app.name(std::string{"tidemark "} + words[0]);
  try {
    app.parse(static_cast<int>(words.size()), words.data());
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? success : bad_input;
  }
  return run(arguments);
}

}  // namespace

ExitStatus report_main(Words words) {
  ReportArguments arguments;
  CLI::App app{
      "Name the lines behind a program's peak, leaks, OOMs and misplaced memory, and show its hit rates and "
      "slowest calls."};
  add_input(app, "FILE", arguments.target, target_help);
  app.add_flag("--json", arguments.json, json_help);
  return parse_and_run(app, words, arguments, run_report);
}

ExitStatus diff_main(Words words) {
  DiffArguments arguments;
  CLI::App app{"Show how peaks, leaks, hit rates and calls changed from one recording to another."};
  add_input(app, "A", arguments.before, "The recording to compare with");
  add_input(app, "B", arguments.after, "The new recording");
  app.add_flag("--json", arguments.json, json_help);
  return parse_and_run(app, words, arguments, run_diff);
}

ExitStatus check_main(Words words) {
  CheckArguments arguments;
  CLI::App app{"Fail if a recorded program used too much memory or leaked."};
  add_input(app, "FILE", arguments.target, "A recording");
  add_text(app, "--max-peak", "SIZE", arguments.max_peak, "The most that may be live on one device: 12GiB, or bytes");
  app.add_flag("--no-leaks", arguments.no_leaks, "No block of any kind may be live at the end");
  app.footer("Exit status: 0 if all is well, 1 for a breach or a recording that cannot rule one out, 2 for bad input.");
  return parse_and_run(app, words, arguments, run_check);
}

ExitStatus export_main(Words words) {
  ExportArguments arguments;
  CLI::App app{"Write a recording as a trace for Perfetto, or as the CSV that `tidemark replay` reads."};
  add_input(app, "FILE", arguments.target, "A recording");
  app.add_option("-o,--output", arguments.output, "Where to write; - for standard output")
      ->required()
      ->type_name("OUT");
  add_text(app, "--format", "NAME", arguments.format, "perfetto or csv; by default, as OUT ends in .json or .csv");
  add_text(app, "--device", "NAME", arguments.device, "Whose blocks go in the CSV; by default the fullest device's");
  return parse_and_run(app, words, arguments, run_export);
}

ExitStatus top_main(Words words) {
  TopArguments arguments;
  CLI::App app{"Watch the memory of a running program. Press q to leave."};
  add_text(app, "TARGET", "", arguments.target, "A process id or socket; by default the only program that is running");
  app.add_option_function<double>(
         "--interval", [&](double seconds) { arguments.interval = std::chrono::duration<double>{seconds}; },
         "The time between frames; by default 1")
      ->type_name("SECONDS");
  app.add_flag("--once", arguments.once, "Print one frame and leave");
  return parse_and_run(app, words, arguments, run_top);
}

}  // namespace tidemark::command
