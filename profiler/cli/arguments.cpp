#include <CLI/CLI.hpp>

#include "cli/subcommands.hpp"

namespace tidemark::command {
namespace {

constexpr const char* target_help =
    "A recording or a PyTorch snapshot; or a process id or socket, for a running program as it is now";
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

/// How many of the words are the subcommand's own. The rest, after any "--", are a command and must not be parsed.
std::size_t count_own_words(const CLI::App& app, Words words) {
  std::size_t count = 1;
  while (count < words.size() && words[count][0] == '-' && words[count] != std::string_view{"--"}) {
    const CLI::Option* const option = app.get_option_no_throw(words[count++]);
    const bool takes_value = option != nullptr && option->get_items_expected() > 0;
    if (takes_value && count < words.size() && words[count] != std::string_view{"--"}) ++count;
  }
  return count;
}

}  // namespace

ExitStatus report_main(Words words) {
  ReportArguments arguments;
  CLI::App app{
      "Name the lines behind a program's peak, leaks, OOMs and misplaced memory, and show its hit rates and "
      "slowest calls."};
  app.add_option("FILE", arguments.targets, target_help)->required()->type_name("");
  CLI::Option* const json = app.add_flag("--json", arguments.json, json_help);
  add_text(app, "--html", "OUT", arguments.html, "Write one page for a browser instead; - for standard output")
      ->excludes(json);
  app.footer("Several recordings, such as those of a job's ranks, give one report that says which stands out.");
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
  CLI::App app{"Fail if a recorded program used too much memory, leaked or overflowed."};
  add_input(app, "FILE", arguments.target, "A recording");
  add_text(app, "--max-peak", "SIZE", arguments.max_peak, "The most that may be live on one device: 12GiB, or bytes");
  app.add_flag("--no-leaks", arguments.no_leaks,
               "Fail on what `tidemark report` lists as a leak, in any kind of memory");
  app.add_option(
         "--allow", arguments.allowed,
         "An owner that may leak: FILE:LINE, a file, a function, a label, scopes or a holder. It may be repeated")
      ->allow_extra_args(false)
      ->type_name("OWNER");
  app.add_flag("--no-overflow", arguments.no_overflow, "Fail if any device memory went to the host for lack of room");
  app.footer("Exit status: 0 if all is well, 1 for a breach or a recording that cannot rule one out, 2 for bad input.");
  return parse_and_run(app, words, arguments, run_check);
}

ExitStatus export_main(Words words) {
  ExportArguments arguments;
  CLI::App app{
      "Write a recording as a trace for Perfetto, a snapshot for PyTorch's memory_viz, or the CSV that `tidemark "
      "replay` reads."};
  add_input(app, "FILE", arguments.target, "A recording");
  app.add_option("-o,--output", arguments.output, "Where to write; - for standard output")
      ->required()
      ->type_name("OUT");
  add_text(app, "--format", "NAME", arguments.format,
           "perfetto, csv or snapshot; by default, as OUT ends in .json, .csv or .pickle");
  add_text(app, "--device", "NAME", arguments.device, "Whose blocks go in the CSV; by default the fullest device's");
  return parse_and_run(app, words, arguments, run_export);
}

ExitStatus kernels_main(Words words) {
  KernelsArguments arguments;
  CLI::App app{"Switch the tracing of kernels, copies and memsets on or off in a running program."};
  app.add_option("STATE", arguments.state, "Whether to trace")->required()->check(CLI::IsMember({"on", "off"}));
  app.add_option("TARGET", arguments.targets,
                 "Process ids or sockets. The id of a `tidemark run` means all its processes")
      ->required()
      ->type_name("");
  return parse_and_run(app, words, arguments, run_kernels);
}

ExitStatus top_main(Words words) {
  TopArguments arguments;
  CLI::App app{"Watch the memory of a running program. Press n for a run's next process, and q to leave."};
  add_text(app, "TARGET", "", arguments.target,
           "A process id, a launcher's too, or a socket; by default the only program or run");
  app.add_option_function<double>(
         "--interval", [&](double seconds) { arguments.interval = std::chrono::duration<double>{seconds}; },
         "The time between frames; by default 1")
      ->type_name("SECONDS");
  app.add_flag("--once", arguments.once, "Print one frame and leave");
  return parse_and_run(app, words, arguments, run_top);
}

ExitStatus run_main(Words words) {
  RunArguments arguments;
  CLI::App app{"Run a command unchanged, watch the GPU memory of all its processes, and sum up on standard error."};
  app.usage("tidemark run [OPTIONS] -- COMMAND [ARGUMENTS]");
  add_text(app, "--record", "FILE", arguments.record, "Keep a recording. Ranks get names such as run.rank3.tidemark");
  add_text(app, "--record-limit", "SIZE", arguments.record_limit, "The most that each may take; by default 256MiB");
  add_text(app, "--metrics", "ADDRESS", arguments.metrics, "Serve every process's metrics on PORT or HOST:PORT");
  app.add_flag("--kernels", arguments.kernels, "Time kernels, copies and memsets on the device");
  app.add_flag("--stacks", arguments.stacks, "Note each allocation's native stack");
  app.add_flag("--allocator", arguments.allocator, "Have PyTorch and CuPy use Tidemark's allocator");
  add_text(app, "--overflow", "SIZE", arguments.overflow,
           "Let that allocator keep this much on the host, in place of an OOM");
  app.footer("The exit status is the command's; 126 or 127 if it cannot be started, and 2 for bad options.");

  const Words own = words.first(count_own_words(app, words));
  arguments.command = words.subspan(own.size());
  if (!arguments.command.empty() && arguments.command[0] == std::string_view{"--"}) {
    arguments.command = arguments.command.subspan(1);
  }
  return parse_and_run(app, own, arguments, run_launcher);
}

}  // namespace tidemark::command
