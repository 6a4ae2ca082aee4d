#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

// The subcommands that read a recording or a running program. Each prints its result, and throws InvalidInput for what
// is wrong with its arguments or its input. A `target` is a file, a socket or a process id.
namespace tidemark::command {

enum ExitStatus : std::uint8_t { success = 0, failure = 1, bad_input = 2 };

struct ReportArguments {
  std::vector<std::string> targets;  ///< at least one
  bool json = false;
  std::optional<std::string> html;
};
ExitStatus run_report(const ReportArguments& arguments);

struct DiffArguments {
  std::string before;
  std::string after;
  bool json = false;
};
ExitStatus run_diff(const DiffArguments& arguments);

struct CheckArguments {
  std::string target;
  std::optional<std::string> max_peak;
  bool no_leaks = false;
  bool no_overflow = false;
  std::vector<std::string> allowed;
};
ExitStatus run_check(const CheckArguments& arguments);

struct ExportArguments {
  std::string target;
  std::string output;
  std::optional<std::string> format;
  std::optional<std::string> device;
};
ExitStatus run_export(const ExportArguments& arguments);

struct TopArguments {
  std::optional<std::string> target;
  std::chrono::duration<double> interval{1};
  bool once = false;
};
ExitStatus run_top(const TopArguments& arguments);

struct RunArguments {
  std::optional<std::string> record;
  std::optional<std::string> record_limit;
  std::optional<std::string> metrics;
  bool kernels = false;
  bool stacks = false;
  bool allocator = false;
  std::optional<std::string> overflow;
  std::span<char*> command;  ///< the end of main's arguments, so a null follows it
};
/// It ends as the command does, and so does not return if a signal killed that.
ExitStatus run_launcher(const RunArguments& arguments);

struct KernelsArguments {
  std::string state;  ///< "on" or "off"
  std::vector<std::string> targets;
};
ExitStatus run_kernels(const KernelsArguments& arguments);

/// The words after `tidemark`, beginning with the subcommand's name.
using Words = std::span<char*>;

// Each reads its words into the arguments above, and runs.
ExitStatus report_main(Words words);
ExitStatus diff_main(Words words);
ExitStatus check_main(Words words);
ExitStatus export_main(Words words);
ExitStatus top_main(Words words);
ExitStatus run_main(Words words);
ExitStatus kernels_main(Words words);

}  // namespace tidemark::command
