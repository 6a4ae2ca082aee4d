#include "cli/run/plan.hpp"

#include <string_view>
#include <system_error>

#include <fmt/format.h>
#include <unistd.h>

#include "tidemark/environment.hpp"
#include "tidemark/units.hpp"

#include "base/run_names.hpp"
#include "cli/run/run_folder.hpp"
#include "recorder/recording_file.hpp"

namespace tidemark::launcher {
namespace {

constexpr const char* allocator_variable = "TIDEMARK_ALLOCATOR";
constexpr const char* metrics_variable = "TIDEMARK_METRICS";
constexpr const char* overflow_variable = "TIDEMARK_OVERFLOW";
constexpr const char* record_variable = "TIDEMARK_RECORD";
constexpr const char* limit_variable = "TIDEMARK_RECORD_LIMIT";

// For each process. The summary has to read it all, so these bound the wait for that as well as the disk.
constexpr std::size_t kept_limit = 256_MiB;
constexpr std::size_t passing_limit = 16_MiB;

/// Reads the flag, or failing that the variable, and names whichever it was in any InvalidInput.
auto from_flag(const char* flag, const std::optional<std::string>& text, const char* variable, const auto& parse) {
  if (!text) return from_environment(variable, parse);
  try {
    return std::optional{parse(*text)};
  } catch (const InvalidInput& error) {
    throw InvalidInput{fmt::format("{}: {}", flag, error.what())};
  }
}

std::filesystem::path parse_recording(std::string_view text) {
  const std::filesystem::path asked{text};
  if (!asked.has_filename()) throw InvalidInput{quote(text) + " does not name a file"};
  // Only a process that inherits the launcher's rank has a file name that is known in advance. Other processes skip
  // names that are taken.
  events::RecordingFile::check_path(run::recording_name(asked, run::rank_from_environment(), 1));
  return std::filesystem::absolute(asked);
}

std::size_t parse_limit(std::string_view text) { return events::RecordingFile::checked_limit(parse_size(text)); }

/// By the file's name, as a `tidemark run` further out may be another installation's.
bool is_another_tool(const std::optional<std::string>& given, const std::filesystem::path& library) {
  return given && std::filesystem::path{*given}.filename() != library.filename();
}

bool starts_python(const char* command) {
  const std::string name = std::filesystem::path{command}.filename();
  return name.starts_with("python") || name == "torchrun" || name.ends_with(".py");
}

}  // namespace

Plan::Plan(const command::RunArguments& arguments) {
  if (arguments.command.empty()) throw InvalidInput{"name a command, as in `tidemark run -- python train.py`"};
  metrics = from_flag("--metrics", arguments.metrics, metrics_variable, Address::parse);
  choose_recording(arguments);
  const bool with_allocator = arguments.allocator || from_environment(allocator_variable, parse_switch).value_or(false);
  choose_overflow(arguments, with_allocator);

  if (arguments.kernels) variables_["TIDEMARK_KERNELS"] = "on";
  if (arguments.stacks) variables_["TIDEMARK_STACKS"] = "on";
  // A bad value in one of these variables would stop every process from starting its Profiler.
  for (const char* variable : {"TIDEMARK_KERNELS", "TIDEMARK_STACKS", "TIDEMARK_TIMING", "TIDEMARK_CALL_STACKS"}) {
    if (!variables_.contains(variable)) from_environment(variable, parse_switch);
  }
  const std::optional<bool> attach = from_environment("TIDEMARK_ATTACH", parse_switch);
  if (!attach) variables_["TIDEMARK_ATTACH"] = "on";
  // The notice is only useful at a terminal, so it is left out of logs.
  if (attach.value_or(true) && isatty(STDERR_FILENO) == 1) {
    notices.push_back(
        fmt::format("watch from another terminal with `tidemark view {0}` or `tidemark top {0}`", getpid()));
  }

  const std::filesystem::path prefix = std::filesystem::canonical("/proc/self/exe").parent_path().parent_path();
  inject(prefix / "lib/libtidemark_inject.so");
  hook_python(prefix / "share/tidemark/python/startup", with_allocator);
}

void Plan::choose_recording(const command::RunArguments& arguments) {
  // Inside another `tidemark run`, the variable belongs to the outer launcher.
  if (arguments.record || !environment_text(run::folder_variable)) {
    record = from_flag("--record", arguments.record, record_variable, parse_recording);
  }
  const auto limit = from_flag("--record-limit", arguments.record_limit, limit_variable, parse_limit);
  variables_[limit_variable] = std::to_string(limit.value_or(record ? kept_limit : passing_limit));
}

void Plan::choose_overflow(const command::RunArguments& arguments, bool with_allocator) {
  const auto bytes = from_flag("--overflow", arguments.overflow, overflow_variable, parse_size);
  if (!arguments.overflow) return;
  variables_[overflow_variable] = std::to_string(bytes.value_or(0));
  if (bytes == 0) return;
  if (environment_text("TIDEMARK_BACKING") == "segments") {
    throw InvalidInput{"--overflow moves pages, which TIDEMARK_BACKING=segments does not have"};
  }
  if (with_allocator) return;
  if (starts_python(arguments.command[0])) {
    throw InvalidInput{
        "--overflow needs --allocator for a Python program. If the program installs Tidemark's allocator itself, set "
        "TIDEMARK_OVERFLOW instead"};
  }
  // It may link the runtime, or it may be a script that starts Python.
  notices.emplace_back("--overflow reaches only programs that link Tidemark; PyTorch and CuPy need --allocator too");
}

void Plan::inject(const std::filesystem::path& library) {
  constexpr const char* for_cuda = "CUDA_INJECTION64_PATH";
  constexpr const char* for_nvtx = "NVTX_INJECTION64_PATH";
  const auto leave_alone = [&](const char* variable, const char* loss) {
    const std::optional<std::string> given = environment_text(variable);
    if (!is_another_tool(given, library)) return false;
    notices.push_back(fmt::format("{} is {} already, and is left so: {}", variable, quote(*given), loss));
    return true;
  };

  if (!std::filesystem::exists(library)) {
    cannot_watch_reason = "this build of Tidemark has no CUDA support";
  } else if (leave_alone(for_cuda, "only programs that link Tidemark will be seen")) {
    cannot_watch_reason = "another tool was injected in Tidemark's place";
  } else {
    variables_[for_cuda] = library;
    if (!leave_alone(for_nvtx, "memory will not be filed under NVTX ranges")) variables_[for_nvtx] = library;
  }
}

void Plan::hook_python(const std::filesystem::path& startup, bool with_allocator) {
  if (with_allocator) variables_[allocator_variable] = "on";
  if (!std::filesystem::exists(startup / "sitecustomize.py")) {
    if (!with_allocator) return;
    throw InvalidInput{"--allocator needs Tidemark's Python package, which is not in " + quote(startup.native())};
  }
  const std::optional<std::string> rest = environment_text("PYTHONPATH");
  variables_["PYTHONPATH"] = startup.native() + (rest ? ":" + *rest : "");
}

std::vector<std::string> Plan::environment(const std::filesystem::path& run_folder) const {
  std::map<std::string, std::string> own = variables_;
  own[run::folder_variable] = run_folder;
  own[record_variable] = record.value_or(run_folder / RunFolder::recording_name);
  own["TIDEMARK_SOCKET_FOLDER"] = run_folder.parent_path();

  std::vector<std::string> all;
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    const std::string_view entry = *inherited;
    const std::string name{entry.substr(0, entry.find('='))};
    // The launcher has that port, and serves for all.
    if (name != metrics_variable && !own.contains(name)) all.emplace_back(entry);
  }
  for (const auto& [name, value] : own) all.push_back(fmt::format("{}={}", name, value));
  return all;
}

}  // namespace tidemark::launcher
