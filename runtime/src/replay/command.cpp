#include "replay/command.hpp"

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <system_error>

#include <fmt/format.h>

#include "tidemark/profiler.hpp"
#include "tidemark/runtime.hpp"

#include "replay/player.hpp"
#include "replay/progress.hpp"
#include "replay/report.hpp"
#include "replay/trace.hpp"

namespace tidemark::replay {
namespace {

/// Opened before the replay, so that a bad path does not waste a run. Without the flag it does nothing.
class MetricsFile {
 public:
  explicit MetricsFile(const Flags& flags) : path_{flags.metrics_file.value_or("")} {
    if (!flags.metrics_file) return;
    std::error_code does_not_exist;
    if (std::filesystem::equivalent(path_, flags.trace, does_not_exist)) throw InvalidInput{problem("it is the trace")};
    file_.open(path_);
    if (!file_) throw InvalidInput{problem(std::generic_category().message(errno))};
  }

  void write() {
    if (file_.is_open() && !(file_ << metrics_text()).flush()) {
      throw SystemError{problem(std::generic_category().message(errno))};
    }
  }

 private:
  std::string problem(std::string_view cause) const {
    return fmt::format("--metrics-file: cannot write {}: {}", quote(path_), cause);
  }

  std::string path_;
  std::ofstream file_;
};

std::optional<Limit> parse_limit(const std::optional<std::string>& text) {
  if (!text) return std::nullopt;
  try {
    return Limit::parse(*text);
  } catch (const InvalidInput& error) {
    throw InvalidInput{fmt::format("--limit: {}", error.what())};
  }
}

Trace read_with_progress(const std::string& path) {
  Progress progress;
  const auto show = [&progress](std::uint32_t lines) {
    if (progress.is_due()) progress.show(fmt::format("Reading the trace: {} lines", format_count(lines)));
  };
  return read_trace(path, {.on_progress = show});
}

}  // namespace

std::string run(const Flags& flags) {
  // The options come before the trace, which can take a while to read.
  const Profiler profiler{{.metrics = flags.metrics}};
  Runtime runtime{{.device = flags.device, .limit = parse_limit(flags.limit)}};
  const Trace trace = read_with_progress(flags.trace);
  MetricsFile metrics_file{flags};

  const std::optional<std::string> address = profiler.metrics_address();
  if (address) std::cerr << fmt::format("Serving metrics at http://{}/metrics\n", *address);

  Player player{runtime, trace, {.trace_name = flags.trace, .passes = flags.passes}};
  PassCost last_pass;
  try {
    last_pass = player.play();
  } catch (const OutOfMemory&) {
    metrics_file.write();
    throw;
  }

  const Report report{.trace_name = flags.trace,
                      .trace = trace,
                      .device = runtime.device().info(),
                      .passes = flags.passes,
                      .last_pass = last_pass,
                      .pool = runtime.stats(),
                      .calls = call_stats()};
  metrics_file.write();
  return flags.json ? format_json(report) : format_summary(report);
}

}  // namespace tidemark::replay
